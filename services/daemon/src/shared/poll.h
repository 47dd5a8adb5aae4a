#pragma once

#include <krpc/clock.h>

#include <chrono>
#include <thread>

namespace krpc::daemon {

// Waits for a change in another process, which nothing announces. False if `patience` runs out first.
template <typename Condition>
bool PollUntil(const Condition& condition, Duration patience, Duration interval = std::chrono::milliseconds(10)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(interval);
  }
  return true;
}

}  // namespace krpc::daemon
