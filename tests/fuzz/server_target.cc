// The server's side of negotiation. Whatever a client sends, it gets in only as the policy allows.
#include <krpc/signed_token.h>

#include <algorithm>
#include <optional>

#include "puppet.h"
#include "security/sasl.h"
#include "target.h"
#include "wire/krpc/server_negotiation.h"

namespace krpc::fuzz {
namespace {

constexpr std::string_view kGoodJwt = "a good JWT";
constexpr const char* kJwtUser = "judy";

class OneJwt final : public Authenticator {
 public:
  Result<std::string> Authenticate(std::string_view token) override {
    if (token == kGoodJwt) return std::string(kJwtUser);
    return Status::NotAuthorized("it is not the JWT");
  }
};

// Only the text of these addresses is used. There is no socket.
enum ClientPlace { kLoopback, kTrustedSubnet, kElsewhere, kPlaces };
constexpr const char* kClientAddresses[kPlaces] = {"127.0.0.1:1", "192.0.2.2:1", "198.51.100.1:1"};

enum ServerKind {
  kClearServer,
  kSelfSigned,
  kSelfSignedOnlyTls,
  kAuthenticating,
  kStrictServer,
  kTrusting,
  kVerifyingByDefault,
  kServerKinds
};

std::shared_ptr<const internal::ServerPolicy> LoadServerPolicy(int kind) {
  ServerSecurity security{.trusted_subnets = {{"127.0.0.0/8", "192.0.2.0/24"}}};
  if (kind == kVerifyingByDefault) security.trusted_subnets.reset();
  if (kind == kClearServer) security.encryption = Requirement::kDisabled;
  if (kind == kSelfSignedOnlyTls || kind == kStrictServer) security.encryption = Requirement::kRequired;
  if (kind == kStrictServer) security.authentication = Requirement::kRequired;
  if (kind == kTrusting) security.authentication = Requirement::kDisabled;
  if (kind >= kAuthenticating) {
    security.tls = TlsOptionsOf(Identity::kTrusted, /*with_authority=*/true);
    const auto verifier = std::make_shared<TokenVerifier>();
    FUZZ_CHECK(verifier->AddKey(kSigningKeyNumber, PublicSigningKey()).ok());
    security.signed_tokens = verifier;
    security.jwts = std::make_shared<OneJwt>();
  }
  RewindRandomness();
  return *internal::ServerPolicy::Load(security);
}

bool Vouches(const std::string& contents, const std::string& user) {
  wire::Token token;
  return internal::ParseMessage(contents, &token).ok() && token.authn().username() == user &&
         token.incompatible_features_size() == 0 && token.expire_unix_epoch_seconds() > 1'700'000'000;
}

void CheckAdmission(const ServerSecurity& security, int place, const RemoteUser& user, const Transcript& transcript) {
  const std::string& name = user.username();
  FUZZ_CHECK(!name.empty() && name.size() <= 255 && name.find('\0') == std::string::npos);
  if (security.encryption == Requirement::kRequired || place == kElsewhere) FUZZ_CHECK(transcript.encrypted);
  if (transcript.encrypted) FUZZ_CHECK(!transcript.sent_encrypted.empty());
  if (user.authenticated_by() == RemoteUser::UNAUTHENTICATED) {
    return FUZZ_CHECK(security.authentication != Requirement::kRequired && security.trusted_subnets &&
                      place != kElsewhere);
  }
  FUZZ_CHECK(security.authentication != Requirement::kDisabled && transcript.sent_tls_flight);
  FUZZ_CHECK(transcript.encrypted || place == kLoopback);
  if (user.authenticated_by() == RemoteUser::CLIENT_CERT) {
    return FUZZ_CHECK(transcript.identity == Identity::kTrusted && name == kCertifiedUser);
  }
  FUZZ_CHECK(user.authenticated_by() == RemoteUser::AUTHN_TOKEN);
  FUZZ_CHECK(name == kJwtUser || std::ranges::any_of(transcript.signed_contents, [&](const std::string& contents) {
               return Vouches(contents, name);
             }));
}

// Gives whether the client got in.
bool Serve(std::string_view input) {
  static const auto kPolicies = [] {
    std::array<std::shared_ptr<const internal::ServerPolicy>, kServerKinds> policies;
    for (int kind = 0; kind < kServerKinds; ++kind) policies[kind] = LoadServerPolicy(kind);
    return policies;
  }();
  const int choice = TakeByte(input);
  const auto& policy = kPolicies[choice % kServerKinds];
  const int place = choice / kServerKinds % kPlaces;
  std::optional<internal::ServerNegotiation> server;
  const Transcript transcript = Play(internal::Side::kClient, input, [&]() -> internal::Negotiation& {
    return server.emplace(policy, "192.0.2.1:1", kClientAddresses[place]);
  });
  if (transcript.done) CheckAdmission(policy->security, place, server->user(), transcript);
  return transcript.done;
}

// With kByCertificateOrJwt, it expects its certificate to be passed over.
enum Proof { kByName, kByCertificate, kByCertificateOrJwt, kByToken, kByExpiredToken, kByJwt };

// A client that follows the protocol. With no `version`, it does not offer TLS.
std::string ClientScript(int kind, int place, Proof proof, std::optional<TlsVersion> version,
                         Identity identity = Identity::kDefault, Pace pace = Pace::kInTurn) {
  const bool has_jwt = proof == kByJwt || proof == kByCertificateOrJwt;
  const bool has_token = proof == kByToken || proof == kByExpiredToken;
  using Step = wire::Negotiate;
  Step offer = NewStep(Step::NEGOTIATE);
  for (const Step::Feature feature : {Step::TLS, Step::TLS_AUTHENTICATION_ONLY, Step::CANCEL, Step::METADATA}) {
    if (version || feature != Step::TLS) offer.add_supported_features(feature);
  }
  offer.add_authn_types()->mutable_sasl();
  if (proof == kByCertificate || proof == kByCertificateOrJwt) offer.add_authn_types()->mutable_certificate();
  if (proof == kByCertificateOrJwt) offer.add_supported_features(Step::TERMS);
  if (has_token) offer.add_authn_types()->mutable_token();
  if (has_jwt) offer.add_authn_types()->mutable_jwt();

  Script script(place * kServerKinds + kind, identity, version.value_or(TlsVersion::k1_3));
  script.Add(Move::kBytes, internal::kConnectionHeader).Add(offer);
  if (version) script.AddHandshake(pace);
  if (place != kLoopback || kind == kSelfSignedOnlyTls || kind >= kAuthenticating) script.Add(Move::kEncrypt);
  if (proof == kByName) {
    Step initiate = NewStep(Step::SASL_INITIATE);
    initiate.add_sasl_mechanisms()->set_mechanism("PLAIN");
    initiate.set_token(internal::PlainToken("alice"));
    script.Add(initiate);
  } else if (has_token) {
    wire::Token token;
    token.set_expire_unix_epoch_seconds(proof == kByToken ? int64_t{1} << 40 : 1);
    token.mutable_authn()->set_username("tom");
    script.Add(Move::kToken, token.SerializeAsString());
  } else if (has_jwt) {
    Step exchange = NewStep(Step::JWT_EXCHANGE);
    exchange.mutable_jwt_raw()->set_jwt_data(std::string(kGoodJwt));
    script.Add(exchange);
  }
  return script.Add(Move::kLastWord).Add(Move::kBytes, "a call").input();
}

std::vector<std::string> ServerSeeds(const std::vector<Capture>& captures) {
  std::vector<std::string> seeds;
  // If these stopped getting in, the fuzzer would go on passing while it saw next to nothing.
  const auto add = [&seeds](bool gets_in, const std::string& seed) {
    FUZZ_CHECK(Serve(seed) == gets_in);
    seeds.push_back(seed);
  };
  for (int kind = 0; kind < kServerKinds; ++kind) {
    for (const int place : {kLoopback, kTrustedSubnet, kElsewhere}) {
      const bool allowed =
          place != kElsewhere && kind != kSelfSignedOnlyTls && kind != kStrictServer && kind != kVerifyingByDefault;
      add(allowed, ClientScript(kind, place, kByName, std::nullopt));
    }
  }
  for (const Pace pace : {Pace::kEager, Pace::kEagerInClear}) {
    add(pace == Pace::kEager,
        ClientScript(kSelfSignedOnlyTls, kLoopback, kByName, TlsVersion::k1_3, Identity::kDefault, pace));
  }
  add(false, ClientScript(kStrictServer, kLoopback, kByName, TlsVersion::k1_3));
  add(false, ClientScript(kStrictServer, kLoopback, kByExpiredToken, TlsVersion::k1_3));
  for (const TlsVersion version : {TlsVersion::k1_2, TlsVersion::k1_3}) {
    for (const int kind : {kSelfSigned, kSelfSignedOnlyTls, kTrusting}) {
      for (const int place : {kLoopback, kTrustedSubnet, kElsewhere}) {
        add(place != kElsewhere, ClientScript(kind, place, kByName, version));
      }
    }
    for (const auto& [kind, place] : {std::pair(kAuthenticating, kLoopback), std::pair(kStrictServer, kElsewhere),
                                      std::pair(kVerifyingByDefault, kTrustedSubnet)}) {
      add(true, ClientScript(kind, place, kByToken, version));
      add(true, ClientScript(kind, place, kByJwt, version));
      for (const Identity identity : {Identity::kMisnamed, Identity::kForged}) {
        add(true, ClientScript(kind, place, kByCertificateOrJwt, version, identity));
      }
      for (int i = 0; i < kIdentities; ++i) {
        const auto identity = static_cast<Identity>(i);
        add(identity == Identity::kTrusted, ClientScript(kind, place, kByCertificate, version, identity));
      }
    }
  }
  for (const Capture& capture : captures) {
    seeds.push_back(Script(kClearServer).Add(Move::kBytes, capture.from_client).input());
  }
  return seeds;
}

}  // namespace

const Target kServerTarget = {"server", ServerSeeds, [](std::string_view input) { Serve(input); }};

}  // namespace krpc::fuzz
