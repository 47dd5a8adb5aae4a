#pragma once

#include <chrono>
#include <cstdint>

namespace krpc_bench {

// Starts to relay each connection to a free loopback port, which it gives, on to `server_port`. Bytes arrive
// `one_way` late in each direction. Its threads end with the process.
uint16_t StartDelayProxy(uint16_t server_port, std::chrono::microseconds one_way);

}  // namespace krpc_bench
