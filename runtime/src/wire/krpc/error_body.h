// The bodies of error responses.
#pragma once

#include <krpc/remote_error.h>
#include <krpc/status.h>

#include <string>
#include <string_view>

namespace krpc::internal {

std::string ErrorBody(const RemoteError& error, bool takes_redirects = true);

// The status of a call that was answered with `body`.
Status StatusOfErrorBody(std::string_view body);

}  // namespace krpc::internal
