#pragma once

#include <cstddef>

namespace krpc::test {

// The bytes that one thread has taken from operator new and not given back, now and at most.
struct Allocations {
  ptrdiff_t live = 0;
  ptrdiff_t peak = 0;
};

Allocations AllocationsOfThisThread();

}  // namespace krpc::test
