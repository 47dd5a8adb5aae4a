#include "security/policy.h"

#include <glog/logging.h>

#include <utility>

#include "security/kerberos.h"
#include "security/sasl.h"

namespace krpc {

WallTime Authenticator::ExpiryOf(std::string_view /*token*/) {
  return std::chrono::system_clock::now() + std::chrono::minutes(1);
}

namespace internal {
namespace {

Result<std::optional<TlsContext>> LoadTls(Side side, const auto& security) {
  if (security.encryption == Requirement::kDisabled) {
    if (!HasCertificate(security.tls) && !HasCa(security.tls)) return std::optional<TlsContext>();
    return Status::InvalidArgument("a certificate or CA needs TLS, but encryption is disabled");
  }
  Result<TlsContext> context = TlsContext::Load(side, security.tls);
  if (!context.ok()) return context.status();
  return std::optional(std::move(*context));
}

Result<Subnets> LoadSubnets(const ServerSecurity& security) {
  if (security.trusted_subnets) return Subnets::Parse(*security.trusted_subnets);
  const bool chose_less_safety =
      security.authentication || security.allow_unauthenticated || security.encryption == Requirement::kDisabled;
  return chose_less_safety ? Subnets::Nearby() : Subnets();
}

}  // namespace

Result<std::shared_ptr<const ClientPolicy>> ClientPolicy::Load(std::string user, const ClientSecurity& security) {
  KRPC_RETURN_IF_ERROR(CheckUserName(user));
  const Result<std::optional<TlsContext>> tls = LoadTls(Side::kClient, security);
  if (!tls.ok()) return tls.status();
  auto policy = std::make_shared<const ClientPolicy>(ClientPolicy{std::move(user), security, *tls});
  if ((policy->has_tokens() || HasCertificate(security.tls)) && !policy->verifies_server()) {
    return Status::InvalidArgument(
        "a token or certificate is shown only to a verified server, so it needs tls.ca_file or tls.ca_pem");
  }
  return policy;
}

bool ClientPolicy::has_credentials() const {
  return HasCertificate(security.tls) || has_tokens() || !security.keytab_file.empty() || !security.principal.empty() ||
         !security.credential_cache.empty();
}

bool ClientPolicy::is_trusting() const {
  return security.authentication ? security.authentication != Requirement::kRequired : security.allow_unauthenticated;
}

// What looks like loopback may be a proxy to another machine, and a token is as good as a password.
bool ClientPolicy::allows_clear_loopback() const {
  return security.encryption != Requirement::kRequired && !has_tokens() &&
         !security.encrypt_loopback.value_or(has_credentials() || verifies_server());
}

Result<std::shared_ptr<const ServerPolicy>> ServerPolicy::Load(const ServerSecurity& security) {
  const Result<std::optional<TlsContext>> tls = LoadTls(Side::kServer, security);
  if (!tls.ok()) return tls.status();
  if ((security.signed_tokens || security.jwts || HasCa(security.tls)) && !HasCertificate(security.tls)) {
    return Status::InvalidArgument(
        "clients show a token or certificate only to a server that they can verify, so it needs tls.certificate_file "
        "or tls.certificate_pem");
  }
  if (security.user_from_certificate && !HasCa(security.tls)) {
    return Status::InvalidArgument("user_from_certificate needs tls.ca_file or tls.ca_pem, to verify certificates by");
  }
  if (!security.keytab_file.empty() && security.authentication != Requirement::kDisabled) {
    KRPC_RETURN_IF_ERROR(KerberosSession::ForServer(security).status().Prepend("keytab_file " + security.keytab_file));
  }
  Result<Subnets> subnets = LoadSubnets(security);
  if (!subnets.ok()) return subnets.status().Prepend("trusted_subnets");
  auto policy = std::make_shared<const ServerPolicy>(ServerPolicy{security, *tls, std::move(*subnets)});
  // It still starts, so that its clients are told why they are refused.
  LOG_IF(WARNING, security.authentication == Requirement::kRequired && !policy->verifies_clients())
      << "authentication is required, but with no tls.ca_file, keytab_file or token verifier, no client can get in";
  return policy;
}

bool ServerPolicy::verifies_clients() const {
  return HasCa(security.tls) || !security.keytab_file.empty() || security.signed_tokens || security.jwts;
}

bool ServerPolicy::is_trusting() const {
  if (security.authentication) return security.authentication != Requirement::kRequired;
  return security.allow_unauthenticated || security.trusted_subnets;
}

bool ServerPolicy::allows_clear_loopback(bool client_is_ours) const {
  return security.encryption != Requirement::kRequired &&
         !security.encrypt_loopback.value_or(client_is_ours && verifies_clients());
}

Status ServerPolicy::CheckCanListen(const Address& address) const {
  if (!serves_this_machine_freely() || address.is_unix() || IsLoopback(address)) return {};
  return Status::InvalidArgument(
      "other machines could reach " + address.ToString() +
      ", and this server has nothing to verify them by. Give it a CA (security.tls.ca_file), a keytab "
      "(security.keytab_file) or a token verifier, or else set security.allow_unauthenticated to let anyone in");
}

}  // namespace internal
}  // namespace krpc
