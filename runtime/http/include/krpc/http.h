// gRPC and plain HTTP, to the same handlers and from the same proxies. Link krpc::http, and see docs/rpc/grpc.md.
#pragma once

#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/metadata.h>
#include <krpc/status.h>

#include <span>
#include <string_view>

namespace krpc {

// The server's ports then also speak gRPC, and the unary form of the Connect protocol. Call it before Server::Start.
KRPC_EXPORT void AddHttp(Server& server);

// The client's proxies then also take "grpc://host:port" and "grpcs://host:port". Call it before their first calls.
KRPC_EXPORT void AddHttp(Client& client);

// Sends metadata ahead of the answer, as gRPC's initial metadata or HTTP's headers, where SetResponseMetadata gives
// trailers. Call it once at most, and before a stream's first message. On KRPC's own wire, it is SetResponseMetadata.
KRPC_EXPORT Status SendResponseHeaders(RpcContext* context, std::span<const MetadataEntry> headers);

enum class GrpcCode {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// The extension number under which an error has a google.rpc.Status. Use it with RespondApplicationError to send gRPC's
// own details, and with RemoteError::GetDetails to read those of a gRPC server.
inline constexpr int kGrpcStatusExtension = 1031;

// Answers a call with exactly this code, as one of RpcContext's Respond methods would.
// On KRPC's own wire, the error's cause() is the nearest kind of Status.
KRPC_EXPORT void RespondGrpcError(RpcContext* context, GrpcCode code, std::string_view message);

// The code that a gRPC server failed a call with. For a call's other failures, the code that gRPC's client would give.
KRPC_EXPORT GrpcCode GrpcCodeOf(const Status& status);

}  // namespace krpc
