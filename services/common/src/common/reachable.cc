#include "common/reachable.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <string>

#include "base/text.h"

namespace krpc::common {
namespace {

bool IsWildcard(const std::string& host) {
  // As resolvers do, inet_aton also reads short forms, such as "0".
  if (in_addr v4{}; inet_aton(host.c_str(), &v4) != 0) return v4.s_addr == INADDR_ANY;
  in6_addr v6{};
  if (inet_pton(AF_INET6, host.substr(0, host.find('%')).c_str(), &v6) != 1) return false;
  return IN6_IS_ADDR_UNSPECIFIED(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr32[3] == INADDR_ANY);
}

}  // namespace

Status CheckReachable(const Address& address) {
  KRPC_RETURN_IF_ERROR(address.status());
  if (address.is_unix()) return {};
  const auto needs = [&](const std::string& what) {
    return Status::InvalidArgument(krpc::internal::Quoted(address.ToString()) + " needs " + what);
  };
  if (IsWildcard(address.host())) return needs("the host by which others reach it, not a wildcard");
  if (address.port() == 0) return needs("the port that it listens on, not 0");
  return {};
}

}  // namespace krpc::common
