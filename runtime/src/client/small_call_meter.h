#pragma once

#include <atomic>
#include <utility>

#include "base/time.h"

namespace krpc::internal {

// Whether some thread keeps making small calls through one client, at a thousand a second or more. Any thread may call
// it, and it goes by real time.
class SmallCallMeter {
 public:
  void NoteCall(TimePoint (*read_clock)() = RealNow) {
    thread_local constinit unsigned calls = 0;
    thread_local constinit TimePoint last_look;
    if (++calls % kCallsPerLook != 0) return;
    const TimePoint now = read_clock();
    // It is seldom written, as all cores read it.
    if (now - std::exchange(last_look, now) < kLookPeriod && !AreFrequent(now + kLookPeriod)) {
      frequent_until_.store(now + 2 * kLookPeriod, std::memory_order_relaxed);
    }
  }

  bool AreFrequent(TimePoint now) const { return now < frequent_until_.load(std::memory_order_relaxed); }

 private:
  static constexpr unsigned kCallsPerLook = 16;
  static constexpr Duration kLookPeriod = std::chrono::milliseconds(kCallsPerLook);

  std::atomic<TimePoint> frequent_until_;
};

}  // namespace krpc::internal
