#pragma once

#include <krpc/status.h>

#include "krpcd/options.h"

namespace krpc::daemon {

// A daemon's whole life: starts the role, prints "READY address", and returns when it has drained.
// It takes over the process's signals, so call it before any thread starts.
Status Serve(DaemonOptions options);

}  // namespace krpc::daemon
