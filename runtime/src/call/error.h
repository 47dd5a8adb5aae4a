// The errors that a server answers with, as values. A wire encodes them.
#pragma once

#include <krpc/export.h>
#include <krpc/remote_error.h>
#include <krpc/status.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace krpc::internal {

// The lowest field number that an application's error details may have.
inline constexpr int kFirstErrorExtension = 100;

// With the code kUnavailable, which has no details of an application's, this field has the address of a redirect.
inline constexpr int kRedirectField = 1030;

using Error = std::shared_ptr<const RemoteError>;

KRPC_EXPORT Error MakeError(RpcErrorCode code, const Status& reason,
                            std::span<const uint32_t> unsupported_features = {});

// InvalidArgument if the number is not one that an extension can have, or the details lack required fields.
Result<Error> MakeApplicationError(int extension_number, std::string_view message,
                                   const google::protobuf::MessageLite& details);

// What RespondRpcFailure and RespondApplicationError send.
Error ErrorOfHandler(RpcErrorCode code, const Status& status);
Error ErrorOfHandler(int extension_number, std::string_view message, const google::protobuf::MessageLite& details);

// A bad `leader` means that none is known.
Error MakeRedirect(const Address& leader);

// The status of a call that was answered with `error`.
KRPC_EXPORT Status StatusOf(Error error);

// What a RemoteError does not show to applications.
struct KRPC_EXPORT RemoteErrorParts {
  static RemoteError Join(RpcErrorCode code, std::string message, std::span<const uint32_t> unsupported_features,
                          std::string details);

  // As serialized fields of a protobuf message, each numbered as its extension is.
  static const std::string& DetailsOf(const RemoteError& error) { return error.extensions_; }

  // About what it takes on a wire, or in memory.
  static size_t SizeOf(const RemoteError& error) { return error.message().size() + error.extensions_.size(); }
};

}  // namespace krpc::internal
