// What a daemon has whatever its role, and what a role adds.
#pragma once

#include <krpc/admission/endpoint.h>
#include <krpc/authorizer.h>
#include <krpc/client.h>
#include <krpc/control/node.h>
#include <krpc/daemon/daemon_service.pb.h>
#include <krpc/jni/jvm.h>
#include <krpc/server.h>
#include <krpc/status_server.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "krpcd/options.h"
#include "shared/cluster_dir.h"

namespace krpc::daemon {

// Another daemon, as this one calls it.
struct Peer {
  Address address;
  std::string server_name{};  // As in ProxyOptions.
};

// It outlives the role's duties.
struct Process {
  Process(const DaemonOptions& options, const std::optional<ClusterDir>& cluster, std::optional<jni::Jvm> jvm,
          std::function<void()> may_exit);

  // Where other daemons reach this one, once the server is bound.
  Address PublicAddress() const;

  // From its flag, or else from the cluster's folder.
  Peer PeerOf(Role role) const;
  admission::Endpoint AdmissionEndpoint();

  std::vector<std::string> SecretFiles() const { return {options.security.key(), options.security.keytab()}; }

  const DaemonOptions& options;
  const std::optional<ClusterDir> cluster;
  const std::optional<jni::Jvm> jvm;

  // Has the main thread shut the server down. Any thread may call it, and it does not block.
  const std::function<void()> may_exit;

  const std::shared_ptr<IoThreads> io_threads = std::make_shared<IoThreads>();
  Client client;
  Server server;

  // For every service but SqlService, health and reflection.
  const Authorizer daemons_only;
};

// A role at work. It is destroyed after the server has shut down. Any thread may call any method, and none blocks.
class Duties {
 public:
  virtual ~Duties() = default;

  // It drains the role. Without one, there is nothing to wait for but calls.
  virtual control::Node* node() const { return nullptr; }

  // Fills in what only the role knows.
  virtual void Describe(GetStatusResponsePB* /*status*/) const {}

  // Adds the pages and metrics that only the role has.
  virtual void AddPages(StatusServer& /*status*/) const {}
};

// Each adds the role's services to the server, which is bound and not yet started.
Result<std::shared_ptr<Duties>> StartCoordinator(Process& process);
Result<std::shared_ptr<Duties>> StartExecutor(Process& process);
Result<std::shared_ptr<Duties>> StartAdmission(Process& process);
Result<std::shared_ptr<Duties>> StartCatalog(Process& process);

}  // namespace krpc::daemon
