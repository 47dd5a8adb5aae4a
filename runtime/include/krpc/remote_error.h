#pragma once

#include <krpc/address.h>
#include <krpc/export.h>
#include <krpc/result.h>
#include <krpc/status.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace google::protobuf {
class MessageLite;
}

namespace krpc {

// The code in an error response, with its number on the wire. docs/rpc/errors.md says when each is sent.
enum class RpcErrorCode {
  kNone = 0,  // As in an application error with details.
  kApplication = 1,
  kNoSuchMethod = 2,
  kNoSuchService = 3,
  kServerTooBusy = 4,
  kInvalidRequest = 5,
  kRequestStale = 6,
  kUnavailable = 7,
  kUnknown = 10,
  kServerShuttingDown = 11,
  kInvalidRpcHeader = 12,
  kDeserializingRequest = 13,
  kVersionMismatch = 14,
  kUnauthorized = 15,
  kInvalidAuthenticationToken = 16,
  kInvalidAuthorizationToken = 17,
  kInvalidJwt = 18,
};

KRPC_EXPORT std::ostream& operator<<(std::ostream& out, RpcErrorCode code);

namespace internal {
struct RemoteErrorParts;

template <typename T>
concept ProtoErrorCode = std::is_enum_v<T> && std::is_convertible_v<T, int>;
}  // namespace internal

// Compares with an enum that protoc wrote for the same numbers, such as kudu::rpc::ErrorStatusPB::RpcErrorCodePB.
template <internal::ProtoErrorCode Code>
constexpr bool operator==(RpcErrorCode ours, Code theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

// An error response from a server. Immutable, so any thread may read it. Its text comes from the peer: escape it
// before you show it.
class KRPC_EXPORT RemoteError {
 public:
  // Reads a serialized ErrorStatusPB.
  static Result<RemoteError> Parse(std::string_view bytes);

  RpcErrorCode code() const { return code_; }
  const std::string& message() const { return message_; }
  const std::vector<uint32_t>& unsupported_feature_flags() const { return unsupported_feature_flags_; }

  // The status that the server failed the call with, such as the NotFound that a handler gave to RespondFailure.
  // A message that names no kind gives a RuntimeError.
  Status cause() const;

  // Empty unless the handler called RespondRedirect. If that named no leader, the address's status() is a failure.
  std::optional<Address> redirect() const;

  // Reads the details that a handler gave to RespondApplicationError under `extension_number`.
  // NotFound if there are none, Corruption if they are not a `details`.
  Status GetDetails(int extension_number, google::protobuf::MessageLite* details) const;

  // The same by the name that protoc gives an extension, as in GetExtension(MyError::my_error).
  // Details that are absent or unreadable give an empty message.
  template <typename Extension>
  auto GetExtension(const Extension& extension) const {
    DetailsOf<Extension> details;
    if (!GetDetails(extension.number(), &details).ok()) details.Clear();
    return details;
  }
  template <typename Extension>
  bool HasExtension(const Extension& extension) const {
    DetailsOf<Extension> details;
    return GetDetails(extension.number(), &details).ok();
  }

 private:
  friend struct internal::RemoteErrorParts;

  template <typename Extension>
  using DetailsOf = std::remove_cvref_t<typename Extension::TypeTraits::ConstType>;

  RemoteError() = default;

  RpcErrorCode code_ = RpcErrorCode::kNone;
  std::string message_;
  std::vector<uint32_t> unsupported_feature_flags_;
  std::string extensions_;
};

// For tests and mocks: the status that a caller gets when a handler calls RespondRpcFailure, or
// RespondApplicationError, with these arguments. RespondFailure is the first with kApplication.
KRPC_EXPORT Status MakeRemoteError(RpcErrorCode code, const Status& cause);
KRPC_EXPORT Status MakeRemoteError(int extension_number, std::string_view message,
                                   const google::protobuf::MessageLite& details);

}  // namespace krpc
