#include <krpc/signed_token.h>
#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <algorithm>
#include <utility>

#include "base/wall_time.h"
#include "call/payload.h"
#include "io/openssl.h"
#include "krpc/wire.pb.h"

namespace krpc {
namespace {

using internal::AsBytes;
using internal::Owned;
using RsaKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using Digest = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

constexpr int kLeastRsaBits = 2048;

// `parts` is EVP_PKEY_PUBLIC_KEY or EVP_PKEY_KEYPAIR.
Result<RsaKey> DecodeKey(std::string_view encoded, int parts) {
  ERR_clear_error();
  EVP_PKEY* key = nullptr;
  const Owned<OSSL_DECODER_CTX, OSSL_DECODER_CTX_free> decoder(
      OSSL_DECODER_CTX_new_for_pkey(&key, nullptr, nullptr, "RSA", parts, nullptr, nullptr));
  const unsigned char* bytes = AsBytes(encoded);
  size_t size = encoded.size();
  if (decoder != nullptr && size > 0 && OSSL_DECODER_from_data(decoder.get(), &bytes, &size) == 1) return RsaKey(key);
  return internal::OpenSslError(StatusCode::kInvalidArgument, parts == EVP_PKEY_KEYPAIR
                                                                  ? "the key is not an RSA private key in PEM or DER"
                                                                  : "the key is not an RSA public key in PEM or DER");
}

int64_t UnixSeconds(WallTime time) { return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count(); }

bool HasValidSignature(const wire::SignedToken& token, std::string_view public_key) {
  const Result<RsaKey> key = DecodeKey(public_key, EVP_PKEY_PUBLIC_KEY);
  const Digest digest(EVP_MD_CTX_new());
  const bool valid = key.ok() && digest != nullptr &&
                     EVP_DigestVerifyInit(digest.get(), nullptr, EVP_sha256(), nullptr, key->get()) == 1 &&
                     EVP_DigestVerify(digest.get(), AsBytes(token.signature()), token.signature().size(),
                                      AsBytes(token.token_data()), token.token_data().size()) == 1;
  ERR_clear_error();
  return valid;
}

}  // namespace

Result<std::string> SignToken(std::string_view user, WallTime expires, std::string_view private_key,
                              int64_t key_number) {
  const Result<RsaKey> key = DecodeKey(private_key, EVP_PKEY_KEYPAIR);
  if (!key.ok()) return key.status();
  wire::Token contents;
  contents.set_expire_unix_epoch_seconds(UnixSeconds(expires));
  contents.mutable_authn()->set_username(std::string(user));
  wire::SignedToken token;
  token.set_token_data(contents.SerializeAsString());
  token.set_signing_key_seq_num(key_number);

  std::string& signature = *token.mutable_signature();
  auto size = static_cast<size_t>(EVP_PKEY_get_size(key->get()));
  signature.resize(size);
  const Digest digest(EVP_MD_CTX_new());
  if (digest == nullptr || EVP_DigestSignInit(digest.get(), nullptr, EVP_sha256(), nullptr, key->get()) != 1 ||
      EVP_DigestSign(digest.get(), internal::AsWritableBytes(signature), &size, AsBytes(token.token_data()),
                     token.token_data().size()) != 1) {
    return internal::OpenSslError(StatusCode::kRuntimeError, "cannot sign the token");
  }
  return token.SerializeAsString();
}

Status TokenVerifier::AddKey(int64_t key_number, std::string public_key, WallTime expires) {
  const Result<RsaKey> key = DecodeKey(public_key, EVP_PKEY_PUBLIC_KEY);
  if (!key.ok()) return key.status();
  if (const int bits = EVP_PKEY_get_bits(key->get()); bits < kLeastRsaBits) {
    return Status::InvalidArgument("the key has " + std::to_string(bits) + " bits, and one under " +
                                   std::to_string(kLeastRsaBits) + " can be broken");
  }
  const std::lock_guard lock(mutex_);
  keys_[key_number] = {std::move(public_key), expires};
  return {};
}

void TokenVerifier::RemoveKey(int64_t key_number) {
  const std::lock_guard lock(mutex_);
  keys_.erase(key_number);
}

Result<std::string> TokenVerifier::Authenticate(std::string_view token) {
  wire::SignedToken signed_token;
  if (!internal::ParseMessage(token, &signed_token).ok()) return Status::NotAuthorized("the token cannot be read");
  const std::string key_name = "key " + std::to_string(signed_token.signing_key_seq_num());
  std::unique_lock lock(mutex_);
  const auto found = keys_.find(signed_token.signing_key_seq_num());
  if (found == keys_.end()) return Status::ServiceUnavailable("the token was signed with unknown " + key_name);
  const Key key = found->second;
  lock.unlock();

  const WallTime now = std::chrono::system_clock::now();
  if (key.expires <= now) return Status::NotAuthorized("the token was signed with expired " + key_name);
  if (!HasValidSignature(signed_token, key.encoded)) return Status::NotAuthorized("the token's signature is wrong");
  wire::Token contents;
  if (!internal::ParseMessage(signed_token.token_data(), &contents).ok()) {
    return Status::NotAuthorized("the token cannot be read");
  }
  if (contents.expire_unix_epoch_seconds() < UnixSeconds(now)) return Status::NotAuthorized("the token has expired");
  if (contents.incompatible_features_size() > 0) {
    return Status::NotSupported("the token needs feature " + std::to_string(contents.incompatible_features(0)));
  }
  if (!contents.has_authn()) return Status::NotSupported("the token is not for authentication");
  return contents.authn().username();
}

WallTime TokenVerifier::ExpiryOf(std::string_view token) {
  wire::SignedToken signed_token;
  wire::Token contents;
  if (!internal::ParseMessage(token, &signed_token).ok() ||
      !internal::ParseMessage(signed_token.token_data(), &contents).ok()) {
    return {};
  }
  const std::lock_guard lock(mutex_);
  const auto key = keys_.find(signed_token.signing_key_seq_num());
  if (key == keys_.end()) return {};
  // It is good throughout its last second.
  return std::min(key->second.expires,
                  internal::FromUnixSeconds(static_cast<double>(contents.expire_unix_epoch_seconds()) + 1));
}

}  // namespace krpc
