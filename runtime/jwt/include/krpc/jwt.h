// JSON Web Tokens, for ServerSecurity::jwts. Link krpc::jwt.
#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/result.h>
#include <krpc/security.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace krpc {

struct JwtOptions {
  // A JSON Web Key Set with the issuer's public keys. Its keys for signing are used if they are RSA of at least 2048
  // bits, or on the curve P-256, P-384 or P-521. Others are passed over.
  std::string jwks_file{};

  // Unless empty, what a token's `iss` must be.
  std::string issuer{};

  // This service's name, which a token's `aud` must be or include. If it is empty, a token may have no `aud`: one that
  // has is meant for someone else.
  std::string audience{};

  // Allowed for when checking `exp` and `nbf`.
  TimeLimit clock_skew = std::chrono::seconds(60);
};

// Accepts a token that one of the keys has signed and that has an `exp`, as the user in its `sub`.
// Any thread may call any method.
class KRPC_EXPORT JwtVerifier final : public Authenticator {
 public:
  static Result<std::shared_ptr<JwtVerifier>> Create(JwtOptions options);

  // Reads the file again. After a failure, the old keys stay in use.
  Status Reload();

  Result<std::string> Authenticate(std::string_view token) override;
  WallTime ExpiryOf(std::string_view token) override;

 private:
  struct Keys;

  explicit JwtVerifier(JwtOptions options) : options_(std::move(options)) {}

  const JwtOptions options_;
  std::mutex mutex_;
  std::shared_ptr<const Keys> keys_;
};

}  // namespace krpc
