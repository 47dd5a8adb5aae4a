#pragma once

#include <krpc/control/node_options.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "control/hosted_query.h"
#include "control/node_strand.h"

namespace krpc::control::internal {

// The executor's logic. Every method needs the strand's lock.
class ExecutorCore {
 public:
  // `on_release` runs under the lock when a query has gone.
  ExecutorCore(NodeStrand& strand, const NodeOptions& options, std::function<void()> on_release)
      : strand_(strand), options_(options), on_release_(std::move(on_release)) {}

  Status OpenSession(const OpenSessionPB& request, ExecQueryFInstancesResponsePB* response);
  Status Start(const QueryRefPB& ref, Result<Assignment> assignment, ExecQueryFInstancesResponsePB* response);
  void Cancel(const QueryRefPB& ref, CancelQueryFInstancesResponsePB* response);

  void PeerDied(const UniqueId& node_id);

  // Fails all queries with `reason`, and refuses new ones with it.
  void Refuse(const Status& reason);

  // Ends all sessions.
  void Close();

  void Count(NodeStats* stats) const;

 private:
  class QueryReporter;
  using QueryPtr = std::shared_ptr<HostedQuery>;
  using ReportReply = Result<ReportExecStatusResponsePB>;

  struct Session {
    UniqueId id;
    UniqueId coordinator_id;
    // OpenSessionPB::number.
    uint64_t opening = 0;
    Address coordinator;
    Lease lease;
    std::map<uint64_t, QueryPtr> queries;

    // A query may start only if its number is neither below the floor nor marked.
    uint64_t start_floor = 0;
    std::set<uint64_t> markers;

    // With queries, when the lease was last renewed. Without, when the last one went.
    TimePoint since;
    TimePoint next_renewal;
    TimePoint next_reports;
    common::Alarm alarm;
  };

  // executor_core.cc: the lives of sessions and queries.
  Session* FindSession(const UniqueId& id);
  void RaiseFloor(Session& session, uint64_t floor);
  bool Mark(Session& session, uint64_t number);
  uint64_t MemoryOf(const Assignment& assignment) const;
  Status CheckRoom(uint64_t bytes) const;
  void Run(const QueryPtr& query, Assignment assignment);
  void FinishInstance(const QueryPtr& query, size_t instance, const Status& status);
  void Stop(HostedQuery& query);
  void Detach(const QueryPtr& query);
  void ReleaseIfOver(const QueryPtr& query);
  void EndSession(Session& session, std::string_view why);

  // executor_reports.cc: calls to coordinators.
  void SetAlarm(Session& session);
  void Wake(Session& session);
  void Renew(Session& session);
  void Fail(const QueryPtr& query, const Status& failure);
  void Report(const QueryPtr& query);
  void OnReported(const QueryPtr& query, bool was_final, const ReportReply& reply);
  void OnReportFailure(const QueryPtr& query, const Status& status);
  void ReportLater(const QueryPtr& query, int failures);
  void Send(Session& session, ReportExecStatusRequestPB request, std::vector<Sidecar> profiles,
            std::function<void(const ReportReply&)> then);
  void Obey(Session& session, const ReportExecStatusResponsePB& response);

  NodeStrand& strand_;
  const NodeOptions& options_;
  const std::function<void()> on_release_;

  std::map<UniqueId, Session> sessions_;
  // The id of each, by its `coordinator_id` and `opening`.
  std::map<std::pair<UniqueId, uint64_t>, UniqueId> openings_;
  // Also those that have left their session and are still stopping.
  std::map<UniqueId, QueryPtr> queries_;
  size_t markers_ = 0;
  uint64_t memory_bytes_ = 0;
  uint64_t renewals_ = 0;
  Status refusal_;
};

}  // namespace krpc::control::internal
