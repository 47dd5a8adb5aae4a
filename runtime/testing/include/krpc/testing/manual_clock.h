#pragma once

#include <krpc/clock.h>

#include <algorithm>
#include <atomic>
#include <chrono>

namespace krpc::testing {

// A clock that moves only when it is told to. It starts far from the real clock, so that code which reads that one is
// found out. Any thread may call any method.
class ManualClock final : public Clock {
 public:
  TimePoint Now() const override { return now_.load(); }

  // The timers that become due run on their I/O threads, perhaps after this has returned.
  // The clock neither goes back nor reaches kNoDeadline: `by` is limited to what is possible.
  void Advance(TimeLimit by) {
    TimePoint now = Now();
    while (!now_.compare_exchange_weak(now, now + std::clamp<Duration>(by, Duration::zero(), kLatest - now))) {
    }
    NotifyAdvanced();
  }

 private:
  static constexpr TimePoint kLatest = kNoDeadline - Duration(1);

  std::atomic<TimePoint> now_{TimePoint(std::chrono::years(100))};
};

}  // namespace krpc::testing
