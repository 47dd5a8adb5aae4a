#pragma once

#include <krpc/fwd.h>
#include <krpc/status.h>

#include <functional>
#include <string>

namespace krpc {

struct HealthOptions {
  // Gives OK if `service` wants calls, or else the reason why not. `service` is the full name of one of the server's,
  // or empty for the server as a whole. Unset, all are healthy. It runs as a handler does: on several threads at once,
  // and it may block.
  std::function<Status(const std::string& service)> check{};
};

// Answers `krpc health` and krpc/health/health.proto, from a queue of its own. Call it before Server::Start.
void AddHealthService(Server& server, HealthOptions options = {});

}  // namespace krpc
