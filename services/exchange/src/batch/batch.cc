#include <krpc/exchange/batch.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"
#include "batch/columns.h"

namespace krpc::exchange {
namespace internal {
namespace {

using Owners = std::vector<std::shared_ptr<const void>>;

// Stands for a buffer with no values, and for the offsets of no rows.
alignas(64) constexpr char kNoBytes[64] = {};

template <typename T>
T* AddBuffer(size_t size, Owners& owners) {
  const auto buffer = std::make_shared<std::vector<T>>(size);
  owners.push_back(buffer);
  return buffer->data();
}

const uint8_t* BitsFrom(const void* bitmap, size_t first, size_t count, Owners& owners) {
  const uint8_t* const from = static_cast<const uint8_t*>(bitmap) + first / 8;
  const size_t shift = first % 8;
  if (shift == 0) return from;
  auto* const to = AddBuffer<uint8_t>(BitmapBytes(count), owners);
  const size_t readable = BitmapBytes(shift + count);
  for (size_t i = 0; i < BitmapBytes(count); ++i) {
    to[i] = static_cast<uint8_t>(from[i] >> shift | (i + 1 < readable ? from[i + 1] << (8 - shift) : 0));
  }
  return to;
}

size_t CountZeros(const uint8_t* bits, size_t count) {
  size_t ones = 0;
  for (size_t at = 0; at < count; at += 64) {
    const size_t taken = std::min<size_t>(64, count - at);
    uint64_t word = 0;
    std::memcpy(&word, bits + at / 8, BitmapBytes(taken));
    ones += std::popcount(word << (64 - taken));
  }
  return count - ones;
}

template <typename Offset>
const void* OffsetsFromZero(const Column& column, Owners& owners) {
  auto* const offsets = AddBuffer<Offset>(column.rows + 1, owners);
  const size_t base = column.OffsetAt(0);
  for (size_t row = 0; row <= column.rows; ++row) offsets[row] = static_cast<Offset>(column.OffsetAt(row) - base);
  return offsets;
}

Column MakeColumn(const Type& type, size_t rows, const BatchAccess::Range& range, Owners& owners) {
  Column column{.type = type, .rows = rows, .buffers = {kNoBytes, type.has_offsets() ? kNoBytes : nullptr}};
  if (rows == 0) return column;
  ColumnBuffers& to = column.buffers;
  const ColumnBuffers& from = range.buffers;
  if (from.validity != nullptr) {
    const uint8_t* const validity = BitsFrom(from.validity, range.first_row, rows, owners);
    column.null_count = CountZeros(validity, rows);
    if (column.null_count > 0) to.validity = validity;
  }
  if (type.kind == Type::Kind::kBoolean) {
    to.values = BitsFrom(from.values, range.first_row, rows, owners);
  } else if (type.has_offsets()) {
    to.offsets = static_cast<const char*>(from.offsets) + range.first_row * type.width;
    const size_t base = column.OffsetAt(0);
    if (column.OffsetAt(rows) > base) to.values = static_cast<const char*>(from.values) + base;
    if (base != 0) {
      to.offsets = type.width == sizeof(int32_t) ? OffsetsFromZero<int32_t>(column, owners)
                                                 : OffsetsFromZero<int64_t>(column, owners);
    }
  } else {
    to.values = static_cast<const char*>(from.values) + range.first_row * type.width;
  }
  return column;
}

}  // namespace

static_assert(std::endian::native == std::endian::little, "batches travel in the byte order of the machine");

std::array<std::string_view, kBuffersPerColumn> BuffersOf(const Column& column) {
  const auto view = [](const void* data, size_t size) {
    return data == nullptr ? std::string_view() : std::string_view(static_cast<const char*>(data), size);
  };
  size_t value_bytes = column.rows * column.type.width;
  if (column.type.kind == Type::Kind::kBoolean) value_bytes = BitmapBytes(column.rows);
  if (column.type.has_offsets()) value_bytes = column.OffsetAt(column.rows);
  return {view(column.buffers.validity, BitmapBytes(column.rows)),
          view(column.buffers.offsets, (column.rows + 1) * column.type.width),
          view(column.buffers.values, value_bytes)};
}

std::string ColumnName(const Schema& schema, size_t index) {
  const std::string& name = schema.field(index).name;
  return "column " + std::to_string(index) + (name.empty() ? "" : " (" + krpc::internal::Quoted(name) + ")");
}

Batch BatchAccess::Make(const Schema& schema, size_t rows, const std::vector<Range>& columns, Owners owners) {
  Batch::Data data{schema, rows, 0, {}, std::move(owners)};
  data.columns.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    data.columns.push_back(MakeColumn(schema.type(i), rows, columns[i], data.owners));
    for (const std::string_view buffer : BuffersOf(data.columns.back())) data.bytes += buffer.size();
  }
  return Batch(std::make_shared<const Batch::Data>(std::move(data)));
}

Batch BatchAccess::Holding(const Batch& batch, std::shared_ptr<const void> owner) {
  // In this order, so that the memory goes before what accounts for it.
  const auto both = std::make_shared<std::pair<std::shared_ptr<const void>, Batch>>(std::move(owner), batch);
  return Batch({both, batch.data_.get()});
}

}  // namespace internal

Batch::Batch() : data_(std::make_shared<const Data>()) {}

Batch Batch::Slice(size_t first_row, size_t rows) const {
  first_row = std::min(first_row, data_->rows);
  rows = std::min(rows, data_->rows - first_row);
  if (rows == data_->rows) return *this;
  std::vector<internal::BatchAccess::Range> columns;
  columns.reserve(data_->columns.size());
  for (const Column& column : data_->columns) columns.push_back({column.buffers, first_row});
  return internal::BatchAccess::Make(data_->schema, rows, columns, {data_});
}

}  // namespace krpc::exchange
