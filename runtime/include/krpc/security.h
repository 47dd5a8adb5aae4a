// Settings for encryption and authentication. docs/rpc/security.md says what each protects against.
#pragma once

#include <krpc/certificate.h>
#include <krpc/export.h>
#include <krpc/result.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace krpc {

enum class Requirement { kDisabled, kOptional, kRequired };

enum class TlsVersion { k1_2, k1_3 };

// Certificates and keys are PEM. The files are read when the client or server is made, and again by its
// ReloadCertificates.
struct TlsOptions {
  // The certificate, followed by any intermediate ones, and its key, which must have no password.
  // A server that has none makes a self-signed one. A client that has one authenticates with it.
  std::string certificate_file{};
  std::string key_file{};

  // On a client: the authorities that must vouch for the server. On a server: those that may vouch for clients.
  // Each is trusted as it stands, so an intermediate authority needs no root.
  std::string ca_file{};

  TlsVersion min_version = TlsVersion::k1_2;
  TlsVersion max_version = TlsVersion::k1_3;

  // In OpenSSL's notation, most preferred first.
  std::string tls13_suites = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";
  std::string tls12_ciphers = "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20";

  // PEM text that is already in memory. Set each in place of its file, not beside it.
  std::string certificate_pem{};
  std::string key_pem{};
  std::string ca_pem{};
};

// Turns a token into the name of its user. Runs off the I/O threads, so it may block, and on several threads at once.
// A server does not wait for a call that is running when it is destroyed, so it must own what it uses.
class KRPC_EXPORT Authenticator {
 public:
  Authenticator() = default;
  Authenticator(const Authenticator&) = delete;
  Authenticator& operator=(const Authenticator&) = delete;
  virtual ~Authenticator() = default;

  // The failure is sent to the client and logged, so it must not quote the token. ServiceUnavailable means "try later".
  virtual Result<std::string> Authenticate(std::string_view token) = 0;

  // When a token that Authenticate has just accepted expires. Its connection then ends, and the client opens another
  // with a fresh token. By default it gives a minute from now, since it cannot read the token.
  virtual WallTime ExpiryOf(std::string_view token);
};

// To take a name on trust is to believe the name that a client gives, with no proof. By default a server that can
// verify clients, by a CA, a keytab or an authenticator, takes none. One that cannot serves only this machine.
struct ServerSecurity {
  // kRequired refuses clients without TLS, and encrypts on loopback too.
  Requirement encryption = Requirement::kOptional;

  // Replaces the default. kRequired never takes a name on trust. kOptional does so for a client in the trusted subnets
  // that shows no credentials. kDisabled checks no credentials, and takes names only on trust.
  std::optional<Requirement> authentication{};

  // Whether a connection within one machine stays encrypted after the TLS handshake. Unset, it does if the server can
  // verify clients and the client is KRPC's.
  std::optional<bool> encrypt_loopback{};

  TlsOptions tls{};

  // Turns Kerberos on. Any key in it for `kerberos_service`/HOST is accepted. It is read for each connection.
  std::string keytab_file{};
  std::string kerberos_service = "kudu";

  // Each turns on a kind of token, and needs a certificate in `tls`. See TokenVerifier and JwtVerifier.
  std::shared_ptr<Authenticator> signed_tokens{};
  std::shared_ptr<Authenticator> jwts{};

  // Clients in these, written as in "10.0.0.0/8", may go without TLS, and without proof of their names unless
  // `authentication` is kRequired. Where `authentication` or `allow_unauthenticated` is set and this is not, they are
  // the loopback, private and link-local ranges, and the subnets of this machine's interfaces.
  std::optional<std::vector<std::string>> trusted_subnets{};

  // Lets anyone in the trusted subnets be whoever they claim to be, and lets the server listen beyond this machine with
  // no way to verify them. `authentication = kRequired` overrules it.
  bool allow_unauthenticated = false;

  // Names the user of a client's certificate. Null means UserFromUid. If it names none, the next method is tried.
  CertificateRule user_from_certificate{};
};

// Gives the token for a connection that is being opened. Runs off the I/O threads, so it may block.
// A client does not wait for one that is running when it is destroyed, so it must own what it uses.
using TokenSource = std::function<Result<std::string>()>;

// By default a client with credentials never falls back to a name on trust, and no client talks to another machine that
// it cannot verify, by a CA or by Kerberos.
struct ClientSecurity {
  // kRequired refuses servers without TLS, and encrypts on loopback too.
  Requirement encryption = Requirement::kOptional;

  // Replaces the default. kRequired never gives a name on trust. kOptional does so with any server, if the two have no
  // better method in common. kDisabled shows no credentials, and gives its name only on trust.
  std::optional<Requirement> authentication{};

  // Whether a connection within one machine stays encrypted after the TLS handshake. Unset, it does if the client has
  // credentials or a CA. A token is always encrypted.
  std::optional<bool> encrypt_loopback{};

  // With a CA, a server must use TLS and show a certificate from that authority.
  TlsOptions tls{};

  // Whether that certificate must also name the host that was called, or ProxyOptions::server_name.
  bool check_server_name = true;

  // Kerberos is used when the server offers it and there is a ticket: from the keytab if one is named, in which case it
  // is renewed as needed, or else from the credential cache. An empty principal or cache means the default one.
  std::string keytab_file{};
  std::string kerberos_service = "kudu";
  std::string principal{};
  std::string credential_cache{};

  // Each needs a CA in `tls`, and is sent only on an encrypted connection to a server that was verified.
  TokenSource signed_token{};
  TokenSource jwt{};

  // Lets the client talk to another machine that it cannot verify, and fall back to a name on trust.
  // `authentication = kRequired` overrules it.
  bool allow_unauthenticated = false;
};

}  // namespace krpc
