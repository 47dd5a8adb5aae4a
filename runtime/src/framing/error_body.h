// The bodies of error responses.
#pragma once

#include <krpc/remote_error.h>
#include <krpc/status.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace krpc::internal {

std::string ErrorBody(RpcErrorCode code, const Status& status, std::span<const uint32_t> unsupported_features = {});

// InvalidArgument if the number is not one that an extension can have, or the details lack required fields.
Result<std::string> ApplicationErrorBody(int extension_number, std::string_view message,
                                         const google::protobuf::MessageLite& details);

// The status of a call that was answered with `body`.
Status StatusOfErrorBody(std::string_view body);

}  // namespace krpc::internal
