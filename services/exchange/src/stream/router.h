#pragma once

#include <krpc/exchange/sender.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "batch/builder.h"

namespace krpc::exchange::internal {

// Rows count too, as a batch with no columns has no bytes.
inline size_t WeightOf(size_t bytes, size_t rows) { return std::max(bytes, rows); }

// Decides which channel each row takes, and gathers rows into batches of a useful size.
class Router {
 public:
  static constexpr size_t kEveryChannel = SIZE_MAX;

  struct Routed {
    size_t channel;
    Batch batch;
  };

  // `options` must outlive it.
  explicit Router(const SenderOptions& options);

  // The size to slice the application's batches to.
  size_t slice_bytes() const { return slice_bytes_; }
  // About the most that it gathers, which is at most half the sender's buffer.
  size_t capacity() const { return builders_.size() * gathered_bytes_; }

  // Each adds the batches that are ready to `ready`.
  void Add(const Batch& batch, std::vector<Routed>& ready);
  void Flush(std::vector<Routed>& ready);

  bool empty() const { return gathered_rows_ == 0; }

 private:
  void Scatter(const Batch& batch, std::vector<Routed>& ready);
  void SortRowsByChannel();
  // Sends what builder `index` holds, if that is at least `weight`.
  void Emit(size_t index, size_t weight, std::vector<Routed>& ready);
  size_t ChannelForWholeBatch();

  const SenderOptions& options_;
  const bool hashing_;
  std::vector<BatchBuilder> builders_;  // One for each channel when hashing, and else one.
  const size_t slice_bytes_;
  const size_t gathered_bytes_;
  size_t gathered_rows_ = 0;
  size_t turn_;

  // For Scatter.
  std::vector<uint64_t> hashes_;  // And then the channels that they pick.
  std::vector<uint32_t> ends_;
  std::vector<uint32_t> rows_;
};

}  // namespace krpc::exchange::internal
