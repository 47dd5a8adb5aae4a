#include "parsing/allocations.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

thread_local constinit krpc::test::Allocations allocations;
std::atomic<int64_t> until_failure = 0;

}  // namespace

void krpc::test::FailAllocation(int64_t nth) {
  allocations.never_fail = true;
  until_failure = nth;
}

bool krpc::test::StopFailingAllocations() { return until_failure.exchange(0) <= 0; }

krpc::test::Allocations krpc::test::AllocationsOfThisThread() { return allocations; }

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  void* const memory = std::malloc(size);
  allocations.live += static_cast<ptrdiff_t>(malloc_usable_size(memory));
  allocations.peak = std::max(allocations.peak, allocations.live);
  return memory;
}

void* operator new(size_t size) {
  if (until_failure > 0 && !allocations.never_fail) {
    if (--until_failure == 0) throw std::bad_alloc();
  }
  void* const memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

// Not inlined, or GCC takes the call of free for a mismatch with new.
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  allocations.live -= static_cast<ptrdiff_t>(malloc_usable_size(memory));
  std::free(memory);
}

void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }
