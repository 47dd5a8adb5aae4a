#include <lz4.h>

#include <algorithm>
#include <new>
#include <utility>

#include "batch/codec.h"

namespace krpc::exchange::internal {
namespace {

size_t StoredBytes(const BatchHeaderPB& header, int buffer) {
  const bool compressed = !header.compressed_bytes().empty() && header.compressed_bytes(buffer) != 0;
  return compressed ? header.compressed_bytes(buffer) : header.buffer_bytes(buffer);
}

// The sidecars of a batch, read as one run of bytes.
class BodyReader {
 public:
  explicit BodyReader(std::span<const Sidecar> sidecars) : sidecars_(sidecars) {}

  // Null if the next `bytes` are not within one sidecar.
  const char* Take(size_t bytes) {
    if (bytes == 0) return "";
    while (!sidecars_.empty() && at_ >= sidecars_.front().size()) {
      at_ -= sidecars_.front().size();
      sidecars_ = sidecars_.subspan(1);
    }
    if (sidecars_.empty() || sidecars_.front().size() - at_ < bytes) return nullptr;
    return sidecars_.front().data() + std::exchange(at_, at_ + Padded(bytes));
  }

 private:
  std::span<const Sidecar> sidecars_;
  size_t at_ = 0;
};

// The fields of a header, each before its children.
struct FieldCursor {
  const uint32_t* NextSizes() { return header.buffer_bytes().data() + kBuffersPerColumn * fields++; }
  size_t NextChildRows() { return header.child_rows(children++); }

