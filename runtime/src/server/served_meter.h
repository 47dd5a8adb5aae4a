// What a server that collects metrics keeps of its calls.
#pragma once

#include <krpc/server.h>
#include <krpc/stats.h>

#include <atomic>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "call/meters.h"

namespace krpc::internal {

// The first and the latest lines of one call's trace. Its owner locks it.
class CallTrace {
 public:
  void Add(TimePoint time, std::string_view text);
  std::vector<ServerStats::TraceLine> Read() const;

 private:
  static constexpr size_t kLinesAtEachEnd = 16;

  std::vector<ServerStats::TraceLine> lines_;
  size_t dropped_ = 0;
};

// The slowest and the latest of one method's slow calls. Any thread may call it.
class SlowCalls {
 public:
  // It takes no lock, as every call is slow while a server is overloaded.
  bool Wants(const SlowCallOptions& options, Duration time, TimePoint now) const {
    return time >= options.threshold && options.kept_per_method > 0 && (time > longest_.load() || now >= next_.load());
  }

  // `call` has been answered.
  void Add(const SlowCallOptions& options, ServerStats::Call call);

  void AppendTo(std::vector<ServerStats::Call>& calls) const;

 private:
  mutable Mutex mutex_;  // The atomics change under it, and are read without it.
  std::atomic<Duration> longest_ = Duration::min();
  std::atomic<TimePoint> next_ = TimePoint::min();                // When another sample is due.
  std::vector<ServerStats::Call> calls_ KRPC_GUARDED_BY(mutex_);  // The oldest first.
};

// The metrics of one method. It is aligned so that writing it does not slow down those who read what is beside it.
struct alignas(64) ServedMeter {
  ServerStats::Method Read(std::string service, std::string method) const;

  TimeMeter queue_time;
  TimeMeter handler_time;
  MethodMeter totals;
  SlowCalls slow_calls;
};

}  // namespace krpc::internal
