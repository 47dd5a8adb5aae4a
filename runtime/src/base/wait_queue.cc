#include "base/wait_queue.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <span>
#include <utility>

#include "base/thread.h"
#include "base/time.h"

namespace krpc::internal {
namespace {

constexpr uint32_t kBitsPerFutex = 32;

uint32_t BitOf(uint32_t thread) { return 1U << thread % kBitsPerFutex; }

}  // namespace

void WakeBatch::Add(std::atomic<uint32_t>& futex, uint32_t bit) {
  for (Sleepers& sleepers : std::span(sleepers_.data(), count_)) {
    if (sleepers.futex != &futex) continue;
    sleepers.bits |= bit;
    return;
  }
  if (count_ == sleepers_.size()) Wake();
  sleepers_[count_++] = {&futex, bit};
}

void WakeBatch::WakeAll() {
  for (const Sleepers& sleepers : std::span(sleepers_.data(), std::exchange(count_, 0))) {
    ++*sleepers.futex;
    syscall(SYS_futex, sleepers.futex, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, sleepers.bits);
  }
}

uint32_t WaitFlags::Set(uint32_t bits, WakeBatch& wake) {
  const uint32_t before = Set(bits);
  if ((before & kSleeping) != 0) {
    const uint32_t thread = sleeper_.load(std::memory_order_relaxed);
    wake.Add(queue_.futexes_[thread / kBitsPerFutex % queue_.futexes_.size()], BitOf(thread));
  }
  return before;
}

bool WaitFlags::WaitForAny(uint32_t bits, Duration longest) {
  if ((Get() & bits) != 0) return true;
  const uint32_t thread = ThreadIndex();
  sleeper_.store(thread, std::memory_order_relaxed);
  std::atomic<uint32_t>& futex = queue_.futexes_[thread / kBitsPerFutex % queue_.futexes_.size()];
  const timespec end = ToTimespec(After(RealNow(), longest).time_since_epoch());
  while (true) {
    // Read first, so that a wake-up which follows the check keeps this thread from sleeping.
    const uint32_t wakes = futex;
    if ((Set(kSleeping) & bits) != 0) break;
    const long outcome = syscall(SYS_futex, &futex, FUTEX_WAIT_BITSET_PRIVATE, wakes,
                                 longest == kNoTimeout ? nullptr : &end, nullptr, BitOf(thread));
    if (outcome != 0 && errno == ETIMEDOUT) break;
  }
  return (Clear(kSleeping) & bits) != 0;
}

}  // namespace krpc::internal
