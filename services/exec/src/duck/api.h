// DuckDB's C interface, with owners for its handles and statuses for its errors.
#pragma once

#include <krpc/status.h>

#include <string_view>
#include <utility>

#include "duckdb.h"

namespace krpc::exec::duck {

template <typename Handle, void (*kDestroy)(Handle*)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Handle handle) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Owned() { kDestroy(&handle_); }

  Handle get() const { return handle_; }
  Handle* address() { return &handle_; }

 private:
  Handle handle_{};
};

using Chunk = Owned<duckdb_data_chunk, duckdb_destroy_data_chunk>;
using LogicalType = Owned<duckdb_logical_type, duckdb_destroy_logical_type>;

inline constexpr std::string_view kOutOfMemoryPrefix = "Out of Memory Error: ";

// From a message of DuckDB's, which may be null.
Status ToStatus(const char* error);

// Fails unless the library that was loaded is of the header's release.
Status CheckLibraryVersion();

}  // namespace krpc::exec::duck
