#include <krpc/health/health.proxy.h>

#include <iostream>

#include "commands.h"

namespace krpc::cli {

Status CheckHealth(const Target& target, const std::string& service) {
  Client client(target.client);
  AddOtherWires(client);
  health::CheckRequest request;
  request.set_service(service);
  const Result<health::CheckResponse> reply =
      health::HealthServiceProxy(client, target.address, target.proxy).Check(request, target.call_options());
  const RemoteError* error = reply.status().remote_error();
  const RpcErrorCode code = error != nullptr ? error->code() : RpcErrorCode::kNone;
  if (code == RpcErrorCode::kNoSuchService)
    return Status::NotSupported(target.address + " does not serve health checks");
  if (!reply.ok() && code != RpcErrorCode::kUnavailable && code != RpcErrorCode::kServerShuttingDown) {
    return reply.status();
  }
  const bool serving = reply.ok() && reply->serving();
  std::cout << (serving ? "SERVING\n" : "NOT_SERVING\n");
  if (serving) return Status::OK();
  return reply.ok() ? Status::ServiceUnavailable(std::string(reply->reason())) : reply.status();
}

}  // namespace krpc::cli
