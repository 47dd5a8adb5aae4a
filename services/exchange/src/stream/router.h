#pragma once

#include <krpc/exchange/sender.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "batch/dictionaries.h"
#include "batch/gather.h"

namespace krpc::exchange::internal {

// Decides which channel each row takes, and gathers rows into batches of a useful size.
//
// It keeps the application's batches until they come to enough for every channel, and then copies each row once, into
// the memory that is sent. So it keeps nothing for each column of each channel.
class Router {
 public:
  static constexpr size_t kEveryChannel = SIZE_MAX;

  struct Routed {
    size_t channel;
    // The application's own batch, or else a copy of some rows.
    std::optional<Batch> whole{};
    Packed packed{};
  };

  // `options` must outlive it.
  explicit Router(const SenderOptions& options);

  // About the bytes that a batch will take once it is routed.
  size_t WeightOf(const Batch& batch) const;
  // The weight to slice the application's batches to.
  size_t slice_bytes() const { return slice_bytes_; }
  // About the most that it keeps, with what it makes of that at once. It is at most three quarters of the
  // sender's buffer.
  size_t capacity() const { return capacity_; }

  // Each adds the batches that are ready to `ready`.
  Status Add(const Batch& given, std::vector<Routed>& ready);
  Status Flush(std::vector<Routed>& ready);

  bool empty() const { return kept_.empty(); }

 private:
  struct Kept {
    Batch batch;
    // How many times its rows have been copied.
    size_t level = 0;
  };

  Status JoinSmallBatches();
  Result<std::vector<Packed>> Join(std::span<const Kept> batches) const;
  Status Scatter(std::span<const Kept> batches, std::vector<Routed>& ready);
  // Lists the rows of `batch` in `rows`, channel by channel, and leaves in `ends_` where those of each channel end.
  void SortRowsByChannel(const Batch& batch, uint32_t* rows);
  size_t ChannelForWholeBatch();

  const SenderOptions& options_;
  const bool hashing_;
  const size_t largest_bytes_;
  size_t slice_bytes_;
  size_t enough_bytes_;
  size_t capacity_;
  size_t turn_;

  std::shared_ptr<BlockPool> pool_;
  DictionaryMatcher matcher_;
  std::vector<Kept> kept_;  // All have the same dictionaries.
  size_t kept_weight_ = 0;

  // For Scatter.
  std::vector<uint32_t> channel_of_;
  std::vector<uint32_t> ends_;
  std::vector<uint32_t> rows_;
  std::vector<std::vector<Picks>> picks_;  // For each channel.
};

}  // namespace krpc::exchange::internal
