#pragma once

#include <krpc/address.h>

#include <cstdint>
#include <string>

namespace krpc_bench {

// One of many loopback addresses, of which the first is 127.0.0.1. A server can have the same port on all.
inline krpc::Address NthLoopback(int index, uint16_t port) {
  return {"127.0." + std::to_string(index / 250) + "." + std::to_string(index % 250 + 1), port};
}

}  // namespace krpc_bench
