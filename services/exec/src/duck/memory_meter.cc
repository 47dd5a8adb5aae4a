#include "duck/memory_meter.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace {

thread_local constinit const krpc::exec::duck::Metered* metered = nullptr;

// Whether `bytes` more may be allocated. A small request passes, as a destructor that makes one could not throw.
bool HasRoom(size_t bytes) {
  constexpr size_t kSmallBytes = size_t{64} << 10;
  if (metered == nullptr || metered->meter == nullptr) return true;
  if (std::cmp_less_equal(bytes, metered->meter->limit - std::max<int64_t>(metered->meter->used, 0))) return true;
  metered->meter->exceeded = true;
  duckdb_interrupt(metered->connection);
  return bytes <= kSmallBytes;
}

// `sign` is 1 for memory that has been allocated, and -1 for memory that is about to be freed.
void* Count(void* memory, size_t (*size_of)(void*), int64_t sign) {
  if (memory != nullptr && metered != nullptr && metered->meter != nullptr) {
    metered->meter->used += sign * static_cast<int64_t>(size_of(memory));
  }
  return memory;
}

}  // namespace

namespace krpc::exec::duck {

Metered::Metered(MemoryMeter* meter, duckdb_connection connection)
    : meter(meter), connection(connection), outer(std::exchange(metered, this)) {}

Metered::~Metered() { metered = outer; }

}  // namespace krpc::exec::duck

// DuckDB takes its vectors and buffers from its own jemalloc, by three names that a program's definitions replace.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void* duckdb_je_mallocx(size_t size, int flags);
void* duckdb_je_rallocx(void* memory, size_t size, int flags);
void duckdb_je_dallocx(void* memory, int flags);
size_t duckdb_je_malloc_usable_size(void* memory);

void* duckdb_je_malloc(size_t size) {
  return HasRoom(size) ? Count(duckdb_je_mallocx(std::max<size_t>(size, 1), 0), duckdb_je_malloc_usable_size, 1)
                       : nullptr;
}

// DuckDB passes no null and no 0.
void* duckdb_je_realloc(void* memory, size_t size) {
  Count(memory, duckdb_je_malloc_usable_size, -1);
  void* const moved = HasRoom(size) ? duckdb_je_rallocx(memory, size, 0) : nullptr;
  Count(moved != nullptr ? moved : memory, duckdb_je_malloc_usable_size, 1);
  return moved;
}

void duckdb_je_free(void* memory) {
  if (memory != nullptr) duckdb_je_dallocx(Count(memory, duckdb_je_malloc_usable_size, -1), 0);
}
}
// NOLINTEND(readability-identifier-naming)

// Its containers use these, and so do the forms for arrays.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return HasRoom(size) ? Count(std::malloc(size), malloc_usable_size, 1) : nullptr;
}

void* operator new(size_t size) {
  void* const memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

// Not inlined, or GCC takes the call of free for a mismatch with new.
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(Count(memory, malloc_usable_size, -1)); }

void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }
