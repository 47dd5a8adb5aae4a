#pragma once

#include <krpc/result.h>

#include <string>
#include <string_view>

#include "io/descriptor.h"

namespace krpc::testing::internal {

using krpc::internal::Descriptor;

// A NetworkError with the text of errno.
Status LastError(std::string_view action);

// These give non-blocking sockets in the abstract namespace; `name` has no leading "@" or zero. A socket that is not
// valid() means that nobody is listening, or that nobody is waiting to be accepted.
Result<Descriptor> ListenAt(const std::string& name);
Result<Descriptor> ConnectTo(const std::string& name);
Result<Descriptor> AcceptFrom(const Descriptor& listener);

}  // namespace krpc::testing::internal
