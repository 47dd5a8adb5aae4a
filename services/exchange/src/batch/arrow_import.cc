// Schemas and batches from the application.
#include <krpc/exchange/batch.h>

#include <optional>
#include <utility>

#include "batch/columns.h"

namespace krpc::exchange {
namespace internal {
namespace {

// It is a count of pairs, and then each key and value with its length.
Result<std::string> CopyMetadata(const char* metadata) {
  if (metadata == nullptr) return std::string();
  size_t size = 0;
  const auto read_number = [&] {
    const auto number = LoadAt<int32_t>(metadata + size, 0);
    size += sizeof(number);
    return int64_t{number};
  };
  for (int64_t texts = 2 * read_number(); texts > 0; --texts) {
    const int64_t length = read_number();
    if (length < 0) return Status::InvalidArgument("its metadata has a negative length");
    size += length;
  }
  return std::string(metadata, size);
}

// The limits also end a schema that contains itself.
Status ImportField(const ArrowSchema* from, size_t depth, size_t& fields, Field& field) {
  KRPC_RETURN_IF_ERROR(CheckSchemaSize(depth, ++fields));
  if (from == nullptr || from->format == nullptr) return Status::InvalidArgument("a field has no type");
  Result<std::string> metadata = CopyMetadata(from->metadata);
  if (!metadata.ok()) return metadata.status();
  field = {.name = from->name != nullptr ? from->name : "",
           .format = from->format,
           .nullable = (from->flags & ARROW_FLAG_NULLABLE) != 0,
           .metadata = std::move(*metadata),
           .ordered = (from->flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0,
           .keys_sorted = (from->flags & ARROW_FLAG_MAP_KEYS_SORTED) != 0};
  for (int64_t i = 0; i < from->n_children; ++i) {
    const ArrowSchema* const child = from->children != nullptr ? from->children[i] : nullptr;
    KRPC_RETURN_IF_ERROR(ImportField(child, depth + 1, fields, field.children.emplace_back()));
  }
  if (from->dictionary == nullptr) return {};
  const auto values = std::make_shared<Field>();
  field.dictionary = values;
  return ImportField(from->dictionary, depth + 1, fields, *values);
}

// So that no count of bytes overflows.
constexpr int64_t kLongestArray = int64_t{1} << 56;

Status CheckRowCount(size_t rows) {
  if (rows <= Batch::kMaxRows) return {};
  return Status::InvalidArgument("a batch cannot have " + std::to_string(rows) + " rows");
}

Status CheckBuffers(const Type& type, const ColumnBuffers& buffers, Column::Range rows) {
  if (rows.count == 0) return {};
  if (OffsetBytes(type, 1) > 0 && buffers.offsets == nullptr) return Status::InvalidArgument("it has no offsets");
  bool needs_values = ValueBytes(type, 1) > 0;
  if (HasRunningOffsets(type)) {
    const Result<size_t> end = CheckOffsets(type, buffers.offsets, rows);
    if (!end.ok()) return end.status();
    needs_values = type.has_offsets() && *end > 0;
  }
  return needs_values && buffers.values == nullptr ? Status::InvalidArgument("it has no values") : Status();
}

Result<ColumnBuffers> BuffersIn(const Type& type, const ArrowArray& array) {
  // Some producers give the null type a buffer, which holds nothing.
  if (type.kind == Type::Kind::kNull) return ColumnBuffers();
  const bool has_offsets = OffsetBytes(type, 1) > 0;
  const bool has_values = HasValues(type) || IsView(type);
  const int64_t count = int{HasValidity(type)} + int{has_offsets} + int{has_values};
  if ((IsView(type) ? array.n_buffers < count : array.n_buffers != count) || (count > 0 && array.buffers == nullptr)) {
    return Status::InvalidArgument("it has " + std::to_string(array.n_buffers) + " buffers, and its type has " +
                                   std::to_string(count));
  }
  ColumnBuffers buffers{.values = has_values ? array.buffers[IsUnion(type) ? 0 : count - 1] : nullptr,
                        .offsets = has_offsets ? array.buffers[1] : nullptr};
  if (!HasValidity(type) || array.null_count == 0) return buffers;
  buffers.validity = static_cast<const uint8_t*>(array.buffers[0]);
  if (array.null_count > 0 && buffers.validity == nullptr) return Status::InvalidArgument("it has no validity bits");
  return buffers;
}

// The buffers of a view are its validity bits, its views, any number that they point into, and the sizes of those.
Status ImportViewData(const ArrowArray& array, ColumnParts& parts) {
  const void* const sizes = array.buffers[array.n_buffers - 1];
  parts.data.assign(array.buffers + 2, array.buffers + array.n_buffers - 1);
  for (size_t i = 0; i < parts.data.size(); ++i) {
    const int64_t size = sizes != nullptr ? LoadAt<int64_t>(sizes, i) : -1;
    if (size < 0 || (size > 0 && parts.data[i] == nullptr)) {
      return Status::InvalidArgument("a buffer that its views point into is missing, or has no size");
    }
    parts.data_bytes.push_back(size);
  }
  return {};
}

// Empty if they do not tell all that the array holds.
std::vector<uintptr_t> AddressesOf(const Type& type, const ArrowArray& array) {
  if (array.n_children != 0 || array.dictionary != nullptr || array.buffers == nullptr) return {};
  std::vector<uintptr_t> addresses = {uintptr_t(array.length), uintptr_t(array.offset), array.null_count == 0};
  // The sizes of a view's buffers are made anew with each export.
  for (int64_t i = 0; i < array.n_buffers - (IsView(type) ? 1 : 0); ++i) {
    addresses.push_back(reinterpret_cast<uintptr_t>(array.buffers[i]));
  }
  return addresses;
}

// Makes one batch from arrays that `owner` keeps alive.
class Importer {
 public:
  explicit Importer(std::shared_ptr<const void> owner) : owners_{std::move(owner)} {}

  // Without `rows`, it takes all of them.
  Status Import(const Node& node, const ArrowArray* array, std::optional<Column::Range> rows, Column& column) {
    if (array == nullptr || array->release == nullptr) return Status::InvalidArgument("it is missing or released");
    const auto length = static_cast<size_t>(array->length);
    Column::Range range = rows.value_or(Column::Range{0, length});
    if (array->offset < 0 || array->offset > kLongestArray || array->length < 0 || array->length > kLongestArray ||
        range.first > length || range.count > length - range.first) {
      return Status::InvalidArgument("its offset is negative, or it is shorter than the batch or its parent");
    }
    range.first += array->offset;
    if ((array->dictionary != nullptr) != (node.dictionary != nullptr)) {
      return Status::InvalidArgument("it must have a dictionary if its type has one, and not otherwise");
    }
    const Result<ColumnBuffers> buffers = BuffersIn(node.type, *array);
    if (!buffers.ok()) return buffers.status();
    KRPC_RETURN_IF_ERROR(Cut(node.type, *buffers, range, column));
    if (IsPlain(node.type)) return CheckValues(node, column);

    ColumnParts& parts = AddParts(column, {.child_of_id = node.child_of_id.data()}, owners_);
    if (node.dictionary != nullptr) return ImportDictionary(node, *array->dictionary, column, parts);
    if (IsView(node.type)) KRPC_RETURN_IF_ERROR(ImportViewData(*array, parts));
    KRPC_RETURN_IF_ERROR(ImportChildren(node, *array, {.type = node.type, .buffers = *buffers}, range, parts));
    if (node.type.kind != Type::Kind::kRunEnds) return CheckValues(node, column);
    // Run ends count from before the offset.
    column.rows = range.count > 0 ? range.first + range.count : 0;
    KRPC_RETURN_IF_ERROR(CheckValues(node, column));
    column = CutColumn(column, range, owners_);
    return {};
  }

  Status Cut(const Type& type, const ColumnBuffers& buffers, Column::Range rows, Column& column) {
    KRPC_RETURN_IF_ERROR(CheckBuffers(type, buffers, rows));
    column = CutBuffers(type, buffers, rows, owners_);
    return {};
  }

  // `import_column` takes a column's index and its node, and fills in the column.
  template <typename ImportColumn>
  Result<Batch> MakeBatch(const Schema& schema, size_t rows, const ImportColumn& import_column) {
    KRPC_RETURN_IF_ERROR(CheckRowCount(rows));
    std::vector<Column> columns(schema.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      const Status imported = import_column(i, LayoutOf(schema).columns[i], columns[i]);
      if (!imported.ok()) return imported.Prepend(ColumnName(schema, i));
    }
    KRPC_RETURN_IF_ERROR(CheckNulls(schema, columns));
    return BatchAccess::Make(schema, rows, std::move(columns), std::move(owners_));
  }

 private:
  Status ImportChildren(const Node& node, const ArrowArray& array, const Column& uncut, Column::Range rows,
                        ColumnParts& parts) {
    if (std::cmp_not_equal(array.children != nullptr ? array.n_children : 0, node.children.size())) {
      return Status::InvalidArgument("it has " + std::to_string(array.n_children) + " children, and its type has " +
                                     std::to_string(node.children.size()));
    }
    if (node.type.kind == Type::Kind::kFixedList && node.type.width > kLongestArray / (rows.first + rows.count + 1)) {
      return Status::InvalidArgument("it has too many elements");
    }
    std::optional<Column::Range> used;
    if (!IsLoose(node.type) && node.type.kind != Type::Kind::kRunEnds) used = ChildRange(uncut, rows);
    parts.children.resize(node.children.size());
    for (size_t i = 0; i < node.children.size(); ++i) {
      const Status imported = Import(node.children[i], array.children[i], used, parts.children[i]);
      if (!imported.ok()) return imported.Prepend(ChildName(*node.field, i));
    }
    return {};
  }

  Status ImportDictionary(const Node& node, const ArrowArray& array, const Column& indexes, ColumnParts& parts) {
    DictionaryNode& known = *node.dictionary;
    std::vector<uintptr_t> addresses = AddressesOf(known.values.type(0), array);
    if (const std::lock_guard lock(known.mutex); !addresses.empty() && addresses == known.imported_addresses) {
      parts.dictionary = known.imported.lock();
    }
    if (parts.dictionary == nullptr) {
      Importer importer(owners_.front());
      Column values;
      Status imported = importer.Import(LayoutOf(known.values).columns[0], &array, {}, values);
      if (imported.ok()) imported = CheckRowCount(values.rows);
      if (!imported.ok()) return imported.Prepend("its dictionary");
      parts.dictionary = std::make_shared<const Batch>(
          BatchAccess::Make(known.values, values.rows, {values}, std::move(importer.owners_)));
      const std::lock_guard lock(known.mutex);
      known.imported_addresses = std::move(addresses);
      known.imported = parts.dictionary;
    }
    const Result<size_t> needed = EntriesNeeded(node, indexes);
    return needed.ok() ? CheckEntries(*parts.dictionary, *needed) : needed.status();
  }

  Owners owners_;
};

bool HasNullRows(const ArrowArray& array) {
  if (array.null_count >= 0 || array.n_buffers < 1 || array.buffers == nullptr) return array.null_count > 0;
  const Column rows{.buffers = {.validity = static_cast<const uint8_t*>(array.buffers[0])}};
  for (int64_t row = 0; row < array.length && rows.buffers.validity != nullptr; ++row) {
    if (rows.IsNull(array.offset + row)) return true;
  }
  return false;
}

}  // namespace
}  // namespace internal

Result<Schema> Schema::Import(const ArrowSchema& schema) {
  if (schema.release == nullptr) return Status::InvalidArgument("the schema has been released");
  if (schema.format == nullptr || std::string_view(schema.format) != "+s") {
    return Status::InvalidArgument("the schema of a record batch must be a struct (\"+s\") of its columns");
  }
  std::vector<Field> fields;
  size_t count = 0;
  for (int64_t i = 0; i < schema.n_children; ++i) {
    const ArrowSchema* const child = schema.children != nullptr ? schema.children[i] : nullptr;
    const Status imported = internal::ImportField(child, 1, count, fields.emplace_back());
    if (!imported.ok()) return imported.Prepend("column " + std::to_string(i));
  }
  return Create(std::move(fields));
}

Result<Batch> Batch::Import(const Schema& schema, ArrowArray* array) {
  if (array == nullptr || array->release == nullptr) return Status::InvalidArgument("the array has been released");
  const std::shared_ptr<ArrowArray> owned(new ArrowArray(*array), [](ArrowArray* moved) {
    moved->release(moved);
    delete moved;
  });
  array->release = nullptr;

  KRPC_RETURN_IF_ERROR(internal::CheckColumnCount(schema, owned->children != nullptr ? owned->n_children : 0));
  if (owned->length < 0 || owned->offset < 0)
    return Status::InvalidArgument("the batch's length or offset is negative");
  if (internal::HasNullRows(*owned)) return Status::InvalidArgument("a row of a record batch cannot itself be null");
  const Column::Range rows{static_cast<size_t>(owned->offset), static_cast<size_t>(owned->length)};
  internal::Importer importer(owned);
  return importer.MakeBatch(schema, rows.count, [&](size_t index, const internal::Node& node, Column& column) {
    return importer.Import(node, owned->children[index], rows, column);
  });
}

Result<Batch> Batch::FromBuffers(const Schema& schema, size_t rows, const std::vector<ColumnBuffers>& columns,
                                 std::shared_ptr<const void> owner) {
  KRPC_RETURN_IF_ERROR(internal::CheckColumnCount(schema, std::ssize(columns)));
  internal::Importer importer(std::move(owner));
  return importer.MakeBatch(schema, rows, [&](size_t index, const internal::Node& node, Column& column) {
    if (!internal::IsPlain(node.type)) return Status::NotSupported("its type needs Batch::Import");
    KRPC_RETURN_IF_ERROR(importer.Cut(node.type, columns[index], {0, rows}, column));
    return internal::CheckValues(node, column);
  });
}

}  // namespace krpc::exchange
