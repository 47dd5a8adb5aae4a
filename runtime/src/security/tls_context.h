#pragma once

#include <krpc/security.h>
#include <openssl/types.h>

#include <memory>
#include <mutex>

namespace krpc::internal {

enum class Side { kClient, kServer };

// One side's certificate, key, authorities and ciphers, as last loaded. Any thread may call it.
class TlsContext {
 public:
  TlsContext(Side side, TlsOptions options) : side_(side), options_(std::move(options)) {}

  // Reads the files. After a failure, what was loaded before stays in use.
  Status Load();

  // Null before the first Load.
  std::shared_ptr<SSL_CTX> Current() const;

 private:
  Status SetProtocols(SSL_CTX* context) const;
  Status SetIdentity(SSL_CTX* context) const;

  const Side side_;
  const TlsOptions options_;

  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> current_;
};

}  // namespace krpc::internal
