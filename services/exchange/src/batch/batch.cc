#include <krpc/exchange/batch.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "batch/columns.h"

namespace krpc::exchange {
namespace internal {
namespace {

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

// The run ends that `rows` lie in, counted from the first of those.
Column CutRunEnds(const Column& run_ends, Column::Range runs, Column::Range rows, Owners& owners) {
  const size_t width = run_ends.type.width;
  char* const ends = AddBuffer<char>(runs.count * width, owners);
  for (size_t i = 0; i < runs.count; ++i) {
    StoreUnsigned(ends, width, i, std::min(UnsignedAt(run_ends, runs.first + i) - rows.first, rows.count));
  }
  return CutBuffers(run_ends.type, {.values = ends}, {0, runs.count}, owners);
}

}  // namespace

static_assert(std::endian::native == std::endian::little, "batches travel in the byte order of the machine");

Column CutBuffers(const Type& type, const ColumnBuffers& buffers, Column::Range rows, Owners& owners) {
  Column column{.type = type, .rows = rows.count, .buffers = {kNoBytes, OffsetBytes(type, 1) > 0 ? kNoBytes : nullptr}};
  if (rows.count == 0) return column;
  ColumnBuffers& to = column.buffers;
  const char* const values = static_cast<const char*>(buffers.values);
  if (buffers.validity != nullptr) {
    const uint8_t* const validity = BitsFrom(buffers.validity, rows.first, rows.count, owners);
    column.null_count = CountZeros(validity, rows.count);
    if (column.null_count > 0) to.validity = validity;
  }
  if (type.kind == Type::Kind::kBoolean) {
    to.values = BitsFrom(values, rows.first, rows.count, owners);
  } else if (ValueBytes(type, 1) > 0) {
    to.values = values + ValueBytes(type, rows.first);
  }
  if (to.offsets == nullptr) return column;
  to.offsets = static_cast<const char*>(buffers.offsets) + rows.first * type.width;
  if (!HasRunningOffsets(type)) return column;
  const size_t base = column.OffsetAt(0);
  if (type.has_offsets() && column.OffsetAt(rows.count) > base) to.values = values + base;
  if (base != 0) {
    to.offsets = type.width == sizeof(int32_t) ? OffsetsFromZero<int32_t>(column, owners)
                                               : OffsetsFromZero<int64_t>(column, owners);
  }
  return column;
}

ColumnParts& AddParts(Column& column, ColumnParts parts, Owners& owners) {
  const auto kept = std::make_shared<ColumnParts>(std::move(parts));
  owners.push_back(kept);
  column.parts = kept.get();
  return *kept;
}

Column CutColumn(const Column& column, Column::Range rows, Owners& owners) {
  Column cut = CutBuffers(column.type, column.buffers, rows, owners);
  cut.parts = column.parts;
  if (IsLoose(column.type) || column.children().empty()) return cut;
  const Column::Range used = ChildRange(column, rows);
  ColumnParts& parts = AddParts(cut, *column.parts, owners);
  for (Column& child : parts.children) {
    const bool is_run_ends = column.type.kind == Type::Kind::kRunEnds && &child == parts.children.data();
    child = is_run_ends ? CutRunEnds(child, used, rows, owners) : CutColumn(child, used, owners);
  }
  return cut;
}

Batch BatchAccess::Make(const Schema& schema, size_t rows, std::vector<Column> columns, Owners owners) {
  size_t bytes = 0;
  for (const Column& column : columns) bytes += BytesOf(column, {0, rows});
  return Batch(
      std::make_shared<const Batch::Data>(Batch::Data{schema, rows, bytes, std::move(columns), std::move(owners)}));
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
  internal::Owners owners = {data_};
  std::vector<Column> columns;
  columns.reserve(data_->columns.size());
  for (const Column& column : data_->columns) columns.push_back(internal::CutColumn(column, {first_row, rows}, owners));
  return internal::BatchAccess::Make(data_->schema, rows, std::move(columns), std::move(owners));
}

}  // namespace krpc::exchange
