#include "filter/filter_scan.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "waiting.h"

namespace krpc::exchange::internal {

bool FilterArrival::IsWanted() const {
  const std::lock_guard lock(mutex_);
  return wanted_;
}

void FilterArrival::Set(std::shared_ptr<const RuntimeFilter> filter, Duration after) {
  {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(wanted_, false)) return;
    filter_ = std::move(filter);
    arrived_after_ = after;
  }
  EndWaits();
}

void FilterArrival::EndWaits() {
  std::unique_lock lock(mutex_);
  worth_waiting_ = false;
  std::vector<Waker> wakers = std::exchange(wakers_, {});
  lock.unlock();
  if (wakers.empty()) return;
  // Not on this thread, which may hold the locks of the query.
  io_threads_->Execute([wakers = std::move(wakers)] { std::ranges::for_each(wakers, Wake); });
}

void FilterArrival::Close() {
  {
    const std::lock_guard lock(mutex_);
    filter_.reset();
    wanted_ = false;
  }
  EndWaits();
}

std::shared_ptr<const RuntimeFilter> FilterArrival::Poll() const {
  const std::lock_guard lock(mutex_);
  return filter_;
}

bool FilterArrival::TryWait(const Waker& waker) {
  // A scan that does not wait only reads more rows.
  constexpr size_t kMostWakers = 10'000;
  const std::lock_guard lock(mutex_);
  if (!worth_waiting_ || wakers_.size() == kMostWakers) return true;
  if (waker) wakers_.push_back(waker);
  return false;
}

std::shared_ptr<const RuntimeFilter> FilterArrival::Wait(const std::stop_token& stop) {
  if (IoThreads::OnIoThread()) return Poll();
  Blocker blocker;
  const std::stop_callback on_stop(stop, blocker.waker());
  std::ignore = blocker.Until([&](const Waker& waker) { return stop.stop_requested() || TryWait(waker); });
  return Poll();
}

Task<std::shared_ptr<const RuntimeFilter>> FilterArrival::WaitAsync(std::shared_ptr<FilterArrival> self) {
  Task<Status> wait = AwaitUntil(self->io_threads_, [&self](const Waker& waker) { return self->TryWait(waker); });
  std::ignore = co_await wait;  // A task that is stopped gets the filter if it is there, as from Wait.
  co_return self->Poll();
}

std::optional<Duration> FilterArrival::arrived_after() const {
  const std::lock_guard lock(mutex_);
  return arrived_after_;
}

size_t FilterScan::Apply(const Keys& keys, std::span<uint8_t> passes) {
  const std::shared_ptr<const RuntimeFilter> filter = FilterFor(keys, passes.size());
  if (filter == nullptr) {
    std::ranges::fill(passes, 1);
    return passes.size();
  }
  const size_t passed = filter->Apply(keys, passes);
  if (!passes.empty()) Count(passes.size(), passes.size() - passed);
  return passed;
}

FilterTargetStats FilterScan::GetStats() const {
  const std::optional<Duration> after = arrival_->arrived_after();
  const std::lock_guard lock(mutex_);
  FilterTargetStats stats = stats_;
  stats.arrived = after.has_value();
  stats.arrived_after = after.value_or(Duration::zero());
  return stats;
}

std::shared_ptr<const RuntimeFilter> FilterScan::FilterFor(const Keys& keys, size_t results) {
  std::shared_ptr<const RuntimeFilter> filter = arrival_->Poll();
  const std::lock_guard lock(mutex_);
  if (filter == nullptr || stats_.switched_off) return nullptr;
  stats_.mismatch =
      results == keys.rows() ? filter->CheckKeys(keys) : Status::InvalidArgument("`passes` needs a byte for each row");
  stats_.switched_off = filter->always_true() || !stats_.mismatch.ok();
  return stats_.switched_off ? nullptr : filter;
}

void FilterScan::Count(size_t rows, size_t rejected) {
  constexpr size_t kBatchesPerWindow = 16;
  const std::lock_guard lock(mutex_);
  stats_.rows_checked += rows;
  stats_.rows_rejected += rejected;
  window_.rows += rows;
  window_.rejected += rejected;
  if (++window_.batches < kBatchesPerWindow) return;
  if (window_.rejected * 10 < window_.rows) stats_.switched_off = true;
  window_ = {};
}

}  // namespace krpc::exchange::internal
