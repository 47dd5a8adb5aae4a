#include "framing/error_body.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <memory>
#include <utility>

#include "framing/protocol.h"
#include "krpc/wire.pb.h"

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

}  // namespace

std::string ErrorBody(RpcErrorCode code, const Status& status, std::span<const uint32_t> unsupported_features) {
  wire::ErrorStatus error;
  error.set_message(status.ToString());
  if (code != RpcErrorCode::kNone) error.set_code(static_cast<int32_t>(code));
  error.mutable_unsupported_feature_flags()->Add(unsupported_features.begin(), unsupported_features.end());
  return error.SerializeAsString();
}

Result<std::string> ApplicationErrorBody(int extension_number, std::string_view message,
                                         const google::protobuf::MessageLite& details) {
  if (extension_number < kFirstErrorExtension || extension_number > kLastFieldNumber) {
    return Status::InvalidArgument("an error's extension number must be from 100 to 2^29-1, not " +
                                   std::to_string(extension_number));
  }
  if (!details.IsInitialized()) {
    return Status::InvalidArgument("an error's details lack required fields: " + details.InitializationErrorString());
  }
  wire::ErrorStatus error;
  error.set_message(std::string(message));
  std::string body = error.SerializeAsString();
  const std::string serialized = details.SerializeAsString();
  {
    google::protobuf::io::StringOutputStream stream(&body);
    google::protobuf::io::CodedOutputStream out(&stream);
    out.WriteTag(static_cast<uint32_t>(extension_number) << 3 | 2);
    out.WriteVarint64(serialized.size());
    out.WriteString(serialized);
  }
  return body;
}

Status StatusOfErrorBody(std::string_view body) {
  Result<RemoteError> parsed = RemoteError::Parse(body);
  if (!parsed.ok()) return Status::IOError("the server sent an unreadable error: " + parsed.status().message());
  const auto error = std::make_shared<const RemoteError>(std::move(*parsed));
  return {StatusCode::kRemoteError, error->message(), ExecutionOf(error->code()), error};
}

}  // namespace krpc::internal
