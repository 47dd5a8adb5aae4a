// What the files that make and read batches share.
#pragma once

#include <krpc/exchange/batch.h>

#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "batch/layout.h"

namespace krpc::exchange::internal {

// What a column that is not plain has besides its buffers. Unless it is loose, its children have only the rows that it
// uses, and its last run ends with it.
struct ColumnParts {
  std::vector<Column> children{};
  const int8_t* child_of_id = nullptr;
  Dictionary dictionary{};
  // The buffers that views point into.
  std::vector<const void*> data{};
  std::vector<int64_t> data_bytes{};
};

using Owners = std::vector<std::shared_ptr<const void>>;

// Whether the column's own validity bit is set, whatever the row stands for.
inline bool IsValid(const Column& column, size_t row) {
  return column.buffers.validity == nullptr || BitAt(column.buffers.validity, row);
}

// For a dictionary's indexes, and for run ends.
inline size_t UnsignedAt(const Column& column, size_t row) {
  return LoadUnsigned(column.buffers.values, column.type.width, row);
}

// For a view that is not null.
inline std::string_view ViewedBytes(const Column& column, size_t row) {
  const auto view = LoadAt<StringView>(column.buffers.offsets, row);
  const auto size = static_cast<size_t>(view.size);
  if (size > StringView::kLongestInline) {
    return {static_cast<const char*>(column.parts->data[view.buffer]) + view.offset, size};
  }
  return {static_cast<const char*>(column.buffers.offsets) + row * kViewBytes + offsetof(StringView, prefix), size};
}

// The runs that some rows lie in.
Column::Range RunsOf(const Column& run_ends, Column::Range rows);

// The rows of each child that some rows use, for a column that is not loose.
Column::Range ChildRange(const Column& column, Column::Range rows);

// For a column that is not loose. One that it does not have is empty.
std::array<std::string_view, kBuffersPerColumn> BuffersOf(const Column& column);

// What some rows would take by themselves, without dictionaries. It is exact for a whole column with nothing loose.
size_t BytesOf(const Column& column, Column::Range rows);

// Some rows of `buffers`, which are known to be long enough, as a column with no parts yet. Bitmaps and offsets are
// copied, into `owners`, where they would not start at 0.
Column CutBuffers(const Type& type, const ColumnBuffers& buffers, Column::Range rows, Owners& owners);

// Gives `column` its parts.
ColumnParts& AddParts(Column& column, ColumnParts parts, Owners& owners);

// The same rows of a whole column, with its parts.
Column CutColumn(const Column& column, Column::Range rows, Owners& owners);

struct BatchAccess {
  static const Layout& LayoutOf(const Schema& schema) { return *schema.data_->layout; }

  static Batch Make(const Schema& schema, size_t rows, std::vector<Column> columns, Owners owners);

  // The same batch under the names of `schema`, if it is a batch of that.
  static Result<Batch> WithSchema(const Batch& batch, const Schema& schema);

  // Whether one is a copy of the other.
  static bool IsSame(const Batch& left, const Batch& right) { return left.data_ == right.data_; }

  // The same batch, which also keeps `owner` alive.
  static Batch Holding(const Batch& batch, std::shared_ptr<const void> owner);

  static std::span<const Column> ColumnsOf(const Batch& batch) { return batch.data_->columns; }
};

inline const Layout& LayoutOf(const Schema& schema) { return BatchAccess::LayoutOf(schema); }

// Fails, naming `option`, unless the schema has a column `index`.
Status CheckColumnIndex(const Schema& schema, size_t index, std::string_view option);

Status CheckColumnCount(const Schema& schema, int64_t columns);

// Fails unless `format` is the FullFormat of column `index`.
Status CheckFormat(const Schema& schema, size_t index, std::string_view format);

// Checks the `count + 1` running offsets of some rows, and gives the last.
Result<size_t> CheckOffsets(const Type& type, const void* offsets, Column::Range rows);

// Checks what the rows of a column hold or point to. Its running offsets and its children have been checked, and its
// indexes are not.
Status CheckValues(const Node& node, const Column& column);

// For the columns of a batch. Within one, Arrow lets a field that is not nullable be null wherever its parent is, and
// some producers never mark a dictionary's values as nullable.
Status CheckNulls(const Schema& schema, std::span<const Column> columns);

// How many entries the dictionary of a column must have.
Result<size_t> EntriesNeeded(const Node& node, const Column& column);
Status CheckEntries(const Batch& dictionary, size_t needed);

}  // namespace krpc::exchange::internal
