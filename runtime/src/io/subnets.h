#pragma once

#include <krpc/address.h>
#include <krpc/export.h>
#include <krpc/result.h>

#include <string>
#include <vector>

#include "base/machine.h"  // For IsLoopback.

namespace krpc::internal {

// A set of IPv4 and IPv6 ranges.
class KRPC_EXPORT Subnets {
 public:
  // Each is written as in "10.0.0.0/8" or "fd00::/8".
  static Result<Subnets> Parse(const std::vector<std::string>& ranges);

  // The loopback, private and link-local ranges, and the subnets of this machine's interfaces.
  static Subnets Nearby();

  // False for a host name or a Unix socket.
  bool Contains(const Address& address) const;

 private:
  struct Range {
    std::string address;  // 4 or 16 bytes.
    size_t prefix_bits;
  };

  std::vector<Range> ranges_;
};

// Whether a connection between these two stays within one machine.
KRPC_EXPORT bool IsWithinOneMachine(const Address& local, const Address& peer);

}  // namespace krpc::internal
