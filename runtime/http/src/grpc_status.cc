#include "grpc_status.h"

#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "base/utf8.h"

namespace krpc::http {
namespace {

// gRPC's clients refuse trailers of over 8 KiB, and an escaped byte takes three.
constexpr size_t kLongestMessage = 2000;

// The detail that has an application error's extensions.
constexpr std::string_view kErrorType = "type.googleapis.com/kudu.rpc.ErrorStatusPB";

struct CodeRow {
  ConnectCode connect;
  StatusCode cause;
  // gRPC's libraries never give the code themselves, so the service did.
  bool is_from_service = false;
};

constexpr std::array<CodeRow, 17> kCodes{{{{"unknown", 500}, StatusCode::kRuntimeError},
                                          {{"canceled", 499}, StatusCode::kAborted},
                                          {{"unknown", 500}, StatusCode::kRuntimeError},
                                          {{"invalid_argument", 400}, StatusCode::kInvalidArgument, true},
                                          {{"deadline_exceeded", 504}, StatusCode::kTimedOut},
                                          {{"not_found", 404}, StatusCode::kNotFound, true},
                                          {{"already_exists", 409}, StatusCode::kAlreadyPresent, true},
                                          {{"permission_denied", 403}, StatusCode::kNotAuthorized},
                                          {{"resource_exhausted", 429}, StatusCode::kServiceUnavailable},
                                          {{"failed_precondition", 400}, StatusCode::kIllegalState, true},
                                          {{"aborted", 409}, StatusCode::kAborted, true},
                                          {{"out_of_range", 400}, StatusCode::kInvalidArgument, true},
                                          {{"unimplemented", 501}, StatusCode::kNotSupported},
                                          {{"internal", 500}, StatusCode::kRuntimeError},
                                          {{"unavailable", 503}, StatusCode::kServiceUnavailable},
                                          {{"data_loss", 500}, StatusCode::kCorruption, true},
                                          {{"unauthenticated", 401}, StatusCode::kNotAuthorized}}};

bool IsFailureCode(int code) { return code > 0 && code < static_cast<int>(kCodes.size()); }

const CodeRow& RowOf(int code) { return kCodes[IsFailureCode(code) ? code : 0]; }

GrpcCode CodeFor(RpcErrorCode code, StatusCode cause) {
  switch (code) {
    case RpcErrorCode::kNoSuchMethod:
    case RpcErrorCode::kNoSuchService:
      return GrpcCode::kUnimplemented;
    case RpcErrorCode::kServerTooBusy:
      return cause == StatusCode::kTimedOut ? GrpcCode::kDeadlineExceeded : GrpcCode::kResourceExhausted;
    case RpcErrorCode::kUnavailable:
    case RpcErrorCode::kServerShuttingDown:
      return GrpcCode::kUnavailable;
    case RpcErrorCode::kUnauthorized:
    case RpcErrorCode::kInvalidAuthorizationToken:
      return GrpcCode::kPermissionDenied;
    case RpcErrorCode::kInvalidAuthenticationToken:
    case RpcErrorCode::kInvalidJwt:
      return GrpcCode::kUnauthenticated;
    default:
      return ToGrpc(cause);
  }
}

// A string of protobuf's must be UTF-8.
std::string AsMessage(std::string_view text) {
  return internal::Abridged(internal::IsUtf8(text) ? text : internal::ReadableText(text), kLongestMessage);
}

internal::Error ErrorWithExtensions(RpcErrorCode code, const GrpcStatus& status, std::string extensions) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(kGrpcStatusExtension, status.SerializeAsString());
  std::string field;
  std::ignore = fields.SerializeToString(&field);
  return std::make_shared<const RemoteError>(
      internal::RemoteErrorParts::Join(code, CauseOf(status).ToString(), {}, field + std::move(extensions)));
}

}  // namespace

GrpcStatus MakeGrpcStatus(GrpcCode code, std::string_view message) {
  GrpcStatus status;
  status.set_code(static_cast<int>(code));
  status.set_message(AsMessage(message));
  return status;
}

