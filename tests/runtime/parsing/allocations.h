#pragma once

#include <cstddef>
#include <cstdint>

namespace krpc::test {

// The bytes that one thread has taken from operator new and not given back, now and at most.
struct Allocations {
  ptrdiff_t live = 0;
  ptrdiff_t peak = 0;
  bool never_fail = false;
};

Allocations AllocationsOfThisThread();

// Makes the `nth` use of operator new from now, by the other threads together, throw.
void FailAllocation(int64_t nth);
// True if it has thrown.
bool StopFailingAllocations();

}  // namespace krpc::test
