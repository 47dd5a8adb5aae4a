#pragma once

#include <krpc/control/node_options.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/environment.h"
#include "control/coordinator_core.h"
#include "control/drain_core.h"
#include "control/executor_core.h"
#include "control/node_strand.h"
#include "control/transport.h"

namespace krpc::control::internal {

// All of a node's logic, with no thread, clock or socket of its own, so that a simulation can run it. The methods are
// those of Node, Query and ControlService. Any thread may call any of them, and none blocks.
class NodeCore {
 public:
  using QueryPtr = std::shared_ptr<QueryState>;

  NodeCore(std::shared_ptr<common::Environment> environment, std::shared_ptr<Transport> transport, NodeOptions options);
  NodeCore(const NodeCore&) = delete;
  NodeCore& operator=(const NodeCore&) = delete;
  ~NodeCore() { Close(); }

  // Fails all queries. The second waits for the callbacks and the last calls that this causes.
  void Close();
  void AwaitCallbacks() { strand_->AwaitDeferred(); }

  ExecQueryFInstancesResponsePB Handle(const ExecQueryFInstancesRequestPB& request, std::span<const Sidecar> sidecars);
  ReportExecStatusResponsePB Handle(const ReportExecStatusRequestPB& request, std::span<const Sidecar> sidecars = {});
  CancelQueryFInstancesResponsePB Handle(const CancelQueryFInstancesRequestPB& request);
  RemoteShutdownResponsePB Handle(const RemoteShutdownRequestPB& request);

  Result<QueryPtr> StartQuery(QueryPlan plan, QueryCallbacks callbacks);
  void Cancel(const QueryPtr& query, const Status& reason);
  void Finish(const QueryPtr& query);
  std::vector<HostProgress> Progress(const QueryPtr& query) const;

  UniqueId id() const { return *options_.id; }
  Result<std::shared_ptr<void>> AcceptRequest();
  void PeerDied(const UniqueId& node_id);
  DrainStatus Drain(std::optional<Duration> timeout);
  NodeStats GetStats() const;

 private:
  NodeStats Count() const;
  void Refuse(const Status& reason);

  const std::shared_ptr<NodeStrand> strand_;
  NodeOptions options_;
  ExecutorCore executor_;
  CoordinatorCore coordinator_;
  DrainCore drain_;
  size_t client_requests_ = 0;
};

}  // namespace krpc::control::internal
