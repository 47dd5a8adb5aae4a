#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace krpc::internal {

// Looks for something for a moment, giving way to other threads in between, instead of sleeping until it comes. That
// keeps a core from going idle, and waking an idle core costs more than a call. Where looking does not pay, because the
// wait is long or other programs want the core, it stops for long enough to waste at most a hundredth of the time.
class BriefPoll {
 public:
  // True if `found` gave true.
  bool Try(const auto& found) {
    const Clock::time_point start = Clock::now();
    if (start < paused_until_) return false;
    while (!found()) {
      std::this_thread::yield();
      const Clock::time_point now = Clock::now();
      if (now - start < kLongest) continue;
      // A few misses are forgiven: a quick server has slow moments too.
      waste_forgotten_at_ = std::max(waste_forgotten_at_, now) + 100 * (now - start);
      paused_until_ = waste_forgotten_at_ - kForgiven;
      return false;
    }
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;  // It measures real waste, so it ignores a replaced clock.

  static constexpr std::chrono::microseconds kLongest{250};
  static constexpr std::chrono::milliseconds kForgiven{500};

  Clock::time_point waste_forgotten_at_;
  Clock::time_point paused_until_;
};

}  // namespace krpc::internal
