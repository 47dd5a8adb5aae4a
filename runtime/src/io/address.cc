#include <arpa/inet.h>
#include <krpc/address.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <ostream>
#include <set>
#include <utility>

#include "base/text.h"

namespace krpc {
namespace {

constexpr std::string_view kUnixPrefix = "unix:";

std::string PrefixOf(Address::Scheme scheme) {
  if (scheme == Address::Scheme::kNone) return "";
  return scheme == Address::Scheme::kGrpc ? "grpc://" : "grpcs://";
}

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

// Without the spaces around each, and without those that are empty.
std::vector<std::string_view> SplitAtCommas(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const std::string_view piece = text.substr(start, end - start);
    if (const size_t first = piece.find_first_not_of(kSpaces); first != std::string_view::npos) {
      pieces.push_back(piece.substr(first, piece.find_last_not_of(kSpaces) + 1 - first));
    }
    start = end + 1;
  }
  return pieces;
}

}  // namespace

Address::Address() : status_(Status::InvalidArgument("the address is not set")) {}

Address::Address(std::string_view text) {
  std::vector<Address> listed;
  if (text.find(',') != std::string_view::npos) {
    for (const std::string_view piece : SplitAtCommas(text)) listed.push_back(ParseOne(piece));
  }
  // A comma in a path begins a list only if an address follows.
  const bool is_one = listed.empty() || (text.starts_with(kUnixPrefix) &&
                                         std::none_of(listed.begin() + 1, listed.end(),
                                                      [](const Address& it) { return it.status().ok(); }));
  *this = is_one ? ParseOne(text) : List(listed);
}

Address Address::ParseOne(std::string_view text) {
  Address address;
  const Status parsed = address.Parse(text);
  if (!parsed.ok()) address = Address();
  address.status_ = parsed.ok() ? parsed : parsed.Prepend("bad address " + internal::Quoted(text));
  return address;
}

Address Address::Unix(std::string_view path) { return ParseOne(std::string(kUnixPrefix).append(path)); }

Address Address::List(const std::vector<Address>& addresses) {
  std::vector<Address> distinct;
  std::set<std::string> seen;
  for (const Address& given : addresses) {
    if (!given.status().ok()) return given;
    if (given.scheme_ != addresses.front().scheme_) {
      Address mixed;
      mixed.status_ = Status::InvalidArgument("in a list, write the same grpc:// or grpcs:// before every address");
      return mixed;
    }
    for (Address& address : given.Split()) {
      if (seen.insert(address.ToString()).second) distinct.push_back(std::move(address));
    }
  }
  if (distinct.size() == 1) return distinct.front();
  Address list;
  list.status_ = distinct.empty() ? Status::InvalidArgument("the list of addresses is empty") : Status();
  if (!distinct.empty()) list.scheme_ = distinct.front().scheme_;
  if (!distinct.empty()) list.list_ = std::make_shared<const std::vector<Address>>(std::move(distinct));
  return list;
}

std::vector<Address> Address::Split() const { return is_list() ? *list_ : std::vector{*this}; }

Address::Address(std::string host, uint16_t port) : port_(port), host_(std::move(host)) {
  if (const Status checked = CheckHost(host_); !checked.ok()) {
    status_ = checked.Prepend("bad address " + internal::Quoted(host_));
  }
}

Status Address::Parse(std::string_view text) {
  for (const Scheme scheme : {Scheme::kGrpc, Scheme::kGrpcs}) {
    if (text.starts_with(PrefixOf(scheme))) scheme_ = scheme;
  }
  text.remove_prefix(PrefixOf(scheme_).size());
  if (text.starts_with(kUnixPrefix)) {
    is_unix_ = true;
    path_ = text.substr(kUnixPrefix.size());
    if (path_.size() >= sizeof(sockaddr_un::sun_path)) {
      return Status::InvalidArgument("the path of a Unix socket can have at most 107 bytes");
    }
    return {};
  }
  if (text.find("://") != std::string_view::npos) {
    return Status::InvalidArgument(
        "its prefix is unknown; write host:port, or for gRPC grpc:// or grpcs:// before that");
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
  if (is_unix_) return PrefixOf(scheme_).append(kUnixPrefix) + path_;
  if (is_list()) {
    std::string text;
    for (const Address& address : *list_) text.append(text.empty() ? "" : ",").append(address.ToString());
    return text;
  }
  const bool is_ipv6 = host_.find(':') != std::string::npos;
  return PrefixOf(scheme_) + (is_ipv6 ? "[" + host_ + "]" : host_) + ":" + std::to_string(port_);
}

bool Address::operator==(const Address& other) const {
  if (is_list() || other.is_list()) return is_list() && other.is_list() && *list_ == *other.list_;
  return scheme_ == other.scheme_ && is_unix_ == other.is_unix_ && port_ == other.port_ && host_ == other.host_ &&
         path_ == other.path_;
}

std::ostream& operator<<(std::ostream& out, const Address& address) { return out << address.ToString(); }

}  // namespace krpc
