#pragma once

#include <krpc/export.h>

#include <sys/types.h>

#include <string>

namespace krpc::internal {

// The login name, or else the number. It may block, on a directory server.
KRPC_EXPORT std::string NameOfUnixUser(uid_t uid);

}  // namespace krpc::internal
