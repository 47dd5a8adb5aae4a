// DuckDB's own limit covers only its buffers, which can spill. It leaves out the values that a median keeps, the
// strings that functions make, and more. So this counts at the allocators.
#pragma once

#include <atomic>
#include <cstdint>

#include "duckdb.h"

namespace krpc::exec::duck {

// What one database has allocated.
struct MemoryMeter {
  int64_t limit = INT64_MAX;
  std::atomic<int64_t> used = 0;
  std::atomic<bool> exceeded = false;
};

// While it lives, what this thread allocates and frees counts on `meter`, or with null on none. So free memory under
// the meter that it was allocated under. At the limit, a large allocation fails, and any interrupts `connection`.
struct Metered {
  explicit Metered(MemoryMeter* meter, duckdb_connection connection = nullptr);
  Metered(const Metered&) = delete;
  Metered& operator=(const Metered&) = delete;
  ~Metered();

  MemoryMeter* const meter;
  duckdb_connection connection;
  const Metered* const outer;
};

}  // namespace krpc::exec::duck
