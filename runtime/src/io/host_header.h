// For servers of HTTP. A web page can reach loopback under a name whose DNS it controls, so they look at the name.
#pragma once

#include <arpa/inet.h>

#include <string>
#include <string_view>

namespace krpc::internal {

// A Host header without its port or brackets.
inline std::string HostOf(std::string_view header) {
  if (header.starts_with('[')) return std::string(header.substr(1, header.find(']') - 1));
  return std::string(header.substr(0, header.find(':')));
}

inline bool IsNumericHost(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

}  // namespace krpc::internal
