#include <google/protobuf/unknown_field_set.h>
#include <krpc/remote_error.h>

#include <array>
#include <optional>
#include <ostream>
#include <utility>

#include "framing/payload.h"
#include "krpc/wire.pb.h"

namespace krpc {

std::ostream& operator<<(std::ostream& out, RpcErrorCode code) {
  constexpr std::array kNames = {"kNone",
                                 "kApplication",
                                 "kNoSuchMethod",
                                 "kNoSuchService",
                                 "kServerTooBusy",
                                 "kInvalidRequest",
                                 "kRequestStale",
                                 "kUnavailable",
                                 "8",
                                 "9",
                                 "kUnknown",
                                 "kServerShuttingDown",
                                 "kInvalidRpcHeader",
                                 "kDeserializingRequest",
                                 "kVersionMismatch",
                                 "kUnauthorized",
                                 "kInvalidAuthenticationToken",
                                 "kInvalidAuthorizationToken",
                                 "kInvalidJwt"};
  const auto number = static_cast<size_t>(code);
  return number < kNames.size() ? out << kNames[number] : out << static_cast<int>(code);
}

Result<RemoteError> RemoteError::Parse(std::string_view bytes) {
  wire::ErrorStatus parsed;
  KRPC_RETURN_IF_ERROR(internal::ParseMessage(bytes, &parsed));
  RemoteError error;
  error.code_ = static_cast<RpcErrorCode>(parsed.code());
  error.message_ = std::move(*parsed.mutable_message());
  error.unsupported_feature_flags_.assign(parsed.unsupported_feature_flags().begin(),
                                          parsed.unsupported_feature_flags().end());
  error.extensions_ = std::move(*parsed.mutable_unknown_fields());
  return error;
}

Status RemoteError::cause() const {
  for (int number = 1; number <= static_cast<int>(StatusCode::kTimedOut); ++number) {
    const auto code = static_cast<StatusCode>(number);
    const std::string prefix = std::string(ToString(code)) + ": ";
    if (message_.starts_with(prefix)) return {code, message_.substr(prefix.size())};
  }
  return Status::RuntimeError(message_);
}

Status RemoteError::GetDetails(int extension_number, google::protobuf::MessageLite* details) const {
  using google::protobuf::UnknownField;
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(extensions_)) return Status::Corruption("the error's extensions cannot be read");
  // A message field that comes in several pieces is their concatenation.
  std::optional<std::string> bytes;
  for (int i = 0; i < fields.field_count(); ++i) {
    const UnknownField& field = fields.field(i);
    if (field.number() != extension_number || field.type() != UnknownField::TYPE_LENGTH_DELIMITED) continue;
    (bytes ? *bytes : bytes.emplace()) += field.length_delimited();
  }
  if (!bytes) return Status::NotFound("the error has no extension " + std::to_string(extension_number));
  return internal::ParseMessage(*bytes, details);
}

}  // namespace krpc
