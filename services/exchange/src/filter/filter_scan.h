// A filter where it is applied. Any thread may call any method.
#pragma once

#include <krpc/exchange/filter_manager.h>
#include <krpc/io_threads.h>

#include <memory>
#include <mutex>
#include <vector>

namespace krpc::exchange::internal {

// Where the scans of one host find one filter.
class FilterArrival {
 public:
  explicit FilterArrival(std::shared_ptr<IoThreads> io_threads) : io_threads_(std::move(io_threads)) {}

  bool IsWanted() const;

  // The first one wins.
  void Set(std::shared_ptr<const RuntimeFilter> filter, Duration after);

  void EndWaits();

  // Also drops the filter, and takes no other.
  void Close();

  std::shared_ptr<const RuntimeFilter> Poll() const;
  bool TryWait(const Waker& waker);
  std::shared_ptr<const RuntimeFilter> Wait(const std::stop_token& stop);
  static Task<std::shared_ptr<const RuntimeFilter>> WaitAsync(std::shared_ptr<FilterArrival> self);
  std::optional<Duration> arrived_after() const;

 private:
  const std::shared_ptr<IoThreads> io_threads_;

  mutable std::mutex mutex_;  // Guards what follows.
  std::vector<Waker> wakers_;
  std::shared_ptr<const RuntimeFilter> filter_;
  std::optional<Duration> arrived_after_;
  bool wanted_ = true;
  bool worth_waiting_ = true;
};

// Checks one scan's rows for as long as that pays.
class FilterScan {
 public:
  explicit FilterScan(std::shared_ptr<FilterArrival> arrival) : arrival_(std::move(arrival)) {}

  const std::shared_ptr<FilterArrival>& arrival() const { return arrival_; }
  size_t Apply(const Keys& keys, std::span<uint8_t> passes);
  FilterTargetStats GetStats() const;

 private:
  struct Window {
    size_t batches = 0;
    uint64_t rows = 0;
    uint64_t rejected = 0;
  };

  // Null if rows are not to be checked.
  std::shared_ptr<const RuntimeFilter> FilterFor(const Keys& keys, size_t results);
  void Count(size_t rows, size_t rejected);

  const std::shared_ptr<FilterArrival> arrival_;
  mutable std::mutex mutex_;
  FilterTargetStats stats_;
  Window window_;
};

}  // namespace krpc::exchange::internal
