#pragma once

#include <krpc/exchange/arrow_abi.h>
#include <krpc/exchange/schema.h>
#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc::exchange {
namespace internal {
struct ColumnParts;
}

// One column's own memory, in Arrow's layout.
struct ColumnBuffers {
  // Values of fixed width, a bit for each boolean, or the bytes of all strings. Also a dictionary's indexes, a list
  // view's sizes and a union's type ids.
  const void* values = nullptr;
  // For strings, binary, lists and maps: where each value starts, and then where the last ends. Also the offsets of a
  // list view or a dense union, and the views of strings.
  const void* offsets = nullptr;
  // A bit for each row, 0 if it is null. Null means that no bit is 0.
  const uint8_t* validity = nullptr;
};

// A view of one column of a batch, which must outlive it. Its buffers start at its first row, and a string's or list's
// first offset is 0. The accessors check nothing, and any thread may call them.
struct Column {
  struct Cell {
    const Column* column;
    size_t row;
  };

  struct Range {
    size_t first;
    size_t count;
  };

  // True also if the row stands for a null in a dictionary, a run or a union's member.
  bool IsNull(size_t row) const {
    return (buffers.validity != nullptr && !Bit(buffers.validity, row)) || (parts != nullptr && IsNullWithin(row));
  }

  bool BoolAt(size_t row) const { return Bit(buffers.values, row); }

  // For values of fixed width. `T` has that width.
  template <typename T>
  T At(size_t row) const {
    return Load<T>(buffers.values, row);
  }

  // A string's bytes, or those of a value of fixed width, however the column is encoded. A boolean gives one byte, 0
  // or 1. A nested value gives none.
  std::string_view BytesAt(size_t row) const {
    if (parts != nullptr) return BytesWithin(row);
    const char* const values = static_cast<const char*>(buffers.values);
    if (type.has_offsets()) return {values + OffsetAt(row), OffsetAt(row + 1) - OffsetAt(row)};
    if (type.kind == Type::Kind::kBoolean) return {BoolAt(row) ? "\1" : "\0", 1};
    return {values + row * type.width, type.width};
  }

  // Entry `row` of `buffers.offsets`, whether those have 32 bits or 64.
  size_t OffsetAt(size_t row) const {
    return type.width == sizeof(int32_t) ? Load<int32_t>(buffers.offsets, row) : Load<int64_t>(buffers.offsets, row);
  }

  // As in Field::children. Row `i` of a struct is row `i` of each child.
  std::span<const Column> children() const;

  // For any kind of list, and a map: the rows of its child that a row holds.
  Range ElementsAt(size_t row) const;

  // For a union: the child, and the row of it, that a row holds.
  Cell MemberAt(size_t row) const;

  // Follows dictionaries and runs to where a row's value is. Any other row, and a null index, gives itself.
  Cell Resolve(size_t row) const;

  Type type{};
  size_t rows = 0;
  // The number of zeros among its own validity bits.
  size_t null_count = 0;
  ColumnBuffers buffers{};
  // Not part of the API. It is null for a plain column, which has nothing but its buffers.
  const internal::ColumnParts* parts = nullptr;

 private:
  bool IsNullWithin(size_t row) const;
  std::string_view BytesWithin(size_t row) const;

  template <typename T>
  static T Load(const void* array, size_t index) {
    T value;
    std::memcpy(&value, static_cast<const char*>(array) + index * sizeof(T), sizeof(T));
    return value;
  }
  static bool Bit(const void* bits, size_t index) { return (Load<uint8_t>(bits, index / 8) >> index % 8 & 1) != 0; }
};

// An Arrow record batch that has been checked. Immutable, cheap to copy, and safe to share among threads. Its memory is
// released with its last copy, slice or export, on whichever thread drops that, which may be an I/O thread.
class Batch {
 public:
  static constexpr size_t kMaxRows = INT32_MAX;

  // No columns and no rows.
  Batch();

  // Takes over a struct array whose children are the columns, and releases it on failure too. The values are not
  // copied. Offsets and indexes must be in range, strings must be UTF-8, and only nullable columns may have nulls.
  static Result<Batch> Import(const Schema& schema, ArrowArray* array);

  // The same from plain buffers, which `owner` keeps alive and unchanged. Nested types, views and dictionaries
  // need Import.
  static Result<Batch> FromBuffers(const Schema& schema, size_t rows, const std::vector<ColumnBuffers>& columns,
                                   std::shared_ptr<const void> owner);

  // Shares the memory with `out`, a struct array that the caller releases.
  void Export(ArrowArray* out) const;

  // Shares the values. A range that passes the end is cut short.
  Batch Slice(size_t first_row, size_t rows = kMaxRows) const;

  const Schema& schema() const { return data_->schema; }
  size_t rows() const { return data_->rows; }
  const Column& column(size_t index) const { return data_->columns[index]; }

  // The sum of the sizes of its buffers, without dictionaries. For views and dense unions, about what its rows use.
  size_t bytes() const { return data_->bytes; }

 private:
  friend struct internal::BatchAccess;

  struct Data {
    Schema schema;
    size_t rows = 0;
    size_t bytes = 0;
    std::vector<Column> columns;
    std::vector<std::shared_ptr<const void>> owners;
  };

  explicit Batch(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  std::shared_ptr<const Data> data_;
};

}  // namespace krpc::exchange