GrpcCode ToGrpc(StatusCode code) {
  switch (code) {
    case StatusCode::kOk:
      return GrpcCode::kOk;
    case StatusCode::kAborted:
      return GrpcCode::kAborted;
    case StatusCode::kAlreadyPresent:
      return GrpcCode::kAlreadyExists;
    case StatusCode::kCorruption:
      return GrpcCode::kDataLoss;
    case StatusCode::kIllegalState:
      return GrpcCode::kFailedPrecondition;
    case StatusCode::kInvalidArgument:
      return GrpcCode::kInvalidArgument;
    case StatusCode::kIOError:
      return GrpcCode::kInternal;
    case StatusCode::kNetworkError:
    case StatusCode::kServiceUnavailable:
      return GrpcCode::kUnavailable;
    case StatusCode::kNotAuthorized:
      return GrpcCode::kPermissionDenied;
    case StatusCode::kNotFound:
      return GrpcCode::kNotFound;
    case StatusCode::kNotSupported:
      return GrpcCode::kUnimplemented;
    case StatusCode::kTimedOut:
      return GrpcCode::kDeadlineExceeded;
    default:
      return GrpcCode::kUnknown;
  }
}

GrpcStatus ToGrpc(const RemoteError& error) {
  if (GrpcStatus given; error.GetDetails(kGrpcStatusExtension, &given).ok()) {
    if (!IsFailureCode(given.code())) given.set_code(static_cast<int>(GrpcCode::kUnknown));
    given.set_message(AsMessage(given.message().empty() ? error.cause().message() : given.message()));
    return given;
  }
  const Status cause = error.cause();
  GrpcStatus status = MakeGrpcStatus(CodeFor(error.code(), cause.code()), cause.message());
  if (const std::string& extensions = internal::RemoteErrorParts::DetailsOf(error); !extensions.empty()) {
    ErrorStart start;
    start.set_message("");
    GrpcStatus::Detail& detail = *status.add_details();
    detail.set_type_url(std::string(kErrorType));
    detail.set_value(start.SerializeAsString() + extensions);
  }
  return status;
}

Status CauseOf(const GrpcStatus& status) { return {RowOf(status.code()).cause, status.message()}; }

internal::Error ErrorWith(RpcErrorCode code, const GrpcStatus& status) { return ErrorWithExtensions(code, status, ""); }

Status FromGrpc(const GrpcStatus& status, std::optional<RpcErrorCode> code) {
  std::string extensions;
  for (const GrpcStatus::Detail& detail : status.details()) {
    if (ErrorStart start; detail.type_url() == kErrorType && start.ParseFromString(detail.value())) {
      start.clear_message();
      extensions = start.SerializeAsString();
    }
  }
  if (code) {
    const Status ours = internal::StatusOf(ErrorWithExtensions(*code, status, std::move(extensions)));
    // On KRPC's own wire that code refuses a connection. Here it refuses one call, before its handler.
    return code == RpcErrorCode::kInvalidAuthenticationToken ? ours.WithExecution(Execution::kNotRun) : ours;
  }
  // Any handler may give any code, so none proves that it did not run.
  const bool ran = RowOf(status.code()).is_from_service;
  RpcErrorCode nearest = ran ? RpcErrorCode::kApplication : RpcErrorCode::kUnknown;
  if (status.code() == static_cast<int>(GrpcCode::kUnavailable)) nearest = RpcErrorCode::kUnavailable;
  if (status.code() == static_cast<int>(GrpcCode::kUnimplemented)) nearest = RpcErrorCode::kNoSuchService;
  return internal::StatusOf(ErrorWithExtensions(nearest, status, std::move(extensions)))
      .WithExecution(ran ? Execution::kRan : Execution::kMayHaveRun);
}

ConnectCode ToConnect(int grpc_code) { return RowOf(grpc_code).connect; }

}  // namespace krpc::http
