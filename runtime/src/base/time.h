#pragma once

#include <krpc/clock.h>

namespace krpc::internal {

// `start + delay` without overflow, so that kNoTimeout gives kNoDeadline. A negative delay counts as none.
inline TimePoint After(TimePoint start, Duration delay) {
  if (delay <= Duration::zero()) return start;
  return delay == kNoTimeout || start >= kNoDeadline - delay ? kNoDeadline : start + delay;
}

// Rounds up, so that a short time does not become 0, which turns some limits off.
inline std::chrono::seconds WholeSeconds(Duration length) { return std::chrono::ceil<std::chrono::seconds>(length); }

class SteadyClock final : public Clock {
 public:
  TimePoint Now() const override { return std::chrono::steady_clock::now(); }
};

}  // namespace krpc::internal
