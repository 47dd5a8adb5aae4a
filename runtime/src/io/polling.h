// Ways to wait without sleeping, each of which stops where it does not pay. All go by real time, whatever the clock.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/machine.h"
#include "base/mutex.h"
#include "base/time.h"

namespace krpc::internal {

// Looks for something until `end`, giving way to other threads in between. True if `found` gave true.
bool PollUntil(TimePoint end, const auto& found) {
  while (!found()) {
    std::this_thread::yield();
    if (RealNow() >= end) return false;
  }
  return true;
}

// For several threads that keep the cores busy, where to take turns costs less than to wake each. Where the wait is
// long or other programs want the cores, it stops for long enough to waste at most a fortieth of the time. Any thread
// may call it.
class YieldingPoll {
 public:
  // True if `found` gave true. Each of the `threads` that wait needs the core once before an answer can come.
  bool Try(size_t threads, const auto& found) {
    const TimePoint start = RealNow();
    if (start < paused_until_.load(std::memory_order_relaxed)) return false;
    if (PollUntil(start + std::max<Duration>(kLongest, threads * kPerThread), found)) return true;
    NoteWaste(start, RealNow());
    return false;
  }

 private:
  static constexpr std::chrono::microseconds kLongest{400};
  static constexpr std::chrono::microseconds kPerThread{30};
  // A quick server has slow moments too.
  static constexpr std::chrono::milliseconds kPauseForgiven{800};

  void NoteWaste(TimePoint from, TimePoint to) {
    const MutexLock lock(mutex_);
    if (to <= counted_until_) return;  // Threads that miss together waste the same time.
    repaid_at_ = std::max(repaid_at_, to) + 40 * (to - std::max(from, counted_until_));
    counted_until_ = to;
    paused_until_.store(repaid_at_ - kPauseForgiven, std::memory_order_relaxed);
  }

  std::atomic<TimePoint> paused_until_;
  Mutex mutex_;
  TimePoint counted_until_ KRPC_GUARDED_BY(mutex_);
  TimePoint repaid_at_ KRPC_GUARDED_BY(mutex_);
};

// Whether a thread should spin before it sleeps. A spin never yields, as that could lose the core for far longer. While
// spins are in vain, because the peer is far or slow, or other threads want the cores, one is tried ever more rarely.
// One thread at a time may call it.
class SpinCredit {
 public:
  explicit SpinCredit(bool (*are_cores_crowded)() = AreCoresCrowded) : are_cores_crowded_(are_cores_crowded) {}

  bool AllowsSpin() {
    if (credit_ == 0 && ++skipped_ < waits_between_tries_) return false;
    // A spin that finds work is still a loss if it has kept another thread from the core.
    const bool looks = ++spins_ % kSpinsPerLook == 0 || (credit_ < kMostCredit && credit_ % 8 == 0);
    if (!looks || !are_cores_crowded_()) return true;
    Pause();
    return false;
  }

  void NoteHit() {
    credit_ = std::min(credit_ + 1, kMostCredit);
    if (credit_ == kMostCredit) waits_between_tries_ = kFewestBetweenTries;
  }

  void NoteMiss() {
    credit_ -= kCostOfMiss;
    if (credit_ <= 0) Pause();
  }

  // Spins for at most `longest`, if that is allowed. True if `found` gave true.
  bool Spin(Duration longest, const auto& found) {
    if (!AllowsSpin()) return false;
    const TimePoint end = RealNow() + longest;
    while (!found()) {
      if (RealNow() < end) continue;
      NoteMiss();
      return false;
    }
    NoteHit();
    return true;
  }

 private:
  void Pause() {
    credit_ = 0;
    skipped_ = 0;
    waits_between_tries_ = std::min(2 * waits_between_tries_, kMostBetweenTries);
  }

  static constexpr unsigned kSpinsPerLook = 128;
  static constexpr int kCostOfMiss = 3;
  static constexpr int kMostCredit = 24;
  static constexpr unsigned kFewestBetweenTries = 16;
  static constexpr unsigned kMostBetweenTries = 512;

  bool (*const are_cores_crowded_)();
  int credit_ = 0;
  unsigned skipped_ = 0;
  unsigned spins_ = 0;
  unsigned waits_between_tries_ = kFewestBetweenTries;
};

}  // namespace krpc::internal
