#pragma once

#include <atomic>
#include <cstdint>

namespace krpc::internal {

// Bits that any thread may set and one thread may wait for. Unlike std::atomic::wait it never spins or yields, which
// on a busy machine takes time from the very thread that is being waited for.
class Flags {
 public:
  uint32_t Get() const { return bits_.load(std::memory_order_acquire); }

  // Sets `bits` and returns those set before. Pass that to Wake, after releasing any lock.
  [[nodiscard]] uint32_t Set(uint32_t bits) { return bits_.fetch_or(bits, std::memory_order_acq_rel); }
  void Wake(uint32_t before);

  // Blocks until one of `bits` is set, and returns all that are.
  uint32_t WaitForAny(uint32_t bits);

 private:
  static constexpr uint32_t kSleeping = 1U << 31;

  std::atomic<uint32_t> bits_ = 0;
};

}  // namespace krpc::internal
