// The live forms of what <krpc/stats.h> has as copies. Any thread may call any method, and none that a successful call
// needs takes a lock.
#pragma once

#include <krpc/stats.h>
#include <krpc/status.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/mutex.h"

namespace krpc::internal {

// How much of a name, an error or a line of a trace is kept.
inline constexpr size_t kLongestKeptText = 300;

// As in "server_too_busy: Service unavailable: the queue is full", cut to the length above.
std::string ErrorText(const Status& failure);

class TimeMeter {
 public:
  void Add(Duration time) {
    counts_[TimeHistogram::BucketOf(time)].fetch_add(1, std::memory_order_relaxed);
    nanoseconds_.fetch_add(std::chrono::duration<double, std::nano>(time).count(), std::memory_order_relaxed);
  }

  TimeHistogram Read() const;

 private:
  std::atomic<double> nanoseconds_ = 0;  // Thousands of calls held at once would overflow an integer within days.
  std::array<std::atomic<uint64_t>, TimeHistogram::kBounds.size() + 1> counts_{};
};

// All of MethodStats but the number of calls, which a TimeMeter has.
class MethodMeter {
 public:
  void AddBytes(size_t request, size_t response) {
    request_bytes_.fetch_add(request, std::memory_order_relaxed);
    response_bytes_.fetch_add(response, std::memory_order_relaxed);
  }

  // `failure` is as the caller sees it.
  void AddError(const Status& failure);

  void Read(MethodStats& stats) const;

 private:
  std::atomic<uint64_t> request_bytes_ = 0;
  std::atomic<uint64_t> response_bytes_ = 0;

  mutable Mutex mutex_;                                                  // Guards what follows.
  std::map<std::string_view, uint64_t> errors_ KRPC_GUARDED_BY(mutex_);  // The keys are constants.
  std::string last_error_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
