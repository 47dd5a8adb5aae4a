#pragma once

#include <krpc/clock.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "loop/watchers.h"

namespace krpc::internal {

// Ends a connection whose credentials have expired, at a moment when that fails no call, so that its client opens
// another with fresh ones. Use it on the connection's loop only.
class CredentialExpiry {
 public:
  // How long after the expiry calls are still taken, since they may have set out before it.
  static constexpr Duration kGrace = std::chrono::seconds(10);

  // `close` is called once, and may destroy this.
  CredentialExpiry(EventLoop& loop, std::function<bool()> is_idle, std::function<void()> close)
      : loop_(loop), is_idle_(std::move(is_idle)), close_(std::move(close)), timer_(loop) {}

  // A client that `was_told` the lifetime moves to a new connection by itself.
  void Start(Duration lifetime, bool was_told);
  void Stop() { timer_.Cancel(); }

  // Whether a call that arrives now may run.
  bool Admits(TimePoint now) {
    last_call_at_ = now;
    if (now < refuses_from_) return true;
    first_refusal_at_ = std::min(first_refusal_at_, now);
    return false;
  }

 private:
  void LookAt(TimePoint when);
  void Look();

  EventLoop& loop_;
  const std::function<bool()> is_idle_;
  const std::function<void()> close_;
  LoopTimer timer_;
  TimePoint refuses_from_ = kNoDeadline;
  TimePoint last_call_at_ = TimePoint::min();
  TimePoint first_refusal_at_ = kNoDeadline;
};

}  // namespace krpc::internal
