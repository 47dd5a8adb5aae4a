#pragma once

#include <krpc/clock.h>

#include <atomic>

namespace krpc::test {

// Moves only when it is told to. It starts far from the real clock, so that code which reads that one is found out.
class ManualClock final : public Clock {
 public:
  TimePoint Now() const override { return TimePoint(Duration(ticks_.load())); }

  void Advance(Duration by) {
    ticks_ += by.count();
    NotifyAdvanced();
  }

 private:
  std::atomic<Duration::rep> ticks_ = Duration(std::chrono::years(100)).count();
};

}  // namespace krpc::test
