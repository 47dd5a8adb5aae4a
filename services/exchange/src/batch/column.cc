// Reading a column that is not plain.
#include "batch/columns.h"

namespace krpc::exchange {
namespace internal {
namespace {

size_t RunAt(const Column& run_ends, size_t row) {
  size_t low = 0;
  for (size_t high = run_ends.rows; low < high;) {
    const size_t middle = (low + high) / 2;
    if (UnsignedAt(run_ends, middle) > row) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// What some rows of a list view or a dense union use of one child. Neighbours are measured together. Otherwise each
// would measure a run that they share, and a small batch could take hours.
size_t BytesUsedOf(const Column& child, const Column& column, Column::Range rows) {
  size_t bytes = 0;
  Column::Range together{};
  for (size_t row = rows.first; row < rows.first + rows.count; ++row) {
    Column::Range used{};
    if (column.type.kind == Type::Kind::kListView) {
      used = column.ElementsAt(row);
    } else if (const Column::Cell member = column.MemberAt(row); member.column == &child) {
      used = {member.row, 1};
    }
    if (used.count == 0) continue;
    if (used.first != together.first + together.count) {
      if (together.count > 0) bytes += BytesOf(child, together);
      together = {used.first, 0};
    }
    together.count += used.count;
  }
  return together.count > 0 ? bytes + BytesOf(child, together) : bytes;
}

// What some rows of a loose column point to.
size_t LooseBytesOf(const Column& column, Column::Range rows) {
  size_t bytes = 0;
  for (const Column& child : column.children()) bytes += BytesUsedOf(child, column, rows);
  for (size_t row = rows.first; IsView(column.type) && row < rows.first + rows.count; ++row) {
    const size_t size = IsValid(column, row) ? LoadAt<StringView>(column.buffers.offsets, row).size : 0;
    if (size > StringView::kLongestInline) bytes += size;
  }
  return bytes;
}

}  // namespace

Column::Range RunsOf(const Column& run_ends, Column::Range rows) {
  if (rows.count == 0) return {0, 0};
  const size_t first = RunAt(run_ends, rows.first);
  return {first, rows.count == 1 ? 1 : RunAt(run_ends, rows.first + rows.count - 1) + 1 - first};
}

Column::Range ChildRange(const Column& column, Column::Range rows) {
  if (rows.count == 0) return {0, 0};
  if (column.type.kind == Type::Kind::kRunEnds) return RunsOf(column.children()[0], rows);
  if (column.type.kind == Type::Kind::kFixedList)
    return {rows.first * column.type.width, rows.count * column.type.width};
  if (!HasRunningOffsets(column.type)) return rows;
  const size_t first = column.OffsetAt(rows.first);
  return {first, column.OffsetAt(rows.first + rows.count) - first};
}

std::array<std::string_view, kBuffersPerColumn> BuffersOf(const Column& column) {
  const auto view = [](const void* data, size_t size) {
    return data == nullptr ? std::string_view() : std::string_view(static_cast<const char*>(data), size);
  };
  const Type& type = column.type;
  return {
      view(column.buffers.validity, BitmapBytes(column.rows)),
      view(column.buffers.offsets, OffsetBytes(type, column.rows)),
      view(column.buffers.values, type.has_offsets() ? column.OffsetAt(column.rows) : ValueBytes(type, column.rows))};
}

size_t BytesOf(const Column& column, Column::Range rows) {
  size_t bytes = OffsetBytes(column.type, rows.count) + ValueBytes(column.type, rows.count);
  if (column.buffers.validity != nullptr) bytes += BitmapBytes(rows.count);
  if (column.parts == nullptr) return column.type.has_offsets() ? bytes + ChildRange(column, rows).count : bytes;
  if (IsLoose(column.type)) return bytes + LooseBytesOf(column, rows);
  const Column::Range used = ChildRange(column, rows);
  for (const Column& child : column.children()) bytes += BytesOf(child, used);
  return bytes;
}

}  // namespace internal

std::span<const Column> Column::children() const {
  return parts != nullptr ? std::span(parts->children) : std::span<const Column>();
}

Column::Range Column::ElementsAt(size_t row) const {
  if (type.kind != Type::Kind::kListView) return internal::ChildRange(*this, {row, 1});
  const size_t count = internal::IsValid(*this, row) ? internal::UnsignedAt(*this, row) : 0;
  return {count > 0 ? OffsetAt(row) : 0, count};
}

Column::Cell Column::MemberAt(size_t row) const {
  return {&parts->children[parts->child_of_id[At<uint8_t>(row)]],
          type.kind == Type::Kind::kDenseUnion ? OffsetAt(row) : row};
}

Column::Cell Column::Resolve(size_t row) const {
  if (type.kind == Type::Kind::kRunEnds) return parts->children[1].Resolve(internal::RunAt(parts->children[0], row));
  if (type.kind != Type::Kind::kDictionary || !internal::IsValid(*this, row)) return {this, row};
  return parts->dictionary->column(0).Resolve(internal::UnsignedAt(*this, row));
}

bool Column::IsNullWithin(size_t row) const {
  const auto [column, at] = Resolve(row);
  if (!internal::IsUnion(column->type))
    return column->type.kind == Type::Kind::kNull || !internal::IsValid(*column, at);
  const Cell member = column->MemberAt(at);
  return member.column->IsNull(member.row);
}

std::string_view Column::BytesWithin(size_t row) const {
  const auto [column, at] = Resolve(row);
  if (column->parts == nullptr) return column->BytesAt(at);
  return internal::IsView(column->type) && internal::IsValid(*column, at) ? internal::ViewedBytes(*column, at) : "";
}

}  // namespace krpc::exchange
