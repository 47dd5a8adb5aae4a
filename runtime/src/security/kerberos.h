#pragma once

#include <krpc/remote_user.h>
#include <krpc/security.h>

#include <memory>
#include <string>
#include <string_view>

namespace krpc::internal {

struct KerberosTicket {
  RemoteUser user;
  WallTime expires;
};

// One end of the SASL mechanism GSSAPI (RFC 4752). Starting and stepping may block on files and on the KDC.
// A build without Cyrus SASL fails to start one.
class KerberosSession {
 public:
  // Fails if there is no live ticket and none can be had.
  static Result<std::unique_ptr<KerberosSession>> ForClient(const ClientSecurity& security, const std::string& host);
  // Fails if the keytab has no key for the service.
  static Result<std::unique_ptr<KerberosSession>> ForServer(const ServerSecurity& security);

  KerberosSession() = default;
  KerberosSession(const KerberosSession&) = delete;
  KerberosSession& operator=(const KerberosSession&) = delete;
  virtual ~KerberosSession() = default;

  // Takes the peer's token, which is empty in a client's first step, and gives true if this side is complete.
  virtual Result<bool> Step(std::string_view token, std::string& reply) = 0;

  // Once complete.
  virtual Result<std::string> Wrap(std::string_view value) = 0;
  virtual Result<std::string> Unwrap(std::string_view wrapped) = 0;
  // On a server.
  virtual Result<KerberosTicket> PeerTicket() = 0;
};

}  // namespace krpc::internal
