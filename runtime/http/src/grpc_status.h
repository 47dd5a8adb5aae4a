// KRPC's errors as gRPC's, and back. docs/rpc/grpc.md has the table.
#pragma once

#include <krpc/http.h>
#include <krpc/http/messages.pb.h>

#include <optional>
#include <string_view>

#include "call/error.h"

namespace krpc::http {

// A trailer with the RpcErrorCode, by which our client knows whether the handler ran. It is not among the details,
// which other servers pass on as their own.
inline constexpr std::string_view kCodeField = "krpc-code";

GrpcStatus MakeGrpcStatus(GrpcCode code, std::string_view message);

GrpcStatus ToGrpc(const RemoteError& error);
GrpcCode ToGrpc(StatusCode code);

// The nearest kind of Status, with the message.
Status CauseOf(const GrpcStatus& status);

// An error for which ToGrpc gives `status`.
internal::Error ErrorWith(RpcErrorCode code, const GrpcStatus& status);

// What a call that was answered with `status` fails with. `code` is from kCodeField.
Status FromGrpc(const GrpcStatus& status, std::optional<RpcErrorCode> code);

struct ConnectCode {
  std::string_view name;
  int http_status;
};
ConnectCode ToConnect(int grpc_code);

}  // namespace krpc::http
