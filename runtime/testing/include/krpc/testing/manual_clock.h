#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>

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

  // Blocks until every other thread of the process sleeps, so that all has happened which can without the clock moving.
  // False if they have not after 30 s of real time.
  [[nodiscard]] KRPC_EXPORT static bool WaitUntilIdle();

  // Advances by `length`, from one timer to the next, and waits until all is idle before and after each step. So timers
  // that are set on the way fire too, each at its own time. False if all was not idle.
  [[nodiscard]] KRPC_EXPORT bool RunFor(TimeLimit length);

  // The same, but it stops as soon as `done`, which it asks whenever all is idle. False if that never was so.
  [[nodiscard]] KRPC_EXPORT bool RunUntil(const std::function<bool()>& done, TimeLimit longest);

 private:
  static constexpr TimePoint kLatest = kNoDeadline - Duration(1);

  std::atomic<TimePoint> now_{TimePoint(std::chrono::years(100))};
};

}  // namespace krpc::testing
