// Who may call the services by which the processes of one system work together. See docs/rpc/security.md.
#pragma once

#include <krpc/fwd.h>
#include <krpc/rpc_context.h>

#include <functional>

namespace krpc {

// Gives true to let a call pass; otherwise its caller gets kUnauthorized. It runs before each handler, on many threads
// at once, and must not block.
using Authorizer = std::function<bool(const RpcContext& call)>;

// Admits the callers that have the same identity as `server`: see Server::OwnUser. The services use it if they are
// given no other. It keeps the names that the server has now, and may outlive it.
Authorizer OwnIdentity(const Server& server);

}  // namespace krpc
