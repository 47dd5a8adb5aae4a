#include "wire/krpc/error_body.h"

#include <memory>
#include <utility>

#include "call/error.h"
#include "call/payload.h"
#include "krpc/wire.pb.h"

namespace krpc {

Result<RemoteError> RemoteError::Parse(std::string_view bytes) {
  wire::ErrorStatus parsed;
  KRPC_RETURN_IF_ERROR(internal::ParseMessage(bytes, &parsed));
  const auto& features = parsed.unsupported_feature_flags();
  return internal::RemoteErrorParts::Join(
      static_cast<RpcErrorCode>(parsed.code()), std::move(*parsed.mutable_message()),
      std::span(features.data(), features.size()), std::move(*parsed.mutable_unknown_fields()));
}

namespace internal {

std::string ErrorBody(const RemoteError& error, bool takes_redirects) {
  wire::ErrorStatus body;
  body.set_message(error.message());
  if (error.code() != RpcErrorCode::kNone) body.set_code(static_cast<int32_t>(error.code()));
  const std::vector<uint32_t>& features = error.unsupported_feature_flags();
  body.mutable_unsupported_feature_flags()->Add(features.begin(), features.end());
  if (!takes_redirects && error.redirect()) return body.SerializeAsString();
  return body.SerializeAsString() + RemoteErrorParts::DetailsOf(error);
}

Status StatusOfErrorBody(std::string_view body) {
  Result<RemoteError> parsed = RemoteError::Parse(body);
  if (!parsed.ok()) return Status::IOError("the server sent an unreadable error: " + parsed.status().message());
  return StatusOf(std::make_shared<const RemoteError>(std::move(*parsed)));
}

}  // namespace internal
}  // namespace krpc
