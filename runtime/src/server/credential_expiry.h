#pragma once

#include <krpc/clock.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "io/blocking_pool.h"
#include "io/watchers.h"

namespace krpc::internal {

// Ends a connection whose credentials have expired, at a moment when that fails no call, so that its client opens
// another with fresh ones. Use it on the connection's loop only.
class CredentialExpiry {
 public:
  // How long after the expiry calls are still taken, since they may have set out before it.
  static constexpr Duration kGrace = std::chrono::seconds(10);

  // Gives how long the credentials have left when they are checked again. It may block.
  using Recheck = std::function<Result<Duration>()>;

  // `close` is called once, and may destroy this.
  CredentialExpiry(const std::shared_ptr<EventLoop>& loop, BlockingPool& pool, std::function<bool()> is_idle,
                   std::function<void()> close)
      : loop_(loop), pool_(pool), is_idle_(std::move(is_idle)), close_(std::move(close)), timer_(*loop) {}

  // For a client that was told the lifetime, and moves to a new connection by itself.
  void StartForToldClient(Duration lifetime);
  // For any other, to which a close may cost a call. So it stays for as long as `recheck`, if there is one, allows.
  void Start(Duration lifetime, Recheck recheck);
  void Stop();

  // Whether a call that arrives now may run.
  bool Admits(TimePoint now) {
    last_call_at_ = now;
    if (now < refuses_from_) return true;
    first_refusal_at_ = std::min(first_refusal_at_, now);
    return false;
  }

 private:
  void StartRecheck();
  void LookAt(TimePoint when);
  void Look();

  const std::shared_ptr<EventLoop> loop_;
  BlockingPool& pool_;
  const std::function<bool()> is_idle_;
  const std::function<void()> close_;
  LoopTimer timer_;
  Recheck recheck_;
  BlockingPool::Interest rechecking_;
  TimePoint refuses_from_ = kNoDeadline;
  TimePoint last_call_at_ = TimePoint::min();
  TimePoint first_refusal_at_ = kNoDeadline;
};

}  // namespace krpc::internal
