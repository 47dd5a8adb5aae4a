#pragma once

#include <krpc/export.h>
#include <krpc/fwd.h>

#include <string>
#include <vector>

namespace krpc::internal {

// Server::service_names for the server that a call came to. A handler may outlive the Server itself.
KRPC_EXPORT std::vector<std::string> ServedNames(const RpcContext& context);

}  // namespace krpc::internal
