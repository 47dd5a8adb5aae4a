#pragma once

#include <krpc/control/control.pb.h>
#include <krpc/control/plan.h>
#include <krpc/control/query.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "control/node_strand.h"

namespace krpc::control::internal {

// A query on its coordinator: what its hosts have said, its outcome, and the callbacks that tell of them.
// After Create, it is used under the strand's lock.
class QueryState {
 public:
  struct Host {
    bool done() const { return progress.result.has_value(); }

    HostProgress progress;
    std::optional<UniqueId> node_id;
    Sidecar plan;

    // The session in which a start is in flight or may have run. Once it may have, it is never sent in another.
    std::optional<UniqueId> session;
    bool may_have_run = false;
    // A start is in flight, or waiting to be sent again.
    bool starting = false;
    int call_failures = 0;

    uint64_t last_sequence = 0;
    uint64_t next_item = 0;
  };

  // Checks and encodes the plan.
  static Result<std::shared_ptr<QueryState>> Create(QueryPlan plan, QueryCallbacks callbacks);

  // Takes in a report, but for its status and `done`. One that makes no sense changes nothing. Gives false if it
  // refused the items, as too many still wait for on_item.
  Result<bool> Apply(NodeStrand& strand, size_t host, const QueryReportPB& report, std::span<const Sidecar> profiles);

  // The first failure becomes the outcome at once. Aborted does only in the end, if no other has come.
  void NoteFailure(NodeStrand& strand, const Status& failure);
  // The reason becomes the outcome at once, even if it is Aborted.
  void NoteCancel(NodeStrand& strand, const Status& reason);
  // Makes both of the above do nothing.
  void IgnoreFailures() { ignores_failures_ = true; }

  void EndHost(NodeStrand& strand, size_t host, const Status& status);
  bool all_done() const { return hosts_done_ == hosts.size(); }

  UniqueId id;
  uint64_t number = 0;
  Sidecar context;
  std::vector<Host> hosts;
  TimePoint start_deadline;
  bool stopping = false;
  common::Alarm stop_alarm;

 private:
  void SetOutcome(NodeStrand& strand, const Status& outcome);

  // The last reference is dropped by a deferred task, as what they capture is the user's code too.
  std::shared_ptr<const QueryCallbacks> callbacks_;
  // The weight of the items that are deferred. Their tasks lower it, without the lock.
  std::shared_ptr<std::atomic<size_t>> undelivered_ = std::make_shared<std::atomic<size_t>>(0);
  size_t hosts_done_ = 0;
  bool ignores_failures_ = false;
  bool has_outcome_ = false;
  Status first_abort_;
};

}  // namespace krpc::control::internal
