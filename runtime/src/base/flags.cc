#include "base/flags.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace krpc::internal {

void Flags::Wake(uint32_t before) {
  if ((before & kSleeping) != 0) syscall(SYS_futex, &bits_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

uint32_t Flags::WaitForAny(uint32_t bits) {
  if (const uint32_t seen = Get(); (seen & bits) != 0) return seen;
  while (true) {
    const uint32_t seen = Set(kSleeping) | kSleeping;
    if ((seen & bits) != 0) break;
    syscall(SYS_futex, &bits_, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
  }
  return bits_.fetch_and(~kSleeping, std::memory_order_acq_rel);
}

}  // namespace krpc::internal
