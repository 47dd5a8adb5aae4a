// Kudu's signed tokens: one server vouches for a user, and others check that with its public key.
#pragma once

#include <krpc/export.h>
#include <krpc/result.h>
#include <krpc/security.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace krpc {

// Gives a token for ClientSecurity::signed_token: a serialized SignedTokenPB. The key is RSA, in PEM or DER.
KRPC_EXPORT Result<std::string> SignToken(std::string_view user, WallTime expires, std::string_view private_key,
                                          int64_t key_number);

// For ServerSecurity::signed_tokens. Any thread may call any method, also while the server runs.
class KRPC_EXPORT TokenVerifier final : public Authenticator {
 public:
  // Accepts tokens signed with key `key_number` until `expires`, in place of any key that had the number.
  // The key is RSA of at least 2048 bits, in PEM or DER.
  Status AddKey(int64_t key_number, std::string public_key, WallTime expires = WallTime::max());
  void RemoveKey(int64_t key_number);

  // ServiceUnavailable for a key that is not known, NotSupported for a token that is of another kind or needs a feature
  // that we lack, and NotAuthorized for one that is forged or has expired.
  Result<std::string> Authenticate(std::string_view token) override;

  // The earlier of the token's end and its key's.
  WallTime ExpiryOf(std::string_view token) override;

 private:
  struct Key {
    std::string encoded;
    WallTime expires;
  };

  std::mutex mutex_;
  std::map<int64_t, Key> keys_;
};

}  // namespace krpc
