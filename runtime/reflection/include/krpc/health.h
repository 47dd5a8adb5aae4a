#pragma once

#include <krpc/fwd.h>
#include <krpc/status.h>

#include <functional>
#include <string>

namespace krpc {

struct HealthOptions {
  // OK if `service` wants calls, or why it does not. That is one of the server's, or empty for the server as a whole.
  // Without it, all are healthy. It runs on several threads at once, and may block.
  std::function<Status(const std::string& service)> check{};
};

// Answers `krpc health` and krpc/health/health.proto, from a queue of its own. Call it before Server::Start.
void AddHealthService(Server& server, HealthOptions options = {});

}  // namespace krpc
