#pragma once

#include <krpc/stats.h>

#include <cstddef>

namespace krpc::internal {

class ServerCore;

// For Server::GetStats.
ServerStats TakeSnapshot(ServerCore& server, size_t max_listed);

}  // namespace krpc::internal
