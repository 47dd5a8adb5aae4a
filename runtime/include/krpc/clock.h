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
  // Call this after Now() has moved ahead of real time, so that the timers now due fire.
  void NotifyAdvanced();

 private:
  friend class internal::EventLoop;

  std::mutex mutex_;
  std::map<const void*, std::function<void()>> listeners_;
};

}  // namespace krpc