  const BatchHeaderPB& header;
  size_t fields = 0;
  int children = 0;
};

Status CheckSizes(const Node& node, uint64_t rows, FieldCursor& cursor) {
  const Type& type = node.type;
  const uint32_t* const bytes = cursor.NextSizes();
  const auto wrong = [bytes](const char* what, BufferIndex buffer, uint64_t right) {
    return Status::Corruption("its " + std::string(what) + " take " + std::to_string(bytes[buffer]) + " bytes, not " +
                              std::to_string(right));
  };
  if (rows > Batch::kMaxRows) return Status::Corruption("it claims " + std::to_string(rows) + " rows");
  const uint64_t bitmap = HasValidity(type) ? BitmapBytes(rows) : 0;
  if (bytes[kValidity] != 0 && bytes[kValidity] != bitmap) return wrong("validity bits", kValidity, bitmap);
  if (bytes[kOffsets] != OffsetBytes(type, rows)) return wrong("offsets", kOffsets, OffsetBytes(type, rows));
  if (bytes[kValues] != ValueBytes(type, rows) && !type.has_offsets() && !IsView(type)) {
    return wrong("values", kValues, ValueBytes(type, rows));
  }
  for (size_t i = 0; i < node.children.size(); ++i) {
    const Status sized = CheckSizes(node.children[i], cursor.NextChildRows(), cursor);
    if (!sized.ok()) return sized.Prepend(ChildName(*node.field, i));
  }
  return {};
}

// Adds what its buffers take in the sidecars to `stored_bytes`.
Status CheckShape(const Schema& schema, const BatchHeaderPB& header, size_t& stored_bytes) {
  const Layout& layout = LayoutOf(schema);
  if (std::cmp_not_equal(header.buffer_bytes_size(), kBuffersPerColumn * layout.fields) ||
      std::cmp_not_equal(header.child_rows_size(), layout.fields - schema.size()) ||
      (!header.compressed_bytes().empty() && header.compressed_bytes_size() != header.buffer_bytes_size())) {
    return Status::Corruption("it does not list the buffers of " + std::to_string(schema.size()) + " columns");
  }
  FieldCursor cursor{header};
  for (size_t i = 0; i < schema.size(); ++i) {
    const Status sized = CheckSizes(layout.columns[i], header.rows(), cursor);
    if (!sized.ok()) return sized.Prepend(ColumnName(schema, i));
  }
  for (int i = 0; i < header.buffer_bytes_size(); ++i) {
    if (header.buffer_bytes(i) > LZ4_MAX_INPUT_SIZE || StoredBytes(header, i) > header.buffer_bytes(i)) {
      return Status::Corruption("a buffer is too large, or larger for being compressed");
    }
    stored_bytes += Padded(StoredBytes(header, i));
  }
  size_t least_number = 0;
  for (const DictionaryPB& dictionary : header.dictionaries()) {
    const size_t number = dictionary.number();
    if (number < std::exchange(least_number, number + 1) || number >= layout.dictionaries.size()) {
      return Status::Corruption("it has a dictionary for no field, or out of order");
    }
    const Status shaped =
        CheckShape(layout.dictionaries[number]->dictionary->values, dictionary.values(), stored_bytes);
    if (!shaped.ok()) return shaped.Prepend("dictionary " + std::to_string(number));
  }
  return {};
}

Status CheckOffsetsFit(const Type& type, size_t rows, const void* offsets, size_t end) {
  const Result<size_t> last = CheckOffsets(type, offsets, {0, rows});
  if (!last.ok()) return last.status();
  if (LoadUnsigned(offsets, type.width, 0) == 0 && *last == end) return {};
  return Status::Corruption("its offsets do not run from 0 to " + std::to_string(end));
}

// Whether the rows of a loose column use its children or data in order, and all of it. If they could share it, a few
// bytes could stand for more than can be checked or merged.
bool IsTight(const Node& node, const Column& column) {
  const std::span<const Column> children = column.children();
  if (node.type.kind == Type::Kind::kDenseUnion) {
    std::array<size_t, UINT8_MAX + 1> used{};
    for (size_t row = 0; row < column.rows; ++row) {
      if (column.OffsetAt(row) != used[column.At<uint8_t>(row)]++) return false;
    }
    for (size_t id = 0; id < node.child_of_id.size(); ++id) {
      if (node.child_of_id[id] >= 0 && used[id] != children[node.child_of_id[id]].rows) return false;
    }
    return true;
  }
  const size_t all = IsView(node.type) ? column.parts->data_bytes[0] : children[0].rows;
  size_t used = 0;
  for (size_t row = 0; row < column.rows; ++row) {
    Column::Range range{};
    if (IsView(node.type)) {
      const auto view = LoadAt<StringView>(column.buffers.offsets, row);
      if (static_cast<size_t>(view.size) <= StringView::kLongestInline) continue;
      range = {static_cast<size_t>(view.offset), static_cast<size_t>(view.size)};
    } else {
      range = {column.OffsetAt(row), UnsignedAt(column, row)};
    }
    if (range.first != used || range.count > all - used || (range.count > 0 && !IsValid(column, row))) return false;
    used += range.count;
  }
  return used == all;
}

// Whether the children have just the rows that the column uses.
bool FitsChildren(const Node& node, const Column& column) {
  if (IsLoose(node.type)) return IsTight(node, column);
  size_t rows = 0;
  if (node.type.kind == Type::Kind::kRunEnds) {
    const Column& ends = column.children()[0];
    rows = ends.rows;
    if ((rows > 0 ? UnsignedAt(ends, rows - 1) : 0) != column.rows) return false;
  } else {
    rows = ChildRange(column, {0, column.rows}).count;
  }
  return std::ranges::all_of(column.children(), [rows](const Column& child) { return child.rows == rows; });
}

// Makes the columns of one batch.
class ColumnReader {
 public:
  // Given `memory`, it copies or decompresses the buffers to there.
  ColumnReader(const BatchHeaderPB& header, BodyReader& body, char* memory, std::shared_ptr<const void> owner,
               bool trusted)
      : cursor_{header}, body_(body), memory_(memory), owners_{std::move(owner)}, trusted_(trusted) {}

  Result<Decoded> ReadBatch(const Schema& schema) {
    const size_t rows = cursor_.header.rows();
    std::vector<Column> columns(schema.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      const Status read = ReadField(LayoutOf(schema).columns[i], rows, columns[i]);
      if (!read.ok()) return Status::Corruption(read.message()).Prepend(ColumnName(schema, i));
    }
    return Decoded{BatchAccess::Make(schema, rows, std::move(columns), std::move(owners_)), std::move(bindings_)};
  }

