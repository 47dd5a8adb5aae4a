#pragma once

#include <krpc/export.h>
#include <krpc/status.h>

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace krpc {

// Where a server listens: "host:port", "127.0.0.1:port", "[::1]:port", "unix:path" or "unix:@abstract-name".
// A proxy also takes a list of servers that can stand in for one another, as in "a:7000,b:7000,c:7000".
// To call a gRPC server, put "grpc://" or "grpcs://" before each address; see <krpc/http.h>.
// Text that is none of these makes an address whose status() says why; binding or calling it fails with that status.
// It is a plain value, which many threads may read at once.
class KRPC_EXPORT Address {
 public:
  enum class Scheme : uint8_t { kNone, kGrpc, kGrpcs };

  Address();
  Address(std::string_view text);
  Address(const std::string& text) : Address(std::string_view{text}) {}
  Address(const char* text) : Address(std::string_view{text}) {}
  // An IPv6 `host` has no brackets.
  Address(std::string host, uint16_t port);

  // A Unix socket. Unlike in the text form, a comma in `path` never begins a list.
  static Address Unix(std::string_view path);
  // Repeats are left out, and a list of one is that address. Its status() fails if it is empty or has a bad address.
  static Address List(const std::vector<Address>& addresses);

  const Status& status() const { return status_; }
  bool is_unix() const { return is_unix_; }
  bool is_list() const { return list_ != nullptr; }
  // Every address of a list has the same scheme.
  Scheme scheme() const { return scheme_; }

  // The addresses of a list, or else just this one.
  std::vector<Address> Split() const;

  // Empty and 0 for a Unix socket or a list.
  const std::string& host() const { return host_; }
  uint16_t port() const { return port_; }

  // For a Unix socket: its path, "@name" in the abstract namespace, or nothing for a caller's unnamed socket.
  const std::string& path() const { return path_; }

  // The form that the constructor reads.
  std::string ToString() const;

  bool operator==(const Address& other) const;

 private:
  Status Parse(std::string_view text);
  static Address ParseOne(std::string_view text);

  Status status_;
  bool is_unix_ = false;
  Scheme scheme_ = Scheme::kNone;
  uint16_t port_ = 0;
  std::string host_;
  std::string path_;
  std::shared_ptr<const std::vector<Address>> list_;
};

KRPC_EXPORT std::ostream& operator<<(std::ostream& out, const Address& address);

}  // namespace krpc
