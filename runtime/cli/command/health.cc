#include <krpc/health/health.proxy.h>

#include <iostream>

#include "commands.h"

namespace krpc::cli {
namespace {

Result<health::CheckResponse> AskHealth(Client& client, const Target& target, const std::string& service) {
  health::CheckRequest request;
  request.set_service(service);
  Result<health::CheckResponse> reply =
      health::HealthServiceProxy(client, target.address, target.proxy).Check(request, target.call_options());
#ifdef KRPC_HAS_HTTP
  if (target.is_grpc() && IsNotServed(reply.status())) {
    const Result<bool> serving =
        http::AskGrpcHealth({client, target.address, target.proxy, target.call_options()}, service);
    if (!serving.ok()) return serving.status();
    reply = health::CheckResponse();
    reply->set_serving(*serving);
    reply->set_reason("gRPC's health check gives no reason");
  }
#endif
  return reply;
}

}  // namespace

Status CheckHealth(Client& client, const Target& target, const std::string& service) {
  const Result<health::CheckResponse> reply = AskHealth(client, target, service);
  if (IsNotServed(reply.status())) return Status::NotSupported(target.address + " does not serve health checks");
  const RemoteError* error = reply.status().remote_error();
  const RpcErrorCode code = error != nullptr ? error->code() : RpcErrorCode::kNone;
  if (!reply.ok() && code != RpcErrorCode::kUnavailable && code != RpcErrorCode::kServerShuttingDown) {
    return reply.status();
  }
  const bool serving = reply.ok() && reply->serving();
  std::cout << (serving ? "SERVING\n" : "NOT_SERVING\n");
  if (serving) return Status::OK();
  return reply.ok() ? Status::ServiceUnavailable(std::string(reply->reason())) : reply.status();
}

}  // namespace krpc::cli
