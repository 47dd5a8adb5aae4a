#pragma once

#include <krpc/status.h>

#include "krpcd/options.h"

namespace krpc::daemon {

// Checks --listen and --status_listen, and binds nothing. It refuses an address that other machines can reach unless
// callers must authenticate or the options allow it, and a wildcard if peers would be told to call that.
Status CheckListenAddresses(const DaemonOptions& options);

}  // namespace krpc::daemon
