#pragma once

#include <krpc/exchange/batch.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace krpc::exchange::internal {

// Copies chosen rows into a new batch, a column at a time. The caller keeps it under 2 GiB.
class BatchBuilder {
 public:
  struct Pick {
    const Batch* batch;
    size_t row;
  };

  explicit BatchBuilder(Schema schema) : schema_(std::move(schema)) {}

  void Append(const Batch& batch);
  void Append(const Batch& batch, std::span<const uint32_t> rows);
  void Append(std::span<const Pick> picks);

  size_t rows() const { return rows_; }
  size_t bytes() const { return bytes_; }

  // Leaves the builder empty, and holding no memory for values.
  Batch Finish();

 private:
  // Grows without clearing.
  class Bytes {
   public:
    char* Extend(size_t bytes);
    char* data() const { return data_.get(); }
    size_t size() const { return size_; }
    std::unique_ptr<char[]> Take();

   private:
    std::unique_ptr<char[]> data_;
    size_t size_ = 0;
    size_t capacity_ = 0;
    size_t expected_size_ = 0;  // Batches of a stream tend to be alike.
  };

  struct ColumnBytes {
    Bytes validity;  // Empty until a column with nulls is appended.
    Bytes offsets;
    Bytes values;
  };

  template <typename AppendOne>
  void AppendRows(size_t count, const AppendOne& append_column);
  // `source` maps 0 ... count - 1 to the column and row to copy.
  template <typename Source>
  void AppendColumn(size_t index, size_t count, bool may_have_nulls, Source source);
  template <typename BitAt>
  static void AppendBits(Bytes& bitmap, size_t bits_before, size_t count, const BitAt& bit_at);

  Schema schema_;
  std::vector<ColumnBytes> columns_;  // Made on first use, as a sender has a builder for each receiver.
  size_t rows_ = 0;
  size_t bytes_ = 0;
};

}  // namespace krpc::exchange::internal
