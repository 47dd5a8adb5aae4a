#include "krpcd/process.h"

#include <utility>

#include "shared/security.h"

namespace krpc::daemon {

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
              .collect_metrics = options.status_listen.has_value()}) {}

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
