#include "cluster/readiness.h"

#include <krpc/daemon/daemon_service.proxy.h>

#include <algorithm>

#include "common/wire.h"

namespace krpc::daemon {
namespace {

Status NotReady(const DaemonName& name, const std::string& reason) {
  return Status::ServiceUnavailable(name.ToString() + " is not ready: " + reason);
}

Result<GetStatusResponsePB> AskIfReady(Client& client, const DaemonName& name, const DaemonPB& daemon) {
  Result<GetStatusResponsePB> status =
      DaemonServiceProxy(client, daemon.address()).GetStatus({}, {.timeout = std::chrono::seconds(2)});
  if (!status.ok()) {
    if (common::IsTransient(status.status())) return NotReady(name, status.status().message());
    return status.status().Prepend("cannot call " + name.ToString());
  }
  const Status readiness = common::FromProto(status->readiness());
  if (readiness.IsNotAuthorized()) return readiness.Prepend(name.ToString());
  if (!readiness.ok()) return NotReady(name, readiness.message());
  return status;
}

}  // namespace

Status CheckReady(Client& client, const std::map<DaemonName, DaemonPB>& daemons) {
  for (const auto& [name, daemon] : daemons) {
    if (daemon.address().empty()) return NotReady(name, "it is still starting");
  }
  GetStatusResponsePB admission;
  for (const auto& [name, daemon] : daemons) {
    const Result<GetStatusResponsePB> status = AskIfReady(client, name, daemon);
    KRPC_RETURN_IF_ERROR(status.status());
    if (name.role == Role::kAdmission) admission = *status;
  }
  // Their own leases may be from an admission daemon that has been replaced.
  for (const auto& [name, daemon] : daemons) {
    if ((name.role == Role::kExecutor && std::ranges::count(admission.executors(), daemon.address()) == 0) ||
        (name.role == Role::kCoordinator && admission.coordinators() == 0)) {
      return NotReady(name, "admission does not list it");
    }
  }
  return Status::OK();
}

}  // namespace krpc::daemon
