// Sleeping and waking, such that one system call can wake many threads. To wake them one by one lets each push the
// waker off its core. Unlike with std::atomic::wait, a sleeper never spins or yields, which on a busy machine takes
// time from the very thread that it is waiting for.
#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace krpc::internal {

// The futexes that threads sleep on. Each thread has one bit of one of them, and to share it costs only a needless
// wake-up.
class WaitQueue {
 private:
  friend class WaitFlags;

  std::array<std::atomic<uint32_t>, 64> futexes_{};
};

// Wakes the sleepers that were added to it, at the latest when it is destroyed. Their WaitQueue must last until then.
class KRPC_EXPORT WakeBatch {
 public:
  WakeBatch() = default;
  WakeBatch(const WakeBatch&) = delete;
  WakeBatch& operator=(const WakeBatch&) = delete;
  ~WakeBatch() { Wake(); }

  void Wake() {
    if (count_ > 0) WakeAll();
  }

 private:
  friend class WaitFlags;

  struct Sleepers {
    std::atomic<uint32_t>* futex;
    uint32_t bits;
  };

  void Add(std::atomic<uint32_t>& futex, uint32_t bit);
  void WakeAll();

  size_t count_ = 0;
  std::array<Sleepers, 16> sleepers_;
};

// Bits that any thread may set and one thread may wait for.
class WaitFlags {
 public:
  explicit WaitFlags(WaitQueue& queue) : queue_(queue) {}

  uint32_t Get() const { return bits_.load(std::memory_order_acquire); }

  // Each sets `bits` and gives those set before. The first is for bits that nobody waits for.
  uint32_t Set(uint32_t bits) { return bits_.fetch_or(bits); }
  uint32_t Set(uint32_t bits, WakeBatch& wake);

  uint32_t Clear(uint32_t bits) { return bits_.fetch_and(~bits); }

  // Blocks until one of `bits` is set, giving true, or `longest` has passed in real time.
  bool WaitForAny(uint32_t bits, Duration longest);

 private:
  static constexpr uint32_t kSleeping = 1U << 31;

  WaitQueue& queue_;
  std::atomic<uint32_t> bits_ = 0;
  std::atomic<uint32_t> sleeper_ = 0;  // Its ThreadIndex.
};

}  // namespace krpc::internal
