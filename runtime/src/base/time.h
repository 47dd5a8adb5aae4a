#pragma once

#include <krpc/clock.h>

#include <ctime>

namespace krpc::internal {

// For pacing and for measuring real waste, which go on whatever clock the application has given.
inline TimePoint RealNow() { return std::chrono::steady_clock::now(); }

// `start + delay` without overflow, so that kNoTimeout gives kNoDeadline. A negative delay counts as none.
inline TimePoint After(TimePoint start, Duration delay) {
  if (delay <= Duration::zero()) return start;
  return delay == kNoTimeout || start >= kNoDeadline - delay ? kNoDeadline : start + delay;
}

// Rounds up, so that a short time does not become 0, which turns some limits off.
inline std::chrono::seconds WholeSeconds(Duration length) { return std::chrono::ceil<std::chrono::seconds>(length); }

inline timespec ToTimespec(Duration length) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(length);
  return {seconds.count(), std::chrono::nanoseconds(length - seconds).count()};
}

class SteadyClock final : public Clock {
 public:
  TimePoint Now() const override { return RealNow(); }
};

}  // namespace krpc::internal
