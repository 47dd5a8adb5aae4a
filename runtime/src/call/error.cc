#include "call/error.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>

#include <utility>

namespace krpc::internal {
namespace {

constexpr int kLastFieldNumber = (1 << 29) - 1;

Execution ExecutionOf(RpcErrorCode code) {
  switch (code) {
    case RpcErrorCode::kNone:
    case RpcErrorCode::kApplication:
      return Execution::kRan;
    case RpcErrorCode::kNoSuchMethod:
    case RpcErrorCode::kNoSuchService:
    case RpcErrorCode::kServerTooBusy:
    case RpcErrorCode::kInvalidRequest:
    case RpcErrorCode::kUnavailable:
    case RpcErrorCode::kServerShuttingDown:
    case RpcErrorCode::kUnauthorized:
    case RpcErrorCode::kInvalidAuthorizationToken:
      return Execution::kNotRun;
    default:
      return Execution::kMayHaveRun;
  }
}

std::string BytesField(int number, const std::string& bytes) {
  std::string field;
  {
    google::protobuf::io::StringOutputStream stream(&field);
    google::protobuf::io::CodedOutputStream out(&stream);
    out.WriteTag(static_cast<uint32_t>(number) << 3 | 2);
    out.WriteVarint64(bytes.size());
    out.WriteString(bytes);
  }
  return field;
}

}  // namespace

RemoteError RemoteErrorParts::Join(RpcErrorCode code, std::string message,
                                   std::span<const uint32_t> unsupported_features, std::string details) {
  RemoteError error;
  error.code_ = code;
  error.message_ = std::move(message);
  error.unsupported_feature_flags_.assign(unsupported_features.begin(), unsupported_features.end());
  error.extensions_ = std::move(details);
  return error;
}

Error MakeError(RpcErrorCode code, const Status& reason, std::span<const uint32_t> unsupported_features) {
  return std::make_shared<const RemoteError>(RemoteErrorParts::Join(code, reason.ToString(), unsupported_features, {}));
}

Result<Error> MakeApplicationError(int extension_number, std::string_view message,
                                   const google::protobuf::MessageLite& details) {
  if (extension_number < kFirstErrorExtension || extension_number > kLastFieldNumber) {
    return Status::InvalidArgument("an error's extension number must be from 100 to 2^29-1, not " +
                                   std::to_string(extension_number));
  }
  if (!details.IsInitialized()) {
    return Status::InvalidArgument("an error's details lack required fields: " + details.InitializationErrorString());
  }
  std::string field = BytesField(extension_number, details.SerializeAsString());
  return std::make_shared<const RemoteError>(
      RemoteErrorParts::Join(RpcErrorCode::kNone, std::string(message), {}, std::move(field)));
}

Error ErrorOfHandler(RpcErrorCode code, const Status& status) {
  if (status.ok()) return MakeError(code, Status::RuntimeError("the handler failed the call with an OK status"));
  return MakeError(
      code, status.IsRemoteError() && status.remote_error() != nullptr ? status.remote_error()->cause() : status);
}

Error ErrorOfHandler(int extension_number, std::string_view message, const google::protobuf::MessageLite& details) {
  const Result<Error> error = MakeApplicationError(extension_number, message, details);
  if (error.ok()) return *error;
  return MakeError(RpcErrorCode::kApplication,
                   Status::RuntimeError(std::string(message) + " (" + error.status().message() + ")"));
}

Error MakeRedirect(const Address& leader) {
  const std::string address = leader.status().ok() ? leader.ToString() : "";
  const Status reason = Status::ServiceUnavailable("redirected to " + (address.empty() ? "any other server" : address));
  return std::make_shared<const RemoteError>(
      RemoteErrorParts::Join(RpcErrorCode::kUnavailable, reason.ToString(), {}, BytesField(kRedirectField, address)));
}

Status StatusOf(Error error) {
  const RemoteError& value = *error;
  return {StatusCode::kRemoteError, value.message(), ExecutionOf(value.code()), std::move(error)};
}

}  // namespace krpc::internal
