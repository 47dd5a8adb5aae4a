#pragma once

#include <krpc/control/node_options.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "control/node_strand.h"
#include "control/query_state.h"

namespace krpc::control::internal {

// The coordinator's logic. Every method needs the strand's lock.
class CoordinatorCore {
 public:
  using QueryPtr = std::shared_ptr<QueryState>;

  // `on_release` runs under the lock when a query has gone.
  CoordinatorCore(NodeStrand& strand, const NodeOptions& options, std::function<void()> on_release)
      : strand_(strand), options_(options), lease_{options.lease}, on_release_(std::move(on_release)) {}

  Status Start(const QueryPtr& query);
  void Cancel(const QueryPtr& query, const Status& reason);
  void Finish(const QueryPtr& query);
  void HandleReport(const ReportExecStatusRequestPB& request, std::span<const Sidecar> profiles,
                    ReportExecStatusResponsePB* response);

  void PeerDied(const UniqueId& node_id);

  // Fails all queries with `reason`, and refuses new ones with it.
  void Refuse(const Status& reason);

  // After Refuse: gives up on all hosts.
  void Close();

  void Count(NodeStats* stats) const;

 private:
  // One host's share of one query.
  struct Part {
    QueryState::Host& host() const { return query->hosts[index]; }

    QueryPtr query;
    size_t index;
  };

  // All that goes on with the executor at one address.
  struct Link {
    Address address;
    // Those that are not done, by their query's number.
    std::map<uint64_t, Part> parts;
    // Of those, the ones whose start is still wanted and not known to have arrived.
    std::set<uint64_t> open_starts;

    std::optional<UniqueId> session;
    UniqueId executor_id;
    // Numbers the request for a session that is under way, through all its repeats, or is 0.
    uint64_t opening = 0;
    // Why calls have failed since the executor was last heard.
    Status last_failure;

    // With parts, when the lease was last renewed. Without, when the last one went.
    TimePoint since;
    common::Alarm alarm;
  };

  // coordinator_core.cc: the lives of queries.
  void SendStart(const Part& part);
  void OnStartReply(const Part& part, const Result<ExecQueryFInstancesResponsePB>& reply);
  void OnStartFailure(const Part& part, const Status& status);
  void NoteStarted(const Part& part);
  // False if it refused the items.
  bool ApplyReport(const Part& part, const QueryReportPB& report, std::span<const Sidecar> profiles);
  void Fail(const Part& part, const Status& failure);
  void Stop(const QueryPtr& query);
  void SendCancel(const Part& part);
  void EndPart(const Part& part, const Status& status);

  // coordinator_links.cc: sessions and leases.
  Link& LinkOf(const Part& part) { return links_.at(part.host().progress.address.ToString()); }
  static std::vector<Part> PartsOf(const Link& link);
  uint64_t StartFloor(const Link& link) const;
  void WriteRef(const Part& part, QueryRefPB* ref);
  void Attach(const Part& part);
  void Renew(Link& link);
  Duration LongestSilence(const Link& link) const;
  void SetAlarm(Link& link);
  void Wake(Link& link);
  void Open(Link& link, int failures);
  void OnOpenReply(Link& link, int failures, const Result<ExecQueryFInstancesResponsePB>& reply);
  Link* FindOpening(const Address& address, uint64_t attempt);
  void ForgetSession(Link& link);
  void LoseSession(Link& link, const Status& why);
  void EndParts(Link& link, const Status& why);

  NodeStrand& strand_;
  const NodeOptions& options_;
  const Lease lease_;
  const std::function<void()> on_release_;

  std::map<UniqueId, QueryPtr> queries_;
  // By address. Only its own alarm, or Close, removes a link.
  std::map<std::string, Link> links_;
  std::map<UniqueId, Link*> sessions_;
  uint64_t next_number_ = 1;
  uint64_t open_attempts_ = 0;
  Status refusal_;
};

}  // namespace krpc::control::internal
