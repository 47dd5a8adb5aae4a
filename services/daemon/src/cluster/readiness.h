#pragma once

#include <krpc/client.h>
#include <krpc/status.h>

#include <map>

#include "shared/role_name.h"
#include "shared/state.pb.h"

namespace krpc::daemon {

// OK if each of `daemons` serves and is ready, and admission knows the executors and the coordinators among them.
// ServiceUnavailable says what is still awaited. Any other failure will not pass.
Status CheckReady(Client& client, const std::map<DaemonName, DaemonPB>& daemons);

}  // namespace krpc::daemon
