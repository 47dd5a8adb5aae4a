#pragma once

#include <krpc/result.h>

#include <cstddef>
#include <cstdint>

#include "schedule/layout.h"

namespace krpc::exec {

// How a query's memory on one host is divided.
struct MemoryShares {
  // Fails if `limit` is too little for the host's instances to start.
  static Result<MemoryShares> Divide(uint64_t limit, const Layout& layout, size_t host);

  // The failure of a query that does not fit.
  Status Exceeded() const;

  uint64_t limit = 0;
  uint64_t database = 0;
  // For each sender and each receiver.
  size_t stream_buffer = 0;
  // If not, this host's builders leave theirs always true, which takes no memory.
  bool has_room_for_filters = true;
};

}  // namespace krpc::exec
