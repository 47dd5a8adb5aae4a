// The client's side of negotiation. Whatever a server sends, the client goes on only as its policy allows, and its
// token reaches no other server than the one that it meant.
#include <array>
#include <optional>

#include "call/error.h"
#include "puppet.h"
#include "security/sasl.h"
#include "target.h"
#include "wire/krpc/client_negotiation.h"
#include "wire/krpc/error_body.h"

namespace krpc::fuzz {
namespace {

constexpr const char* kSecretToken = "the secret token";
constexpr const char* kClaimedUser = "alice on trust";

bool token_was_fetched = false;

enum ClientKind {
  kClearClient,
  kSelfSignedClient,
  kOnlyTls,
  kCertified,
  kWithTokens,
  kStrictClient,
  kNameOnly,
  kCertifiedByDefault,
  kClientKinds
};

std::shared_ptr<const internal::ClientPolicy> LoadClientPolicy(int kind) {
  ClientSecurity security{.allow_unauthenticated = kind != kCertifiedByDefault};
  if (kind == kClearClient) security.encryption = Requirement::kDisabled;
  if (kind == kOnlyTls || kind == kStrictClient) security.encryption = Requirement::kRequired;
  if (kind == kStrictClient) security.authentication = Requirement::kRequired;
  if (kind == kNameOnly) security.authentication = Requirement::kDisabled;
  if (kind >= kCertified) {
    security.tls = TlsOptionsOf(kind == kWithTokens ? Identity::kDefault : Identity::kTrusted, /*with_authority=*/true);
  }
  if (kind >= kWithTokens && kind != kCertifiedByDefault) {
    security.signed_token = security.jwt = []() -> Result<std::string> {
      token_was_fetched = true;
      return std::string(kSecretToken);
    };
  }
  return *internal::ClientPolicy::Load(kClaimedUser, security);
}

// Gives whether the client went on to calls.
bool Connect(std::string_view input) {
  static const auto kPolicies = [] {
    std::array<std::shared_ptr<const internal::ClientPolicy>, kClientKinds> policies;
    for (int kind = 0; kind < kClientKinds; ++kind) policies[kind] = LoadClientPolicy(kind);
    return policies;
  }();
  const int choice = TakeByte(input);
  const auto& policy = kPolicies[choice % kClientKinds];
  const bool is_local = choice / kClientKinds % 2 == 1;
  token_was_fetched = false;
  std::optional<internal::ClientNegotiation> client;
  const Transcript transcript = Play(internal::Side::kServer, input, [&]() -> internal::Negotiation& {
    return client.emplace(policy, kCertifiedHost, is_local);
  });

  const ClientSecurity& security = policy->security;
  const auto shows = [&](const char* text) { return transcript.output.find(text) != std::string::npos; };
  const bool server_is_right = transcript.sent_tls_flight && transcript.identity == Identity::kTrusted;
  FUZZ_CHECK(!shows(kSecretToken));
  if (token_was_fetched) FUZZ_CHECK(server_is_right && security.authentication != Requirement::kDisabled);
  if (security.encryption == Requirement::kRequired) FUZZ_CHECK(!shows(kClaimedUser));
  if (!transcript.done) return false;
  if (policy->verifies_server()) FUZZ_CHECK(server_is_right && transcript.encrypted);
  if (security.encryption == Requirement::kRequired || policy->has_tokens()) FUZZ_CHECK(transcript.encrypted);
  return true;
}

// A server that follows the protocol. `last` is its answer to the client's proof; a certificate gets none.
// With no `version`, it does not offer TLS.
std::string ServerScript(int kind, bool is_local, std::optional<wire::Negotiate::Step> last,
                         std::optional<TlsVersion> version, Identity identity, Pace pace = Pace::kInTurn) {
  using Step = wire::Negotiate;
  Step reply = NewStep(Step::NEGOTIATE);
  for (const Step::Feature feature : {Step::TLS, Step::TLS_AUTHENTICATION_ONLY, Step::CANCEL, Step::METADATA}) {
    if (version || feature != Step::TLS) reply.add_supported_features(feature);
  }
  Step::AuthenticationType& type = *reply.add_authn_types();
  if (!last) type.mutable_certificate();
  if (last == Step::TOKEN_EXCHANGE) type.mutable_token();
  if (last == Step::JWT_EXCHANGE) type.mutable_jwt();
  if (last == Step::SASL_SUCCESS) {
    type.mutable_sasl();
    for (const char* mechanism : {"GSSAPI", "PLAIN"}) reply.add_sasl_mechanisms()->set_mechanism(mechanism);
  }

  Script script((is_local ? kClientKinds : 0) + kind, identity, version.value_or(TlsVersion::k1_3));
  script.Add(reply);
  if (version && kind != kClearClient) script.AddHandshake(pace);
  if (!is_local || kind != kSelfSignedClient) script.Add(Move::kEncrypt);
  if (last) script.Add(NewStep(*last));
  return script
      .Add(Move::kLastWord,
           internal::ErrorBody(*internal::MakeError(RpcErrorCode::kUnauthorized, Status::Aborted("no"))))
      .input();
}

std::vector<std::string> ClientSeeds(const std::vector<Capture>& captures) {
  using Step = wire::Negotiate;
  std::vector<std::string> seeds;
  // If these stopped connecting, the fuzzer would go on passing while it saw next to nothing.
  const auto add = [&seeds](bool connects, const std::string& seed) {
    FUZZ_CHECK(Connect(seed) == connects);
    seeds.push_back(seed);
  };
  for (int kind = 0; kind < kClientKinds; ++kind) {
    add(kind <= kSelfSignedClient, ServerScript(kind, true, Step::SASL_SUCCESS, std::nullopt, Identity::kDefault));
  }
  for (const Pace pace : {Pace::kEager, Pace::kEagerInClear}) {
    add(pace == Pace::kEager,
        ServerScript(kOnlyTls, false, Step::SASL_SUCCESS, TlsVersion::k1_2, Identity::kDefault, pace));
  }
  for (const TlsVersion version : {TlsVersion::k1_2, TlsVersion::k1_3}) {
    for (const bool is_local : {false, true}) {
      for (int kind = 0; kind < kClientKinds; ++kind) {
        const Identity identity = kind < kCertified ? Identity::kDefault : Identity::kTrusted;
        add(kind != kStrictClient && kind != kCertifiedByDefault,
            ServerScript(kind, is_local, Step::SASL_SUCCESS, version, identity));
      }
      add(true, ServerScript(kCertified, is_local, std::nullopt, version, Identity::kTrusted));
    }
    add(true, ServerScript(kStrictClient, false, Step::JWT_EXCHANGE, version, Identity::kTrusted));
    for (int i = 0; i < kIdentities; ++i) {
      const auto identity = static_cast<Identity>(i);
      add(identity == Identity::kTrusted, ServerScript(kWithTokens, true, Step::TOKEN_EXCHANGE, version, identity));
    }
  }
  for (const Capture& capture : captures) {
    seeds.push_back(Script(kClearClient).Add(Move::kBytes, capture.from_server).input());
  }
  return seeds;
}

}  // namespace

const Target kClientTarget = {"client", ClientSeeds, [](std::string_view input) { Connect(input); }};

}  // namespace krpc::fuzz
