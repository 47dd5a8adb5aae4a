#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "call/buffer.h"

namespace krpc::internal {

// The lanes of one client's plane, which take turns as one and share one part of the memory budget. Any thread may call
// it.
class CallerLanes {
 public:
  explicit CallerLanes(uint64_t id) : id_(id) {}

  uint64_t id() const { return id_; }

  // False if it has more lanes than any client opens.
  bool Join(const std::shared_ptr<BufferPool>& lane) {
    const MutexLock lock(mutex_);
    std::erase_if(lanes_, [](const std::weak_ptr<BufferPool>& each) { return each.expired(); });
    if (lanes_.size() == kMostLanes) return false;
    lanes_.emplace_back(lane);
    return true;
  }

  size_t bytes_in_use() const {
    size_t bytes = 0;
    const MutexLock lock(mutex_);
    for (const std::weak_ptr<BufferPool>& lane : lanes_) {
      if (const std::shared_ptr<BufferPool> pool = lane.lock()) bytes += pool->bytes_in_use();
    }
    return bytes;
  }

 private:
  static constexpr size_t kMostLanes = 64;

  const uint64_t id_;
  mutable Mutex mutex_;
  std::vector<std::weak_ptr<BufferPool>> lanes_ KRPC_GUARDED_BY(mutex_);
};

struct Caller {
  uint64_t id;                           // No other of this server has had it.
  std::shared_ptr<CallerLanes> lanes{};  // Null for a connection that is a caller by itself.
};

}  // namespace krpc::internal
