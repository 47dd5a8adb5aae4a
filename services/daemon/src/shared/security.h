// One set of flags secures a process both as a server and as a client.
#pragma once

#include <krpc/security.h>
#include <krpc/status.h>

#include <string>
#include <vector>

#include "shared/state.pb.h"

namespace krpc::daemon {

// Refuses flags with which daemons could not accept each other.
Status CheckForDaemons(const SecurityPB& flags);

bool TakesNoNameOnTrust(const SecurityPB& flags);

// Whether the flags say who may call. If not, a local cluster is for its owner alone.
bool AdmitsOtherUsers(const SecurityPB& flags);

ServerSecurity AsServer(const SecurityPB& flags);
ClientSecurity AsClient(const SecurityPB& flags);

// For krpcd's command line.
std::vector<std::string> AsArguments(const SecurityPB& flags);

}  // namespace krpc::daemon
