// What one client or server asks of its connections: its settings, checked and loaded.
#pragma once

#include <krpc/security.h>

#include <memory>
#include <string>

#include "net/subnets.h"
#include "security/tls_context.h"

namespace krpc::internal {

struct ClientPolicy {
  static Result<std::shared_ptr<const ClientPolicy>> Load(std::string user, const ClientSecurity& security);

  bool verifies_server() const { return !security.tls.ca_file.empty(); }
  bool has_tokens() const { return security.signed_token || security.jwt; }

  std::string user;
  ClientSecurity security;
  std::shared_ptr<TlsContext> tls;  // Null if encryption is disabled.
};

struct ServerPolicy {
  static Result<std::shared_ptr<const ServerPolicy>> Load(const ServerSecurity& security);

  ServerSecurity security;
  std::shared_ptr<TlsContext> tls;  // Null if encryption is disabled.
  Subnets trusted_subnets;
};

// Whether this side lets a connection within one machine go on in clear after the TLS handshake.
bool AllowsClearLoopback(const auto& security) {
  return security.encryption != Requirement::kRequired && !security.encrypt_loopback;
}

}  // namespace krpc::internal
