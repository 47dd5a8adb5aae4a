#pragma once

#include <krpc/address.h>
#include <krpc/result.h>

#include "krpcd/options.h"

namespace krpc::daemon {

// Gives the address to bind, and binds nothing. It refuses one that other machines can reach unless
// callers must authenticate or the options allow it, and a wildcard if peers would be told to call that.
Result<Address> CheckListenAddress(const DaemonOptions& options);

// The same for --status_listen, which must be there, as one numeric address. Its pages have no authentication.
Result<Address> CheckStatusAddress(const DaemonOptions& options);

}  // namespace krpc::daemon
