#include <cjose/cjose.h>
#include <jansson.h>
#include <krpc/jwt.h>
#include <openssl/bn.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "base/wall_time.h"

namespace krpc {
namespace {

using Json = std::unique_ptr<json_t, decltype([](json_t* json) { json_decref(json); })>;

using Jws = std::unique_ptr<cjose_jws_t, decltype([](cjose_jws_t* jws) { cjose_jws_release(jws); })>;

// RFC 7518, section 3.3.
constexpr int kLeastRsaBits = 2048;

struct Key {
  std::string id;
  std::string algorithm;  // Empty if the key does not say.
  std::shared_ptr<const cjose_jwk_t> material;
};

// Empty unless `json` is a string.
std::string_view TextOf(const json_t* json) {
  return json_is_string(json) ? std::string_view(json_string_value(json), json_string_length(json)) : "";
}

std::string_view TextAt(const json_t* object, const char* name) { return TextOf(json_object_get(object, name)); }

// cjose counts the bytes of the modulus, of which the first may be nearly empty.
int ModulusBits(const json_t* entry) {
  const std::string_view encoded = TextAt(entry, "n");
  uint8_t* bytes = nullptr;
  size_t size = 0;
  if (!cjose_base64url_decode(encoded.data(), encoded.size(), &bytes, &size, nullptr)) return 0;
  BIGNUM* const modulus = BN_bin2bn(bytes, static_cast<int>(size), nullptr);
  const int bits = modulus == nullptr ? 0 : BN_num_bits(modulus);
  BN_free(modulus);
  cjose_get_dealloc()(bytes);
  return bits;
}

// A failure says why the key cannot be used, in words that follow its name.
Result<Key> ImportKey(const json_t* entry) {
  const std::string_view type = TextAt(entry, "kty");
  if (type != "RSA" && type != "EC") return Status::NotSupported("is neither RSA nor EC");
  if (TextAt(entry, "use") == "enc") return Status::NotSupported("is not for signing");
  const std::unique_ptr<char, decltype(&std::free)> text(json_dumps(entry, JSON_COMPACT), &std::free);
  cjose_err error{};
  cjose_jwk_t* const key =
      text == nullptr ? nullptr : cjose_jwk_import(text.get(), std::string_view(text.get()).size(), &error);
  if (key == nullptr) return Status::NotSupported("is malformed, or on a curve that is not supported");
  Key imported{std::string(TextAt(entry, "kid")), std::string(TextAt(entry, "alg")), {key, &cjose_jwk_release}};
  if (const int bits = ModulusBits(entry); type == "RSA" && bits < kLeastRsaBits) {
    return Status::NotSupported("has " + std::to_string(bits) + " bits, and needs " + std::to_string(kLeastRsaBits));
  }
  return imported;
}

// The token names its algorithm, so that must be checked against the key: never "none", nor a public key as a secret.
bool Suits(const Key& key, std::string_view id, std::string_view algorithm) {
  if ((!id.empty() && id != key.id) || (!key.algorithm.empty() && algorithm != key.algorithm)) return false;
  if (cjose_jwk_get_kty(key.material.get(), nullptr) == CJOSE_JWK_KTY_EC) return algorithm.starts_with("ES");
  return algorithm.starts_with("RS") || algorithm.starts_with("PS");
}

Jws ImportToken(std::string_view token) {
  token = token.substr(0, token.find_last_not_of(" \r\n") + 1);  // As when it was read from a file.
  return Jws(token.empty() ? nullptr : cjose_jws_import(token.data(), token.size(), nullptr));
}

// Null unless they are JSON.
Json ClaimsOf(const Jws& jws) {
  uint8_t* payload = nullptr;
  size_t size = 0;
  if (!cjose_jws_get_plaintext(jws.get(), &payload, &size, nullptr)) return nullptr;
  return Json(json_loadb(reinterpret_cast<const char*>(payload), size, JSON_REJECT_DUPLICATES, nullptr));
}

Result<Json> VerifiedClaims(std::string_view token, const std::vector<Key>& keys) {
  const Jws jws = ImportToken(token);
  if (jws == nullptr) return Status::NotAuthorized("the JWT is malformed or unsigned");
  const json_t* const header = cjose_jws_get_protected(jws.get());
  if (json_object_get(header, "crit") != nullptr) return Status::NotAuthorized("the JWT needs an unknown extension");
  const bool is_signed = std::ranges::any_of(keys, [&](const Key& key) {
    return Suits(key, TextAt(header, "kid"), TextAt(header, "alg")) &&
           cjose_jws_verify(jws.get(), key.material.get(), nullptr);
  });
  if (!is_signed) return Status::NotAuthorized("the JWT is not signed by a known key");
  Json claims = ClaimsOf(jws);
  if (!json_is_object(claims.get())) return Status::NotAuthorized("the JWT's claims are not a JSON object");
  return claims;
}

bool HasAudience(const json_t* claims, std::string_view audience) {
  const json_t* const value = json_object_get(claims, "aud");
  for (size_t i = 0; i < json_array_size(value); ++i) {
    if (TextOf(json_array_get(value, i)) == audience) return true;
  }
  return TextOf(value) == audience;
}

Status CheckClaims(const json_t* claims, const JwtOptions& options) {
  const double now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  const auto skew = std::chrono::duration<double>(options.clock_skew).count();
  const json_t* const expires = json_object_get(claims, "exp");
  const json_t* const begins = json_object_get(claims, "nbf");
  if (!json_is_number(expires)) return Status::NotAuthorized("the JWT has no `exp`");
  if (json_number_value(expires) + skew <= now) return Status::NotAuthorized("the JWT has expired");
  if (begins != nullptr && (!json_is_number(begins) || json_number_value(begins) - skew > now)) {
    return Status::NotAuthorized("the JWT is not valid yet");
  }
  if (!options.issuer.empty() && TextAt(claims, "iss") != options.issuer) {
    return Status::NotAuthorized("the JWT's issuer is not " + options.issuer);
  }
  // RFC 7519, section 4.1.3.
  if (options.audience.empty() && json_object_get(claims, "aud") != nullptr) {
    return Status::NotAuthorized("the JWT names an audience, and this server has none (JwtOptions::audience)");
  }
  if (!options.audience.empty() && !HasAudience(claims, options.audience)) {
    return Status::NotAuthorized("the JWT's audience does not include " + options.audience);
  }
  return TextAt(claims, "sub").empty() ? Status::NotAuthorized("the JWT has no `sub`") : Status();
}

Result<std::vector<Key>> ReadKeys(const std::string& path) {
  json_error_t error{};
  const Json set(json_load_file(path.c_str(), 0, &error));
  if (set == nullptr) {
    return Status::InvalidArgument(error.line > 0 ? "line " + std::to_string(error.line) + ": " + error.text
                                                  : error.text);
  }
  std::vector<Key> keys;
  std::string passed_over;
  const json_t* const entries = json_object_get(set.get(), "keys");
  for (size_t i = 0; i < json_array_size(entries); ++i) {
    // RFC 7517, section 5: a key that cannot be used does not spoil the others.
    Result<Key> key = ImportKey(json_array_get(entries, i));
    if (key.ok()) keys.push_back(std::move(*key));
    if (!key.ok()) passed_over += "; key " + std::to_string(i + 1) + " " + key.status().message();
  }
  if (keys.empty()) return Status::InvalidArgument("its \"keys\" hold no RSA or EC key that can be used" + passed_over);
  return keys;
}

}  // namespace

struct JwtVerifier::Keys {
  std::vector<Key> list;
};

Result<std::shared_ptr<JwtVerifier>> JwtVerifier::Create(JwtOptions options) {
  std::shared_ptr<JwtVerifier> verifier(new JwtVerifier(std::move(options)));
  KRPC_RETURN_IF_ERROR(verifier->Reload());
  return verifier;
}

Status JwtVerifier::Reload() {
  Result<std::vector<Key>> keys = ReadKeys(options_.jwks_file);
  if (!keys.ok()) return keys.status().Prepend("cannot load jwks_file " + options_.jwks_file);
  const std::lock_guard lock(mutex_);
  keys_ = std::make_shared<const Keys>(Keys{std::move(*keys)});
  return {};
}

Result<std::string> JwtVerifier::Authenticate(std::string_view token) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Keys> keys = keys_;
  lock.unlock();
  const Result<Json> claims = VerifiedClaims(token, keys->list);
  if (!claims.ok()) return claims.status();
  KRPC_RETURN_IF_ERROR(CheckClaims(claims->get(), options_));
  return std::string(TextAt(claims->get(), "sub"));
}

WallTime JwtVerifier::ExpiryOf(std::string_view token) {
  const Json claims = ClaimsOf(ImportToken(token));
  const double expires = json_number_value(json_object_get(claims.get(), "exp"));
  return internal::FromUnixSeconds(expires + std::chrono::duration<double>(options_.clock_skew).count());
}

}  // namespace krpc
