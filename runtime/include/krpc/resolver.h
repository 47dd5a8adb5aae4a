#pragma once

#include <krpc/address.h>
#include <krpc/export.h>
#include <krpc/result.h>

#include <vector>

namespace krpc {

// Turns a host name into addresses. This class asks the system; derive from it for a directory of your own.
class KRPC_EXPORT Resolver {
 public:
  Resolver() = default;
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  virtual ~Resolver();

  // Gives numeric or Unix addresses, which are tried in order. A client asks each time that it opens a connection
  // to a name, on threads kept for the purpose, so this may block and may run on several threads at once.
  // A client does not wait for a call that is running when it is destroyed, so the resolver must own what it uses.
  virtual Result<std::vector<Address>> Resolve(const Address& name);
};

}  // namespace krpc
