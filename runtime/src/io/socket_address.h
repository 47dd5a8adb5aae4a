#pragma once

#include <krpc/address.h>
#include <krpc/result.h>
#include <sys/socket.h>

namespace krpc::internal {

// An address in the kernel's form.
struct SocketAddress {
  // Never blocks: an address with a host name gives NotFound.
  static Result<SocketAddress> From(const Address& address);

  Address ToAddress() const;

  int family() const { return storage.ss_family; }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
};

// True if `address` is well formed and needs a Resolver.
bool HasHostName(const Address& address);

}  // namespace krpc::internal
