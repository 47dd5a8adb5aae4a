#pragma once

#include <krpc/export.h>

#include <chrono>
#include <functional>
#include <map>
#include <mutex>

namespace krpc {
namespace internal {
class EventLoop;
}

using Duration = std::chrono::steady_clock::duration;
using TimePoint = std::chrono::steady_clock::time_point;

inline constexpr Duration kNoTimeout = Duration::max();
inline constexpr TimePoint kNoDeadline = TimePoint::max();

// The type of every option and parameter that takes a length of time. It is a Duration that can be made from any
// std::chrono::duration without overflow: one too long to hold, such as seconds::max(), becomes kNoTimeout, and one too
// negative becomes Duration::min(). A fraction is rounded to the nearest tick, and NaN counts as zero.
class TimeLimit : public Duration {
 public:
  constexpr TimeLimit() : Duration(zero()) {}
  constexpr TimeLimit(Duration length) : Duration(length) {}

  template <class Rep, class Period>
  constexpr TimeLimit(std::chrono::duration<Rep, Period> length)
      : Duration(Saturate(std::chrono::duration<long double, period>(length).count())) {}

 private:
  static constexpr Duration Saturate(long double ticks) {
    if (ticks >= static_cast<long double>(max().count())) return max();
    if (ticks <= static_cast<long double>(min().count())) return min();
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): llround is not constexpr.
    if (ticks > 0) return Duration(static_cast<rep>(ticks + 0.5L));
    return ticks < 0 ? Duration(static_cast<rep>(ticks - 0.5L)) : zero();
  }
};

// The source of time for deadlines and timers. Derive from it to run them on time of your own, as a test would.
class KRPC_EXPORT Clock {
 public:
  Clock() = default;
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock();

  // Called from any thread. Must never go back.
  virtual TimePoint Now() const = 0;

 protected:
  // Call this, on any thread, after Now() has moved ahead of real time, so that the timers now due fire.
  void NotifyAdvanced();

  // The first time after Now() at which a timer is due, or kNoDeadline. It is exact only while the I/O threads sleep.
  TimePoint NextTimer();

 private:
  friend class internal::EventLoop;

  struct Listener {
    std::function<void()> wake;
    std::function<TimePoint()> next_timer;
  };

  std::mutex mutex_;
  std::map<const void*, Listener> listeners_;
};

}  // namespace krpc
