#include "gate.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "base/wall_time.h"
#include "io/host_header.h"
#include "security/identity.h"
#include "server/server_core.h"

namespace krpc::http {
namespace {

constexpr size_t kMostKnownTokens = 128;

Gate::Verdict Unproven(const Status& cause) {
  const RpcErrorCode code =
      cause.IsServiceUnavailable() ? RpcErrorCode::kUnavailable : RpcErrorCode::kInvalidAuthenticationToken;
  return {.refusal = internal::MakeError(code, cause)};
}

}  // namespace

bool TakesCertificates(const internal::ServerPolicy& policy) {
  return internal::HasCa(policy.security.tls) && policy.security.authentication != Requirement::kDisabled;
}

Gate::Gate(const internal::Session& session, std::shared_ptr<const internal::ServerPolicy> policy, const Link& link,
           OnVerdict on_verdict)
    : session_(session),
      policy_(std::move(policy)),
      on_verdict_(std::move(on_verdict)),
      is_encrypted_(link.tls() != nullptr),
      is_local_(internal::IsWithinOneMachine(session.local_address(), session.remote_address())),
      is_trusted_(policy_->trusts(session.remote_address(), is_local_)),
      unix_uid_(session.local_address().is_unix() ? link.socket().PeerUid() : std::nullopt) {
  if (!is_encrypted_ || !TakesCertificates(*policy_)) return;
  Result<Certificate> shown = link.tls()->PeerCertificate();
  certificate_fault_ = shown.status();
  if (shown.ok()) certificate_ = std::make_shared<const Certificate>(std::move(*shown));
}

bool Gate::takes_tokens() const {
  return policy_->security.jwts != nullptr && policy_->security.authentication != Requirement::kDisabled;
}

bool Gate::AnswersToName(std::string_view host) const {
  if (!policy_->serves_this_machine_freely() || session_.local_address().is_unix()) return true;
  const std::string name = internal::LowerCase(internal::HostOf(host));
  return name.empty() || name == "localhost" || internal::IsNumericHost(name);
}

std::optional<Gate::Verdict> Gate::Ask(const std::string& token, TimePoint now) {
  if (const auto found = known_.find(token); found != known_.end()) {
    if (found->second.user == nullptr) return std::nullopt;
    if (now < found->second.until) return Verdict{found->second.user};
    known_.erase(found);
  }
  const Result<Check> check = ChooseCheck(token);
  if (!check.ok()) return Unproven(check.status());
  if (*check == nullptr) {
    known_[token] = {std::make_shared<const RemoteUser>("anonymous"), kNoDeadline, nullptr};
    return Verdict{known_[token].user};
  }
  if (known_.size() >= kMostKnownTokens)
    std::erase_if(known_, [](const auto& it) { return it.second.user != nullptr; });
  if (known_.size() >= kMostKnownTokens) {
    return Unproven(Status::ServiceUnavailable("128 tokens of this connection are being checked already"));
  }
  known_[token].checking = session_.server().authentication_pool().Run<Result<Proof>>(
      session_.loop(), *check, [this, token](const Result<Proof>& proof) { OnChecked(token, proof); });
  return std::nullopt;
}

Result<Gate::Check> Gate::ChooseCheck(const std::string& token) {
  const ServerSecurity& security = policy_->security;
  if (!is_encrypted_ && (security.encryption == Requirement::kRequired || !is_trusted_ || !token.empty())) {
    return Status::NotAuthorized(token.empty() ? "the server requires TLS" : "a token must be sent over TLS");
  }
  if (certificate_ != nullptr && certificate_->expires <= std::chrono::system_clock::now()) {
    has_expired_ = true;
    return Status::ServiceUnavailable("the connection's certificate has expired; open another");
  }
  if (!token.empty()) {
    return Check([jwts = security.jwts, token]() -> Result<Proof> {
      WallTime expires;
      const Result<std::string> name = internal::Identify(*jwts, token, expires);
      if (!name.ok()) return name.status();
      return Proof{RemoteUser(*name, RemoteUser::AUTHN_TOKEN), expires};
    });
  }
  const bool needs_no_proof = policy_->needs_no_proof(is_trusted_, is_local_);
  if (certificate_ != nullptr) {
    return Check([policy = policy_, certificate = certificate_, needs_no_proof]() -> Result<Proof> {
      const Result<std::string> name = internal::Identify(policy->security.user_from_certificate, *certificate);
      if (name.ok()) return Proof{RemoteUser(*name, RemoteUser::CLIENT_CERT), WallTime::max()};
      if (!needs_no_proof || name.status().IsServiceUnavailable()) return name.status();
      return Proof{RemoteUser("anonymous"), WallTime::max()};
    });
  }
  if (!needs_no_proof) {
    std::string accepted = TakesCertificates(*policy_) ? "a client certificate" : "";
    if (takes_tokens()) accepted += accepted.empty() ? "a bearer JWT" : " or a bearer JWT";
    return Status::NotAuthorized(
        "the server requires authentication, " +
        (accepted.empty() ? "and has neither a CA nor a JWT verifier for HTTP" : "over TLS with " + accepted) +
        (certificate_fault_.ok() ? "" : "; " + certificate_fault_.message()));
  }
  if (!unix_uid_) return Check();
  return Check([uid = *unix_uid_] { return Proof{internal::RemoteUserParts::OfUnixUser(uid), WallTime::max()}; });
}

void Gate::OnChecked(const std::string& token, const Result<Proof>& proof) {
  known_.erase(token);
  if (!proof.ok()) return on_verdict_(token, Unproven(proof.status()));
  const auto user =
      std::make_shared<const RemoteUser>(internal::RemoteUserParts::WithCertificate(proof->user, certificate_));
  const WallTime expires = certificate_ != nullptr ? std::min(proof->expires, certificate_->expires) : proof->expires;
  known_[token] = {user, internal::After(session_.loop()->Now(), internal::LifetimeOf(expires)), nullptr};
  on_verdict_(token, {user});
}

}  // namespace krpc::http
