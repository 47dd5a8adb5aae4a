// What one client or server asks of its connections: its settings, checked and loaded.
#pragma once

#include <krpc/address.h>
#include <krpc/export.h>
#include <krpc/security.h>

#include <memory>
#include <optional>
#include <string>

#include "io/subnets.h"
#include "io/tls_context.h"

namespace krpc::internal {

struct KRPC_EXPORT ClientPolicy {
  static Result<std::shared_ptr<const ClientPolicy>> Load(std::string user, const ClientSecurity& security);
  Result<std::shared_ptr<const ClientPolicy>> LoadWith(const ClientSecurity& other) const { return Load(user, other); }

  bool verifies_server() const { return HasCa(security.tls); }
  bool has_tokens() const { return security.signed_token || security.jwt; }
  bool has_credentials() const;

  // Whether the application has asked for names on trust, and for servers that cannot be verified.
  bool is_trusting() const;
  // Whether a connection within one machine may go on in clear after the TLS handshake.
  bool allows_clear_loopback() const;

  std::string user;
  ClientSecurity security;
  std::optional<TlsContext> tls;  // Unless encryption is disabled.
};

struct KRPC_EXPORT ServerPolicy {
  static Result<std::shared_ptr<const ServerPolicy>> Load(const ServerSecurity& security);
  static Result<std::shared_ptr<const ServerPolicy>> LoadWith(const ServerSecurity& other) { return Load(other); }

  bool verifies_clients() const;
  // Whether the application has asked for names on trust.
  bool is_trusting() const;
  // Whether the default lets a client on this machine in with no credentials.
  bool serves_this_machine_freely() const { return !is_trusting() && !security.authentication && !verifies_clients(); }
  // As for a client. Kudu's clients keep Kudu's default, which is to go on in clear.
  bool allows_clear_loopback(bool client_is_ours) const;

  // Whether a client may go without TLS, and without credentials. `is_local` if it is on this machine.
  bool trusts(const Address& peer, bool is_local) const {
    return peer.is_unix() || (is_local && !security.trusted_subnets) || trusted_subnets.Contains(peer);
  }
  bool needs_no_proof(bool is_trusted, bool is_local) const {
    return is_trusting() ? is_trusted : serves_this_machine_freely() && is_local;
  }

  // Refuses a numeric address at which other machines could reach a server that cannot verify them.
  Status CheckCanListen(const Address& address) const;

  ServerSecurity security;
  std::optional<TlsContext> tls;  // Unless encryption is disabled.
  Subnets trusted_subnets;
};

}  // namespace krpc::internal
