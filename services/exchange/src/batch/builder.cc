#include "batch/builder.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "batch/columns.h"

namespace krpc::exchange::internal {
namespace {

struct Cell {
  const Column& column;
  size_t row;
};

struct WholeColumn {
  Cell operator()(size_t row) const { return {column, row}; }

  Column column;
};

// With a width that the compiler knows, each copy is one move.
template <size_t kWidth, typename Source>
void CopyFixed(char* __restrict to, size_t count, size_t width, const Source& source) {
  if constexpr (kWidth != 0) width = kWidth;
  for (size_t i = 0; i < count; ++i) {
    const Cell cell = source(i);
    std::memcpy(to + i * width, static_cast<const char*>(cell.column.buffers.values) + cell.row * width, width);
  }
}

void StoreOffset(char* to, size_t width, uint64_t offset) {
  width == sizeof(int32_t) ? std::memcpy(to, &offset, sizeof(int32_t)) : std::memcpy(to, &offset, sizeof(int64_t));
}

}  // namespace

char* BatchBuilder::Bytes::Extend(size_t bytes) {
  if (size_ + bytes > capacity_ || data_ == nullptr) {
    capacity_ = std::max({size_ + bytes, capacity_ + capacity_ / 2, expected_size_});
    auto grown = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(data_.get(), size_, grown.get());
    data_ = std::move(grown);
  }
  return data_.get() + std::exchange(size_, size_ + bytes);
}

std::unique_ptr<char[]> BatchBuilder::Bytes::Take() {
  expected_size_ = size_ + size_ / 8;
  size_ = capacity_ = 0;
  return std::move(data_);
}

template <typename BitAt>
void BatchBuilder::AppendBits(Bytes& bitmap, size_t bits_before, size_t count, const BitAt& bit_at) {
  const size_t added = BitmapBytes(bits_before + count) - bitmap.size();
  std::memset(bitmap.Extend(added), 0, added);
  auto* const bits = reinterpret_cast<uint8_t*>(bitmap.data());
  for (size_t i = 0, at = bits_before; i < count; ++i, ++at) bits[at / 8] |= (bit_at(i) ? 1 : 0) << at % 8;
}

template <typename Source>
void BatchBuilder::AppendColumn(size_t index, size_t count, bool may_have_nulls, Source source) {
  ColumnBytes& to = columns_[index];
  const Type type = schema_.type(index);
  if (may_have_nulls || to.validity.size() > 0) {
    if (to.validity.size() == 0) AppendBits(to.validity, 0, rows_, [](size_t /*i*/) { return true; });
    AppendBits(to.validity, rows_, count, [&](size_t i) { return !source(i).column.IsNull(source(i).row); });
  }
  if (type.kind == Type::Kind::kBoolean) {
    return AppendBits(to.values, rows_, count, [&](size_t i) { return source(i).column.BoolAt(source(i).row); });
  }
  if (type.has_offsets()) {
    const auto value_at = [&](size_t i) { return source(i).column.BytesAt(source(i).row); };
    if (rows_ == 0) StoreOffset(to.offsets.Extend(type.width), type.width, 0);
    char* const offsets = to.offsets.Extend(count * type.width);
    size_t end = to.values.size();
    for (size_t i = 0; i < count; ++i) StoreOffset(offsets + i * type.width, type.width, end += value_at(i).size());
    char* values = to.values.Extend(end - to.values.size());
    for (size_t i = 0; i < count; ++i) values = std::ranges::copy(value_at(i), values).out;
    return;
  }
  char* const values = to.values.Extend(count * type.width);
  if constexpr (std::is_same_v<Source, WholeColumn>) {
    std::memcpy(values, source.column.buffers.values, count * type.width);
    return;
  }
  switch (type.width) {
    case 1:
      return CopyFixed<1>(values, count, type.width, source);
    case 2:
      return CopyFixed<2>(values, count, type.width, source);
    case 4:
      return CopyFixed<4>(values, count, type.width, source);
    case 8:
      return CopyFixed<8>(values, count, type.width, source);
    case 16:
      return CopyFixed<16>(values, count, type.width, source);
    default:
      return CopyFixed<0>(values, count, type.width, source);
  }
}

template <typename AppendOne>
void BatchBuilder::AppendRows(size_t count, const AppendOne& append_column) {
  if (count == 0) return;
  columns_.resize(schema_.size());
  bytes_ = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    append_column(i);
    bytes_ += columns_[i].validity.size() + columns_[i].offsets.size() + columns_[i].values.size();
  }
  rows_ += count;
}

void BatchBuilder::Append(const Batch& batch) {
  AppendRows(batch.rows(), [&](size_t index) {
    const Column& column = batch.column(index);
    AppendColumn(index, batch.rows(), column.null_count > 0, WholeColumn{column});
  });
}

void BatchBuilder::Append(const Batch& batch, std::span<const uint32_t> rows) {
  AppendRows(rows.size(), [&](size_t index) {
    const Column& column = batch.column(index);
    AppendColumn(index, rows.size(), column.null_count > 0, [column, rows](size_t i) { return Cell{column, rows[i]}; });
  });
}

void BatchBuilder::Append(std::span<const Pick> picks) {
  AppendRows(picks.size(), [&](size_t index) {
    AppendColumn(index, picks.size(), schema_.field(index).nullable, [index, picks](size_t i) {
      return Cell{picks[i].batch->column(index), picks[i].row};
    });
  });
}

Batch BatchBuilder::Finish() {
  columns_.resize(schema_.size());
  const auto buffers = std::make_shared<std::vector<std::unique_ptr<char[]>>>();
  buffers->reserve(kBuffersPerColumn * columns_.size());
  const auto take = [&buffers](Bytes& bytes) { return buffers->emplace_back(bytes.Take()).get(); };
  std::vector<BatchAccess::Range> ranges;
  ranges.reserve(columns_.size());
  for (ColumnBytes& column : columns_) {
    ranges.push_back({{take(column.values), take(column.offsets), reinterpret_cast<uint8_t*>(take(column.validity))}});
  }
  bytes_ = 0;
  return BatchAccess::Make(schema_, std::exchange(rows_, 0), ranges, {buffers});
}

}  // namespace krpc::exchange::internal
