#include "krpcd/process.h"

#include <algorithm>
#include <utility>

#include "shared/security.h"

namespace krpc::daemon {
namespace {

// As "kudu/@REALM" for "kudu/host@REALM".
std::string WithoutHost(std::string principal) {
  const size_t host = principal.find('/') + 1;
  return host == 0 ? principal : principal.erase(host, principal.find('@') - host);
}

Authorizer DaemonsOnly(const DaemonOptions& options, const Server& server) {
  return [is_own = OwnIdentity(server), users = options.daemon_users,
          principal = WithoutHost(options.security.principal())](const RpcContext& call) {
    const RemoteUser& caller = call.remote_user();
    if (is_own(call) || std::ranges::count(users, caller.username()) > 0) return true;
    if (caller.authenticated_by() != RemoteUser::KERBEROS || principal.empty()) return false;
    const std::string theirs = WithoutHost(caller.principal().value_or(""));
    return theirs == principal || theirs.starts_with(principal + "@");
  };
}

}  // namespace

Process::Process(const DaemonOptions& options, const std::optional<ClusterDir>& cluster, std::optional<jni::Jvm> jvm,
                 std::function<void()> may_exit)
    : options(options),
      cluster(cluster),
      jvm(jvm),
      may_exit(std::move(may_exit)),
      client({.security = AsClient(options.security),
              .io_threads = io_threads,
              .resolver = cluster ? cluster->MakeResolver() : nullptr,
              .collect_metrics = options.status_listen.has_value()}),
      server({.security = AsServer(options.security),
              .io_threads = io_threads,
              .collect_metrics = options.status_listen.has_value()}),
      daemons_only(DaemonsOnly(options, server)) {}

Address Process::PublicAddress() const {
  if (options.listen.is_unix()) return server.address();
  return {options.hostname.empty() ? options.listen.host() : options.hostname, server.port()};
}

Peer Process::PeerOf(Role role) const {
  const std::optional<Address>& flag = role == Role::kCatalog ? options.catalog : options.admission;
  return flag ? Peer{*flag} : Peer{ClusterDir::NameOf(role), kLoopback};
}

admission::Endpoint Process::AdmissionEndpoint() {
  const Peer peer = PeerOf(Role::kAdmission);
  return {client, peer.address, peer.server_name};
}

}  // namespace krpc::daemon
