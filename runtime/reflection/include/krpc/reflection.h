#pragma once

#include <krpc/fwd.h>

#include <functional>

namespace krpc {

struct ReflectionOptions {
  // Whether a caller may read the schema. Unset, every caller may whom the server's security and interceptors let in.
  // It runs on the service's own workers, on several at once, and may block.
  std::function<bool(const RpcContext&)> authorize{};
};

// Lets tools such as `krpc` read the schemas of all the server's services, whenever those are added. Call it before
// Server::Start.
void AddReflectionService(Server& server, ReflectionOptions options = {});

}  // namespace krpc
