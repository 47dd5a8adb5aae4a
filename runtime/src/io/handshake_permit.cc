#include "io/handshake_permit.h"

#include <utility>

#include "base/machine.h"
#include "base/user_code.h"

namespace krpc::internal {
namespace {

// At 5 ms of processor time each, these many take a tenth of a server's default handshake_timeout.
constexpr size_t kPermitsPerCore = 64;
constexpr Duration kLongestSilence = std::chrono::milliseconds(500);

}  // namespace

HandshakeLimit::HandshakeLimit() : HandshakeLimit(kPermitsPerCore * CoreCount()) {}

void HandshakeLimit::Release(const std::shared_ptr<HandshakeLimit>& limit) {
  HandshakeLimit& self = *limit;
  const MutexLock lock(self.mutex_);
  ++self.free_;
  for (; self.free_ > 0 && !self.waiters_.empty(); self.waiters_.pop_front()) {
    const Waiter& next = self.waiters_.front();
    const bool passed_on = !next.on_granted.expired() && next.loop->Post([limit, weak = next.on_granted] {
      const auto on_granted = weak.lock();
      on_granted != nullptr ? (*on_granted)() : Release(limit);
    });
    if (passed_on) --self.free_;
  }
}

bool HandshakePermit::Acquire(std::function<void()> on_granted) {
  HandshakeLimit& limit = *limit_;
  MutexLock lock(limit.mutex_);
  if (limit.free_ == 0) {
    waiting_ = std::make_shared<const std::function<void()>>([this, on_granted = std::move(on_granted)] {
      held_ = true;
      AwaitPeer();
      on_granted();
    });
    limit.waiters_.push_back({loop_, waiting_});
    return false;
  }
  --limit.free_;
  lock.Unlock();
  held_ = true;
  AwaitPeer();
  return true;
}

void HandshakePermit::AwaitPeer() {
  if (held_) silence_timer_.Set(kLongestSilence, [this] { Release(); });
}

void HandshakePermit::Release() {
  if (std::exchange(held_, false)) RunLoggingExceptions("the runtime", [this] { HandshakeLimit::Release(limit_); });
}

}  // namespace krpc::internal
