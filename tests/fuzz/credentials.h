// Keys and certificates for the negotiation targets. They are the same in every process, so that findings replay.
#pragma once

#include <krpc/security.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace krpc::fuzz {

inline constexpr const char* kCertifiedHost = "server.test";
inline constexpr const char* kCertifiedUser = "carol";
inline constexpr int64_t kSigningKeyNumber = 1;

enum class Identity {
  kTrusted,   // From the authority, for kCertifiedHost and kCertifiedUser.
  kMisnamed,  // From the authority, for another host and no user.
  kForged,    // With the right names, from nobody.
  kDefault,   // A client has no certificate, and a server makes a self-signed one.
};
inline constexpr int kIdentities = 4;

// Replaces OpenSSL's randomness with a fixed sequence, and starts that from its beginning.
void RewindRandomness();

TlsOptions TlsOptionsOf(Identity identity, bool with_authority);

std::string PublicSigningKey();

// A SignedToken with a good signature, whatever `contents` are.
std::string SignAnything(std::string_view contents);

}  // namespace krpc::fuzz
