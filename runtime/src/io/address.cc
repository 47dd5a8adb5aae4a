#include <arpa/inet.h>
#include <krpc/address.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <ostream>
#include <utility>

#include "base/text.h"

namespace krpc {
namespace {

constexpr std::string_view kUnixPrefix = "unix:";

Status CheckHost(std::string_view host) {
  if (host.empty()) return Status::InvalidArgument("it has no host; use 0.0.0.0 or [::] to listen on all interfaces");
  if (host.find(':') != std::string_view::npos) {
    in6_addr ignored{};
    const std::string without_zone(host.substr(0, host.find('%')));
    if (inet_pton(AF_INET6, without_zone.c_str(), &ignored) != 1) {
      return Status::InvalidArgument("its host is not an IPv6 address");
    }
  }
  const auto is_stray = [](char c) { return static_cast<unsigned char>(c) <= ' ' || c == '/' || c == '[' || c == ']'; };
  if (std::ranges::any_of(host, is_stray)) {
    return Status::InvalidArgument("its host has a space, slash, bracket or control character");
  }
  return {};
}

}  // namespace

Address::Address() : status_(Status::InvalidArgument("the address is not set")) {}

Address::Address(std::string_view text) {
  if (const Status parsed = Parse(text); !parsed.ok()) {
    *this = Address();
    status_ = parsed.Prepend("bad address " + internal::Quoted(text));
  }
}

Address::Address(std::string host, uint16_t port) : port_(port), host_(std::move(host)) {
  if (const Status checked = CheckHost(host_); !checked.ok()) {
    status_ = checked.Prepend("bad address " + internal::Quoted(host_));
  }
}

Status Address::Parse(std::string_view text) {
  if (text.starts_with(kUnixPrefix)) {
    is_unix_ = true;
    path_ = text.substr(kUnixPrefix.size());
    if (path_.size() >= sizeof(sockaddr_un::sun_path)) {
      return Status::InvalidArgument("the path of a Unix socket can have at most 107 bytes");
    }
    return {};
  }
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return Status::InvalidArgument("it has no port; write host:port, [IPv6]:port or unix:path");
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return Status::InvalidArgument("it has more than one colon; write host:port, [IPv6]:port or unix:path");
  }
  const char* const end = text.data() + text.size();
  if (const auto [rest, error] = std::from_chars(text.data() + colon + 1, end, port_);
      error != std::errc() || rest != end) {
    return Status::InvalidArgument("its port is not a number from 0 to 65535");
  }
  host_ = host;
  return CheckHost(host_);
}

std::string Address::ToString() const {
  if (!status_.ok()) return "<no address>";
  if (is_unix_) return std::string(kUnixPrefix) + path_;
  const bool is_ipv6 = host_.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + host_ + "]" : host_) + ":" + std::to_string(port_);
}

bool Address::operator==(const Address& other) const {
  return is_unix_ == other.is_unix_ && port_ == other.port_ && host_ == other.host_ && path_ == other.path_;
}

std::ostream& operator<<(std::ostream& out, const Address& address) { return out << address.ToString(); }

}  // namespace krpc
