#pragma once

#include <krpc/address.h>
#include <krpc/status.h>

namespace krpc::common {

// InvalidArgument unless `address` can be given to a peer. What a server binds need not be: a peer that calls a
// wildcard host reaches itself.
Status CheckReachable(const Address& address);

}  // namespace krpc::common
