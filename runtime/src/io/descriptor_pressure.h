#pragma once

#include <krpc/result.h>

#include <algorithm>
#include <cstddef>

#include "base/mutex.h"
#include "base/time.h"
#include "io/socket.h"

namespace krpc::internal {

// Tells a client or server when to close idle connections because the process is running out of descriptors.
// Any thread may call it.
class DescriptorPressure {
 public:
  // `fresh` is a socket that has just been made, beside `open` others.
  bool CallsForClosing(const Result<Socket>& fresh, size_t open) {
    const bool is_short = fresh.ok() ? fresh->IsAmongTheLast() : !Socket::CanBeCreated();
    const MutexLock lock(mutex_);
    // Each close frees a low number, which hides the shortage from the next socket. So the count is remembered.
    if (is_short) {
      most_open_ = std::min(RealNow() < holds_until_ ? most_open_ : open, open - open / 16);
      holds_until_ = RealNow() + kMemory;
    }
    return open >= most_open_ && RealNow() < holds_until_;
  }

 private:
  static constexpr Duration kMemory = std::chrono::seconds(10);

  Mutex mutex_;
  size_t most_open_ KRPC_GUARDED_BY(mutex_) = 0;
  TimePoint holds_until_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
