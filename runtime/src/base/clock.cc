#include <krpc/clock.h>

namespace krpc {

Clock::~Clock() = default;

void Clock::NotifyAdvanced() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, listener] : listeners_) listener.wake();
}

TimePoint Clock::NextTimer() {
  const TimePoint now = Now();
  TimePoint first = kNoDeadline;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, listener] : listeners_) {
    if (const TimePoint next = listener.next_timer(); next > now && next < first) first = next;
  }
  return first;
}

}  // namespace krpc