 private:
  Status ReadBuffer(int index, const char*& buffer) {
    const size_t size = cursor_.header.buffer_bytes(index);
    const size_t stored_size = StoredBytes(cursor_.header, index);
    const char* const stored = body_.Take(stored_size);
    if (stored == nullptr) return Status::Corruption("a buffer is split between sidecars");
    buffer = memory_ != nullptr ? memory_ : stored;
    if (memory_ == nullptr) return {};
    if (stored_size == size) {
      std::copy_n(stored, size, memory_);
    } else if (std::cmp_not_equal(LZ4_decompress_safe(stored, memory_, int(stored_size), int(size)), size)) {
      return Status::Corruption("a compressed buffer is damaged");
    }
    memory_ += Padded(size);
    return {};
  }

  Status ReadField(const Node& node, size_t rows, Column& column) {
    const size_t first_buffer = kBuffersPerColumn * cursor_.fields;
    const uint32_t* const sizes = cursor_.NextSizes();
    std::array<const char*, kBuffersPerColumn> own{};
    for (size_t i = 0; i < own.size(); ++i) {
      if (sizes[i] > 0) KRPC_RETURN_IF_ERROR(ReadBuffer(static_cast<int>(first_buffer + i), own[i]));
    }
    if (!trusted_ && HasRunningOffsets(node.type)) {
      const size_t end = node.type.has_offsets() ? sizes[kValues] : cursor_.header.child_rows(cursor_.children);
      KRPC_RETURN_IF_ERROR(CheckOffsetsFit(node.type, rows, own[kOffsets], end));
    }
    const ColumnBuffers buffers{own[kValues], own[kOffsets], reinterpret_cast<const uint8_t*>(own[kValidity])};
    column = CutBuffers(node.type, buffers, {0, rows}, owners_);
    if (!IsPlain(node.type)) KRPC_RETURN_IF_ERROR(ReadParts(node, {own[kValues], sizes[kValues]}, column));
    return trusted_ ? Status() : CheckValues(node, column);
  }

  Status ReadParts(const Node& node, std::string_view values, Column& column) {
    ColumnParts& parts = AddParts(column, {.child_of_id = node.child_of_id.data()}, owners_);
    if (IsView(node.type)) {
      parts.data = {values.empty() ? column.buffers.values : values.data()};
      parts.data_bytes = {std::ssize(values)};
    }
    if (node.dictionary != nullptr) {
      const Result<size_t> needed = trusted_ ? size_t{0} : EntriesNeeded(node, column);
      if (!needed.ok()) return needed.status();
      bindings_.fields.push_back({&parts, *needed});
    }
    parts.children.resize(node.children.size());
    for (size_t i = 0; i < node.children.size(); ++i) {
      const Status read = ReadField(node.children[i], cursor_.NextChildRows(), parts.children[i]);
      if (!read.ok()) return read.Prepend(ChildName(*node.field, i));
    }
    if (trusted_ || FitsChildren(node, column)) return {};
    return Status::Corruption("its rows do not use its children or data in order, from start to end");
  }

