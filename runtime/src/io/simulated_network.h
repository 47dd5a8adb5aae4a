#pragma once

#include <string_view>

namespace krpc::internal {

// How the abstract Unix sockets of krpc::testing::Network are named. They stand for TCP between machines, so the kernel
// does not name their callers, who are all this one process.
inline constexpr std::string_view kSimulatedNetworkPrefix = "krpc-network-";

}  // namespace krpc::internal
