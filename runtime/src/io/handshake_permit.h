// Limits the handshakes in progress. Thousands that advance together would all be too slow for their time limits.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "base/mutex.h"
#include "io/watchers.h"

namespace krpc::internal {

// The permits of one client or server, given in the order in which they were asked for.
class HandshakeLimit {
 public:
  HandshakeLimit();
  explicit HandshakeLimit(size_t permits) : free_(permits) {}

 private:
  friend class HandshakePermit;

  struct Waiter {
    std::shared_ptr<EventLoop> loop;
    std::weak_ptr<const std::function<void()>> on_granted;
  };

  static void Release(const std::shared_ptr<HandshakeLimit>& limit);

  Mutex mutex_;
  size_t free_ KRPC_GUARDED_BY(mutex_);
  std::deque<Waiter> waiters_ KRPC_GUARDED_BY(mutex_);
};

// One handshake's share. It lapses while the peer is silent, so dead and idle peers keep nobody out. Use it on its
// loop.
class HandshakePermit {
 public:
  HandshakePermit(std::shared_ptr<HandshakeLimit> limit, std::shared_ptr<EventLoop> loop)
      : limit_(std::move(limit)), loop_(std::move(loop)), silence_timer_(*loop_) {}
  ~HandshakePermit() { Release(); }

  // True if it is granted now. Otherwise `on_granted` is called when it is, and may destroy this.
  bool Acquire(std::function<void()> on_granted);

  // It is the peer's move, or else ours, which may take longer.
  void AwaitPeer();
  void AwaitOurselves() { silence_timer_.Cancel(); }

 private:
  void Release();

  const std::shared_ptr<HandshakeLimit> limit_;
  const std::shared_ptr<EventLoop> loop_;
  std::shared_ptr<const std::function<void()>> waiting_;
  bool held_ = false;
  PacingTimer silence_timer_;
};

}  // namespace krpc::internal
