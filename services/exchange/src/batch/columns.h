// What the files that make and read batches share.
#pragma once

#include <krpc/exchange/batch.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::exchange::internal {

// A column's buffers, in Arrow's order.
enum BufferIndex : size_t { kValidity, kOffsets, kValues, kBuffersPerColumn };

constexpr size_t BitmapBytes(size_t bits) { return (bits + 7) / 8; }

// One that the column does not have is empty.
std::array<std::string_view, kBuffersPerColumn> BuffersOf(const Column& column);

// As in `column 2 ("price")`.
std::string ColumnName(const Schema& schema, size_t index);

// Fails, naming `option`, unless the schema has a column `index`.
Status CheckColumnIndex(const Schema& schema, size_t index, std::string_view option);

// Of the two that a decimal of 128 bits has.
std::string_view ShortestFormat(std::string_view format);

// Fails unless `format` names the type of column `index`.
Status CheckFormat(const Schema& schema, size_t index, std::string_view format);

// Checks the `rows + 1` offsets from `first_row` on, and gives the last.
Result<size_t> CheckOffsets(const Type& type, const void* offsets, size_t first_row, size_t rows);

Status CheckColumnCount(const Schema& schema, int64_t columns);

// Checks nulls and text, in a batch whose offsets are known to be right.
Status CheckValues(const Batch& batch);

struct BatchAccess {
  // Rows `first_row` on of each of `columns`, whose buffers are known to be long enough. Bitmaps and offsets are copied
  // where they would not start at 0.
  struct Range {
    ColumnBuffers buffers;
    size_t first_row = 0;
  };
  static Batch Make(const Schema& schema, size_t rows, const std::vector<Range>& columns,
                    std::vector<std::shared_ptr<const void>> owners);

  // The same batch under the names of `schema`, if it is a batch of that.
  static Result<Batch> WithSchema(const Batch& batch, const Schema& schema);

  // Whether one is a copy of the other.
  static bool IsSame(const Batch& left, const Batch& right) { return left.data_ == right.data_; }

  // The same batch, which also keeps `owner` alive.
  static Batch Holding(const Batch& batch, std::shared_ptr<const void> owner);
};

}  // namespace krpc::exchange::internal
