#include <krpc/http.h>

#include "client/client_core.h"
#include "client_connection.h"
#include "grpc_status.h"
#include "server/inbound_call.h"
#include "server/server_core.h"
#include "server_connection.h"

namespace krpc {

void AddHttp(Server& server) { internal::ServerCore::Of(server).PutInFront(&http::ServerConnection::Accept); }

void AddHttp(Client& client) { internal::ClientCore::Of(client).set_grpc_dialer(&http::ClientConnection::Dial); }

Status SendResponseHeaders(RpcContext* context, std::span<const MetadataEntry> headers) {
  struct Sent {};
  const auto& call = *static_cast<internal::InboundCall*>(context);
  if (context->state<Sent>() != nullptr || call.answered() ||
      (call.stream() != nullptr && call.stream()->messages_written() > 0)) {
    return Status::IllegalState("headers can be sent only once, and before any message or answer");
  }
  KRPC_RETURN_IF_ERROR(internal::CheckMetadata(headers));
  if (auto* const connection = dynamic_cast<http::ServerConnection*>(&call.session())) {
    KRPC_RETURN_IF_ERROR(connection->SendHeaders(call.call_id(), headers));
  } else {
    for (const auto& [key, value] : headers) KRPC_RETURN_IF_ERROR(context->SetResponseMetadata(key, value));
  }
  context->SetState(Sent());
  return {};
}

void RespondGrpcError(RpcContext* context, GrpcCode code, std::string_view message) {
  const http::GrpcStatus status = http::MakeGrpcStatus(code, message);
  context->RespondApplicationError(kGrpcStatusExtension, http::CauseOf(status).ToString(), status);
}

GrpcCode GrpcCodeOf(const Status& status) {
  if (status.IsCorruption()) return GrpcCode::kInternal;  // A malformed answer. Only a service says that data is lost.
  const RemoteError* const error = status.remote_error();
  if (error == nullptr && status.IsAborted()) return GrpcCode::kCancelled;
  return error != nullptr ? static_cast<GrpcCode>(http::ToGrpc(*error).code()) : http::ToGrpc(status.code());
}

}  // namespace krpc
