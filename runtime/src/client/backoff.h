#pragma once

#include <algorithm>
#include <random>

#include "base/thread.h"
#include "base/time.h"

namespace krpc::internal {

inline std::minstd_rand& ThreadRandom() {
  thread_local std::minstd_rand random(RealNow().time_since_epoch().count() + ThreadId());
  return random;
}

// From half of `backoff` to all of it, so that those who failed together do not all come back together.
inline Duration WithJitter(Duration backoff) {
  return Duration(std::uniform_int_distribution<Duration::rep>(backoff.count() / 2, backoff.count())(ThreadRandom()));
}

// Spaces out the tries at something that keeps failing. As with a PacingTimer, a pause ends by the client's clock or in
// real time, whichever is first. Its owner locks it.
class Backoff {
 public:
  // The first `free_failures` in a row cost no pause.
  Backoff(int free_failures, Duration first, Duration longest)
      : free_failures_(free_failures), first_(first), longest_(longest) {}

  static Backoff ForReconnecting() {
    return {/*free_failures=*/2, std::chrono::milliseconds(10), std::chrono::milliseconds(500)};
  }

  void NoteSuccess() {
    failures_ = 0;
    step_ = pause_ = Duration::zero();
  }

  void NoteFailure(TimePoint now) {
    if (failures_ < free_failures_) {
      ++failures_;
      return;
    }
    step_ = std::clamp(2 * step_, first_, longest_);
    pause_ = WithJitter(step_);
    failed_at_ = now;
    really_failed_at_ = RealNow();
  }

  Duration PauseLeft(TimePoint now) const {
    if (pause_ == Duration::zero()) return pause_;
    return pause_ - std::min(pause_, std::max(now - failed_at_, RealNow() - really_failed_at_));
  }

 private:
  const int free_failures_;
  const Duration first_;
  const Duration longest_;
  int failures_ = 0;
  Duration step_{};
  Duration pause_{};
  TimePoint failed_at_;
  TimePoint really_failed_at_;
};

}  // namespace krpc::internal