  FieldCursor cursor_;
  BodyReader& body_;
  char* memory_;
  Owners owners_;
  Bindings bindings_;
  const bool trusted_;
};

Result<Decoded> DecodeCopying(const Schema& schema, const BatchHeaderPB& header, BodyReader& body) {
  size_t bytes = 0;
  for (const uint32_t buffer : header.buffer_bytes()) bytes += Padded(buffer);
  const std::shared_ptr<char[]> memory(new (std::nothrow) char[bytes]);
  if (memory == nullptr) return Status::RuntimeError("out of memory for " + std::to_string(bytes) + " bytes");
  Result<Decoded> decoded = ColumnReader(header, body, memory.get(), memory, /*trusted=*/false).ReadBatch(schema);
  if (!decoded.ok()) return decoded;
  for (const DictionaryPB& dictionary : header.dictionaries()) {
    const size_t number = dictionary.number();
    Result<Decoded> values =
        DecodeCopying(LayoutOf(schema).dictionaries[number]->dictionary->values, dictionary.values(), body);
    std::vector<Dictionary> none_before;
    const Status bound = values.ok() ? values->bindings.Bind(none_before) : values.status();
    if (!bound.ok()) return bound.Prepend("dictionary " + std::to_string(number));
    decoded->bindings.fields[number].brought = std::make_shared<const Batch>(std::move(values->batch));
  }
  return decoded;
}

}  // namespace

size_t BytesOf(const BatchHeaderPB& header) {
  size_t bytes = 0;
  for (const uint32_t buffer : header.buffer_bytes()) bytes += buffer;
  for (const DictionaryPB& dictionary : header.dictionaries()) bytes += BytesOf(dictionary.values());
  return bytes;
}

size_t ChargeOf(const BatchHeaderPB& header) {
  size_t charge = OverheadOf(header.buffer_bytes_size() / kBuffersPerColumn);
  for (const uint32_t buffer : header.buffer_bytes()) charge += buffer;
  for (const DictionaryPB& dictionary : header.dictionaries()) charge += ChargeOf(dictionary.values());
  return charge;
}

size_t ChargeOf(const Batch& batch) { return batch.bytes() + OverheadOf(LayoutOf(batch.schema()).fields); }

Status CheckHeader(const Schema& schema, const BatchHeaderPB& header, size_t body_bytes) {
  if (header.rows() == 0 || header.rows() > Batch::kMaxRows) {
    return Status::Corruption("it claims " + std::to_string(header.rows()) + " rows");
  }
  size_t stored_bytes = 0;
  KRPC_RETURN_IF_ERROR(CheckShape(schema, header, stored_bytes));
  if (stored_bytes == body_bytes) return {};
  return Status::Corruption("its buffers take " + std::to_string(stored_bytes) + " bytes, and its sidecars have " +
                            std::to_string(body_bytes));
}

// A dictionary outlives its batch, and should not keep that in memory.
bool CanDecodeInPlace(const BatchHeaderPB& header, std::span<const Sidecar> sidecars) {
  if (!header.compressed_bytes().empty() || !header.dictionaries().empty()) return false;
  size_t position = 0;
  return std::ranges::all_of(sidecars, [&position](const Sidecar& sidecar) {
    const size_t start = std::exchange(position, position + sidecar.size());
    return (reinterpret_cast<uintptr_t>(sidecar.data()) - start) % kBufferAlignment == 0;
  });
}

Status Bindings::Bind(std::vector<Dictionary>& current) {
  current.resize(fields.size());
  for (size_t number = 0; number < fields.size(); ++number) {
    Indexes& field = fields[number];
    if (field.brought != nullptr) current[number].swap(field.brought);
    const Status fits = current[number] != nullptr ? CheckEntries(*current[number], field.entries_needed)
                                                   : Status::Corruption("it was never sent");
    if (!fits.ok()) return Status::Corruption(fits.message()).Prepend("dictionary " + std::to_string(number));
    field.parts->dictionary = current[number];
  }
  return {};
}

Result<Decoded> Decode(const Schema& schema, const BatchHeaderPB& header, std::span<const Sidecar> sidecars,
                       bool in_place) {
  BodyReader body(sidecars);
  if (!in_place) return DecodeCopying(schema, header, body);
  auto owner = std::make_shared<const std::vector<Sidecar>>(sidecars.begin(), sidecars.end());
  return ColumnReader(header, body, nullptr, std::move(owner), /*trusted=*/false).ReadBatch(schema);
}

Batch Unpack(const Schema& schema, const Packed& packed) {
  const auto owner = std::make_shared<const Sidecar>(packed.body);
  BodyReader body({owner.get(), 1});
  Decoded read = ColumnReader(packed.header, body, nullptr, owner, /*trusted=*/true).ReadBatch(schema).value();
  for (size_t i = 0; i < read.bindings.fields.size(); ++i)
    read.bindings.fields[i].parts->dictionary = packed.dictionaries[i];
  return std::move(read.batch);
}

}  // namespace krpc::exchange::internal
