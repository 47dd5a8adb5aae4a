#include <krpc/server.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <utility>

#include "base/time.h"
#include "io/certificate.h"
#include "security/identity.h"
#include "security/unix_user.h"
#include "server/server_core.h"
#include "server/snapshot.h"

namespace krpc {

Server::~Server() { core_->Destroy(io_threads_); }

void Server::AddService(std::shared_ptr<Service> service, const ServiceOptions& options) {
  core_->AddService(std::move(service), options);
}

Status Server::Bind(const Address& address) { return core_->Bind(address); }

Status Server::BindToSocket(int descriptor) { return core_->BindToSocket(descriptor); }

Status Server::Start() { return core_->Start(); }

Status Server::Start(const Address& address) {
  KRPC_RETURN_IF_ERROR(core_->CheckCanStart());
  KRPC_RETURN_IF_ERROR(Bind(address));
  return Start();
}

std::vector<Address> Server::addresses() const { return core_->addresses(); }

Address Server::address() const {
  const std::vector<Address> bound = addresses();
  return bound.empty() ? Address() : bound.front();
}

uint16_t Server::port() const { return address().port(); }

ServerState Server::state() const { return core_->state(); }

std::vector<std::string> Server::service_names() const { return core_->service_names(); }

std::string Server::OwnUser(RemoteUser::Method method) const {
  if (method == RemoteUser::UNAUTHENTICATED) return internal::NameOfUnixUser(geteuid());
  const std::shared_ptr<const internal::ServerPolicy> policy = core_->policy();
  if (policy != nullptr && method == RemoteUser::KERBEROS) return policy->security.kerberos_service;
  if (policy == nullptr || method != RemoteUser::CLIENT_CERT || !internal::HasCa(policy->security.tls)) return "";
  const Certificate own = internal::ReadCertificate(SSL_CTX_get0_certificate(policy->tls->get()));
  const Result<std::string> user = internal::Identify(policy->security.user_from_certificate, own);
  return user.ok() ? *user : "";
}

ServerStats Server::GetStats(size_t max_listed) const { return internal::TakeSnapshot(*core_, max_listed); }

Status Server::ReloadCertificates() { return core_->ReloadCertificates(nullptr); }

Status Server::ReplaceCertificates(const TlsOptions& tls) { return core_->ReloadCertificates(&tls); }

bool Server::Shutdown(TimePoint deadline) { return core_->Shutdown(deadline, *io_threads_); }

bool Server::Shutdown(TimeLimit timeout) { return Shutdown(internal::After(io_threads_->Now(), timeout)); }

}  // namespace krpc
