#include "negotiation/policy.h"

#include <glog/logging.h>

#include <utility>

#include "negotiation/sasl.h"
#include "security/kerberos.h"

namespace krpc::internal {
namespace {

Result<std::shared_ptr<TlsContext>> LoadTls(Side side, const auto& security) {
  const TlsOptions& tls = security.tls;
  if (security.encryption == Requirement::kDisabled) {
    if (tls.certificate_file.empty() && tls.ca_file.empty()) return std::shared_ptr<TlsContext>();
    return Status::InvalidArgument("tls.certificate_file and tls.ca_file need TLS, but encryption is disabled");
  }
  auto context = std::make_shared<TlsContext>(side, tls);
  KRPC_RETURN_IF_ERROR(context->Load());
  return context;
}

}  // namespace

Result<std::shared_ptr<const ClientPolicy>> ClientPolicy::Load(std::string user, const ClientSecurity& security) {
  KRPC_RETURN_IF_ERROR(CheckUserName(user));
  const Result<std::shared_ptr<TlsContext>> tls = LoadTls(Side::kClient, security);
  if (!tls.ok()) return tls.status();
  auto policy = std::make_shared<const ClientPolicy>(ClientPolicy{std::move(user), security, *tls});
  if ((policy->has_tokens() || !security.tls.certificate_file.empty()) && !policy->verifies_server()) {
    return Status::InvalidArgument(
        "a token or certificate is shown only to a verified server, so it needs tls.ca_file");
  }
  return policy;
}

Result<std::shared_ptr<const ServerPolicy>> ServerPolicy::Load(const ServerSecurity& security) {
  const Result<std::shared_ptr<TlsContext>> tls = LoadTls(Side::kServer, security);
  if (!tls.ok()) return tls.status();
  const bool needs_certificate = security.signed_tokens || security.jwts || !security.tls.ca_file.empty();
  if (needs_certificate && security.tls.certificate_file.empty()) {
    return Status::InvalidArgument(
        "clients show a token or certificate only to a server that they can verify, so it needs tls.certificate_file");
  }
  if (!security.keytab_file.empty() && security.authentication != Requirement::kDisabled) {
    KRPC_RETURN_IF_ERROR(KerberosSession::ForServer(security).status().Prepend("keytab_file " + security.keytab_file));
  }
  // It still starts, so that its clients are told why they are refused.
  LOG_IF(WARNING,
         security.authentication == Requirement::kRequired && !needs_certificate && security.keytab_file.empty())
      << "authentication is required, but with no tls.ca_file, keytab_file or token verifier, no client can get in";
  Result<Subnets> subnets = security.trusted_subnets ? Subnets::Parse(*security.trusted_subnets) : Subnets::Nearby();
  if (!subnets.ok()) return subnets.status().Prepend("trusted_subnets");
  return std::make_shared<const ServerPolicy>(ServerPolicy{security, *tls, std::move(*subnets)});
}

}  // namespace krpc::internal
