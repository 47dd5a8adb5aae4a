#pragma once

#include <krpc/export.h>
#include <krpc/status.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace krpc {

// Where a server listens: "host:port", "127.0.0.1:port", "[::1]:port", "unix:path" or "unix:@abstract-name".
// Text that is none of these makes an address whose status() says why; binding or calling it fails with that status.
class KRPC_EXPORT Address {
 public:
  Address();
  Address(std::string_view text);
  Address(const std::string& text) : Address(std::string_view{text}) {}
  Address(const char* text) : Address(std::string_view{text}) {}
  // An IPv6 `host` has no brackets.
  Address(std::string host, uint16_t port);

  const Status& status() const { return status_; }
  bool is_unix() const { return is_unix_; }

  // Empty and 0 for a Unix socket.
  const std::string& host() const { return host_; }
  uint16_t port() const { return port_; }

  // For a Unix socket: its path, "@name" in the abstract namespace, or nothing for a caller's unnamed socket.
  const std::string& path() const { return path_; }

  // The form that the constructor reads.
  std::string ToString() const;

  bool operator==(const Address& other) const;

 private:
  Status Parse(std::string_view text);

  Status status_;
  bool is_unix_ = false;
  uint16_t port_ = 0;
  std::string host_;
  std::string path_;
};

KRPC_EXPORT std::ostream& operator<<(std::ostream& out, const Address& address);

}  // namespace krpc
