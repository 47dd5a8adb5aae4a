#include <krpc/clock.h>

namespace krpc {

Clock::~Clock() = default;

void Clock::NotifyAdvanced() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, listener] : listeners_) listener();
}

}  // namespace krpc
