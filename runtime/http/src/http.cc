#include <krpc/http.h>

#include "client/client_core.h"
#include "client_connection.h"
#include "grpc_status.h"
#include "server/server_core.h"
#include "server_connection.h"

namespace krpc {

void AddHttp(Server& server) { internal::ServerCore::Of(server).PutInFront(&http::ServerConnection::Accept); }

void AddHttp(Client& client) { internal::ClientCore::Of(client).set_grpc_dialer(&http::ClientConnection::Dial); }

void RespondGrpcError(RpcContext* context, GrpcCode code, std::string_view message) {
  const http::GrpcStatus status = http::MakeGrpcStatus(code, message);
  context->RespondApplicationError(kGrpcStatusExtension, http::CauseOf(status).ToString(), status);
}

GrpcCode GrpcCodeOf(const Status& status) {
  const RemoteError* const error = status.remote_error();
  return error != nullptr ? static_cast<GrpcCode>(http::ToGrpc(*error).code()) : http::ToGrpc(status.code());
}

}  // namespace krpc
