#include "io/socket_address.h"

#include <krpc/resolver.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace krpc {
namespace internal {
namespace {

constexpr size_t kPathOffset = offsetof(sockaddr_un, sun_path);

Result<std::vector<SocketAddress>> LookUp(const Address& address, int flags) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = flags | AI_NUMERICSERV;
  addrinfo* list = nullptr;
  const int error = getaddrinfo(address.host().c_str(), std::to_string(address.port()).c_str(), &hints, &list);
  if (error != 0) {
    const int cause = errno;
    const std::string what = "cannot resolve " + address.host();
    return error == EAI_SYSTEM ? SystemError(what, cause) : Status::NetworkError(what + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, &freeaddrinfo);
  std::vector<SocketAddress> found;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& added = found.emplace_back();
    std::memcpy(&added.storage, entry->ai_addr, entry->ai_addrlen);
    added.size = entry->ai_addrlen;
  }
  return found;
}

Status CheckIsOne(const Address& address) {
  if (!address.is_list()) return address.status();
  return Status::InvalidArgument(Quoted(address.ToString()) + " is a list, where one address is needed");
}

Result<SocketAddress> FromPath(const std::string& path) {
  if (path.empty()) return Status::InvalidArgument("bad address \"unix:\": it has no path");
  SocketAddress address;
  auto* local = reinterpret_cast<sockaddr_un*>(&address.storage);
  local->sun_family = AF_UNIX;
  std::ranges::copy(path, local->sun_path);
  if (path.front() == '@') local->sun_path[0] = '\0';
  address.size = kPathOffset + path.size();
  return address;
}

}  // namespace

Result<SocketAddress> SocketAddress::From(const Address& address) {
  KRPC_RETURN_IF_ERROR(CheckIsOne(address));
  if (address.is_unix()) return FromPath(address.path());
  const Result<std::vector<SocketAddress>> found = LookUp(address, AI_NUMERICHOST);
  if (!found.ok()) return Status::NotFound(address.host() + " is not a numeric address");
  return found->front();
}

Address SocketAddress::ToAddress() const {
  if (family() == AF_UNIX) {
    const size_t length = std::clamp<size_t>(size, kPathOffset, sizeof(sockaddr_un) - 1) - kPathOffset;
    std::string path(reinterpret_cast<const sockaddr_un*>(&storage)->sun_path, length);
    if (path.starts_with('\0')) {
      path.front() = '@';
    } else {
      path.resize(std::min(path.find('\0'), path.size()));
    }
    return Address::Unix(path);
  }
  std::array<char, NI_MAXHOST> text{};
  if (getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) return {};
  std::string_view host = text.data();
  // An inherited socket may serve both families, as systemd's do. It names an IPv4 peer as in "::ffff:10.0.0.7", which
  // no IPv4 subnet would match.
  if (family() == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_addr)) {
    host.remove_prefix(host.rfind(':') + 1);
  }
  // The port has the same place in both families.
  return {std::string(host), ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port)};
}

bool HasHostName(const Address& address) { return SocketAddress::From(address).status().IsNotFound(); }

}  // namespace internal

Resolver::~Resolver() = default;

Result<std::vector<Address>> Resolver::Resolve(const Address& name) {
  KRPC_RETURN_IF_ERROR(internal::CheckIsOne(name));
  if (name.is_unix()) return std::vector{name};
  const Result<std::vector<internal::SocketAddress>> found = internal::LookUp(name, 0);
  if (!found.ok()) return found.status();
  std::vector<Address> addresses;
  for (const internal::SocketAddress& address : *found) addresses.push_back(address.ToAddress());
  return addresses;
}

void Resolver::NotifyChanged(const Address& name) {
  const std::lock_guard lock(mutex_);
  for (auto [next, end] = listeners_.equal_range(name.ToString()); next != end; ++next) next->second();
}

}  // namespace krpc
