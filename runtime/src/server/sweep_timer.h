#pragma once

#include <krpc/io_threads.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "base/scope_guard.h"
#include "base/time.h"
#include "io/timer.h"

namespace krpc::internal {

// Runs a sweep on a loop soon after it is asked for, and at most about once in a period. So the many things that a
// sweep looks at need no timers of their own, and nothing runs while none of them is due.
class SweepTimer {
 public:
  // `sweep` gives the time at which it is next needed, or kNoDeadline.
  SweepTimer(std::shared_ptr<EventLoop> loop, Duration period, std::function<TimePoint()> sweep)
      : loop_(std::move(loop)), period_(period), sweep_(std::move(sweep)) {}
  SweepTimer(const SweepTimer&) = delete;
  SweepTimer& operator=(const SweepTimer&) = delete;
  ~SweepTimer() { timer_.Cancel(); }

  // Any thread may call this. A sweep begins within a period, unless `owner`, which owns this, has gone by then.
  void Request(const auto& owner) {
    if (requested_ || requested_.exchange(true)) return;
    const OnException undo([this] { requested_ = false; });
    loop_->Post([this, weak = Owner(owner.weak_from_this()), due = After(loop_->Now(), period_)] {
      if (const auto alive = weak.lock()) SetFor(due, weak);
    });
  }

 private:
  using Owner = std::weak_ptr<const void>;

  void SetFor(TimePoint when, const Owner& owner) {
    if (when >= set_for_) return;
    set_for_ = when;
    timer_.Cancel();
    timer_ = TimerState::Start(loop_, when, [this, owner] {
      const auto alive = owner.lock();
      if (alive == nullptr) return;
      set_for_ = kNoDeadline;
      requested_ = false;
      SetFor(std::max(sweep_(), After(loop_->Now(), period_)), owner);
    });
  }

  const std::shared_ptr<EventLoop> loop_;
  const Duration period_;
  const std::function<TimePoint()> sweep_;
  std::atomic<bool> requested_ = false;

  // On the loop.
  Timer timer_;
  TimePoint set_for_ = kNoDeadline;
};

}  // namespace krpc::internal
