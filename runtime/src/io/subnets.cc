#include "io/subnets.h"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>

#include "base/text.h"
#include "io/socket_address.h"

namespace krpc::internal {
namespace {

// 4 or 16 bytes, or none if `host` is not numeric.
std::string BytesOfHost(const std::string& host) {
  const std::string without_zone = host.substr(0, host.find('%'));
  std::array<char, sizeof(in6_addr)> bytes{};
  if (inet_pton(AF_INET, without_zone.c_str(), bytes.data()) == 1) return {bytes.data(), sizeof(in_addr)};
  if (inet_pton(AF_INET6, without_zone.c_str(), bytes.data()) == 1) return {bytes.data(), sizeof(in6_addr)};
  return {};
}

std::string BytesOfAddress(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    return {reinterpret_cast<const char*>(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr), sizeof(in_addr)};
  }
  if (address != nullptr && address->sa_family == AF_INET6) {
    return {reinterpret_cast<const char*>(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr),
            sizeof(in6_addr)};
  }
  return {};
}

// The same for any spelling that the kernel takes, such as "127.1", and with IPv4 inside IPv6 as IPv4.
std::string CanonicalBytes(const Address& address) {
  constexpr std::string_view kMappedPrefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  const Result<SocketAddress> raw = SocketAddress::From(address);
  const std::string bytes = raw.ok() ? BytesOfAddress(raw->get()) : "";
  return bytes.starts_with(kMappedPrefix) ? bytes.substr(kMappedPrefix.size()) : bytes;
}

bool IsAllZero(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

bool AreLoopbackBytes(std::string_view bytes) {
  if (bytes.size() == sizeof(in_addr)) return bytes.front() == 127;
  return bytes.ends_with('\1') && IsAllZero(bytes.substr(0, bytes.size() - 1));
}

size_t CommonPrefixBits(std::string_view left, std::string_view right) {
  const auto [mine, theirs] = std::ranges::mismatch(left, right);
  const size_t whole_bytes = 8 * (mine - left.begin());
  return mine == left.end() ? whole_bytes : whole_bytes + std::countl_zero(static_cast<uint8_t>(*mine ^ *theirs));
}

}  // namespace

Result<Subnets> Subnets::Parse(const std::vector<std::string>& ranges) {
  Subnets subnets;
  for (const std::string& text : ranges) {
    const size_t slash = std::min(text.find('/'), text.size());
    Range range{BytesOfHost(text.substr(0, slash)), 0};
    const char* const end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + std::min(slash + 1, text.size()), end, range.prefix_bits);
    if (range.address.empty() || error != std::errc() || rest != end || range.prefix_bits > 8 * range.address.size()) {
      return Status::InvalidArgument(Quoted(text) + " is not a subnet such as 10.0.0.0/8");
    }
    subnets.ranges_.push_back(range);
  }
  return subnets;
}

Subnets Subnets::Nearby() {
  Subnets subnets = *Parse({"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "::1/128",
                            "fe80::/10", "fd00::/8"});
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return subnets;
  for (const ifaddrs* interface = interfaces; interface != nullptr; interface = interface->ifa_next) {
    const std::string mask = BytesOfAddress(interface->ifa_netmask);
    const size_t prefix_bits = CommonPrefixBits(mask, std::string(mask.size(), '\xff'));
    // An empty mask would take in the whole world.
    if (prefix_bits > 0) subnets.ranges_.push_back({BytesOfAddress(interface->ifa_addr), prefix_bits});
  }
  freeifaddrs(interfaces);
  return subnets;
}

bool Subnets::Contains(const Address& address) const {
  const std::string bytes = BytesOfHost(address.host());
  return std::ranges::any_of(ranges_, [&bytes](const Range& range) {
    return range.address.size() == bytes.size() && CommonPrefixBits(range.address, bytes) >= range.prefix_bits;
  });
}

bool IsLoopback(const Address& address) { return AreLoopbackBytes(CanonicalBytes(address)); }

bool IsWithinOneMachine(const Address& local, const Address& peer) {
  if (!peer.status().ok()) return false;
  if (peer.is_unix()) return true;
  const std::string bytes = CanonicalBytes(peer);
  // To call a wildcard, which is what Server::address() gives for one, is to call this machine.
  return !bytes.empty() && (AreLoopbackBytes(bytes) || IsAllZero(bytes) || bytes == CanonicalBytes(local));
}

}  // namespace krpc::internal
