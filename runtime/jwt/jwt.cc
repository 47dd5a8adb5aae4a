#include <cjose/cjose.h>
#include <jansson.h>
#include <krpc/jwt.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

namespace krpc {
namespace {

using Json = std::unique_ptr<json_t, decltype([](json_t* json) { json_decref(json); })>;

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

Result<Key> ImportKey(const json_t* entry) {
  const std::unique_ptr<char, decltype(&std::free)> text(json_dumps(entry, JSON_COMPACT), &std::free);
  cjose_err error{};
  cjose_jwk_t* const key =
      text == nullptr ? nullptr : cjose_jwk_import(text.get(), std::string_view(text.get()).size(), &error);
  const std::string id(TextAt(entry, "kid"));
  if (key == nullptr) return Status::InvalidArgument("key \"" + id + "\" is malformed");
  return Key{id, std::string(TextAt(entry, "alg")), {key, &cjose_jwk_release}};
}

// The token names its algorithm, so that must be checked against the key: never "none", nor a public key as a secret.
bool Suits(const Key& key, std::string_view id, std::string_view algorithm) {
  if ((!id.empty() && id != key.id) || (!key.algorithm.empty() && algorithm != key.algorithm)) return false;
  if (cjose_jwk_get_kty(key.material.get(), nullptr) == CJOSE_JWK_KTY_EC) return algorithm.starts_with("ES");
  return algorithm.starts_with("RS") || algorithm.starts_with("PS");
}

Result<Json> VerifiedClaims(std::string_view token, const std::vector<Key>& keys) {
  token = token.substr(0, token.find_last_not_of(" \r\n") + 1);  // As when it was read from a file.
  cjose_err error{};
  const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> jws(
      token.empty() ? nullptr : cjose_jws_import(token.data(), token.size(), &error), &cjose_jws_release);
  if (jws == nullptr) return Status::NotAuthorized("the JWT is malformed or unsigned");
  const json_t* const header = cjose_jws_get_protected(jws.get());
  if (json_object_get(header, "crit") != nullptr) return Status::NotAuthorized("the JWT needs an unknown extension");
  const bool is_signed = std::ranges::any_of(keys, [&](const Key& key) {
    return Suits(key, TextAt(header, "kid"), TextAt(header, "alg")) &&
           cjose_jws_verify(jws.get(), key.material.get(), &error);
  });
  if (!is_signed) return Status::NotAuthorized("the JWT is not signed by a known key");

  uint8_t* payload = nullptr;
  size_t size = 0;
  cjose_jws_get_plaintext(jws.get(), &payload, &size, &error);
  Json claims(json_loadb(reinterpret_cast<const char*>(payload), size, JSON_REJECT_DUPLICATES, nullptr));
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
  const auto skew = static_cast<double>(options.clock_skew.count());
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
  const json_t* const entries = json_object_get(set.get(), "keys");
  for (size_t i = 0; i < json_array_size(entries); ++i) {
    const json_t* const entry = json_array_get(entries, i);
    if ((TextAt(entry, "kty") != "RSA" && TextAt(entry, "kty") != "EC") || TextAt(entry, "use") == "enc") continue;
    Result<Key> key = ImportKey(entry);
    if (!key.ok()) return key.status();
    keys.push_back(std::move(*key));
  }
  if (keys.empty()) return Status::InvalidArgument("its \"keys\" hold no RSA or EC key for signing");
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

}  // namespace krpc
