#pragma once

#include <krpc/security.h>
#include <openssl/types.h>

#include <memory>

namespace krpc::internal {

enum class Side { kClient, kServer };

inline bool HasCertificate(const TlsOptions& tls) {
  return !tls.certificate_file.empty() || !tls.certificate_pem.empty();
}
inline bool HasCa(const TlsOptions& tls) { return !tls.ca_file.empty() || !tls.ca_pem.empty(); }

// One side's certificate, key, authorities and ciphers, loaded. Immutable.
class TlsContext {
 public:
  static Result<TlsContext> Load(Side side, const TlsOptions& options);

  SSL_CTX* get() const { return context_.get(); }

  // When the certificate ends, if there is one.
  WallTime expires() const { return expires_; }

  // Whether the certificate names a user by Kudu's rule.
  bool has_uid() const { return has_uid_; }

 private:
  TlsContext() = default;

  std::shared_ptr<SSL_CTX> context_;
  WallTime expires_ = WallTime::max();
  bool has_uid_ = false;
};

}  // namespace krpc::internal
