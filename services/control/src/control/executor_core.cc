#include "control/executor_core.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "base/user_code.h"
#include "common/reachable.h"
#include "common/wire.h"

namespace krpc::control::internal {

using krpc::internal::After;
using krpc::internal::HideCurrentException;
using krpc::internal::Quoted;

// The engine holds it, so it is never destroyed under the lock.
class ExecutorCore::QueryReporter final : public Reporter {
 public:
  QueryReporter(std::shared_ptr<common::Strand> strand, ExecutorCore* core, QueryPtr query, size_t instances)
      : strand_(std::move(strand)), core_(core), query_(std::move(query)), instances_(instances) {}

  ~QueryReporter() override {
    strand_->Enter([&] {
      if (query_->log.all_finished()) return;
      const Status status(query_->stopping ? StatusCode::kAborted : StatusCode::kIllegalState,
                          "the engine dropped an instance without finishing it");
      for (size_t instance = 0; instance < instances_; ++instance) core_->FinishInstance(query_, instance, status);
    });
  }

  std::stop_token stop_token() const override { return query_->stop.get_token(); }

  Status SetCounters(size_t instance, Counters counters) override {
    const auto lock = strand_->Lock();
    return query_->log.SetCounters(instance, std::move(counters));
  }

  Status SetProfile(size_t instance, std::string profile) override {
    Sidecar shared = Sidecar::FromString(std::move(profile));
    const auto lock = strand_->Lock();
    return query_->log.SetProfile(instance, std::move(shared));
  }

  Status AddItem(size_t instance, std::string item) override {
    const auto lock = strand_->Lock();
    KRPC_RETURN_IF_ERROR(query_->log.AddItem(instance, std::move(item)));
    if (!strand_->closed() && query_->log.is_urgent()) core_->Report(query_);
    return {};
  }

  void Finish(size_t instance, Status status) override {
    strand_->Enter([&] { core_->FinishInstance(query_, instance, status); });
  }

  void Fail(const Status& failure) {
    strand_->Enter([&] { core_->Fail(query_, failure); });
  }

 private:
  const std::shared_ptr<common::Strand> strand_;
  ExecutorCore* const core_;
  const QueryPtr query_;
  const size_t instances_;
};

Status ExecutorCore::OpenSession(const OpenSessionPB& request, ExecQueryFInstancesResponsePB* response) {
  KRPC_RETURN_IF_ERROR(refusal_);
  if (options_.runner == nullptr) return Status::NotSupported("the node is not an executor");
  const Address coordinator(request.coordinator_address());
  KRPC_RETURN_IF_ERROR(common::CheckReachable(coordinator).Prepend("the coordinator's address"));
  const std::chrono::milliseconds lease(request.lease_ms());
  if (lease < Lease::kShortest || lease > Lease::kLongest) {
    return Status::InvalidArgument("a lease of " + std::to_string(lease.count()) + " ms is out of range");
  }
  const std::pair opening(common::FromProto(request.coordinator_id()), request.number());
  common::ToProto(*options_.id, response->mutable_executor_id());
  if (const auto repeated = openings_.find(opening); repeated != openings_.end()) {
    common::ToProto(repeated->second, response->mutable_session());
    return {};
  }
  if (sessions_.size() >= options_.max_coordinators) {
    return Status::ServiceUnavailable("the node is at its limit of " + std::to_string(options_.max_coordinators) +
                                      " coordinators");
  }

  const UniqueId id = strand_.environment().RandomId();
  Session& session = sessions_[id];
  session.id = openings_[opening] = id;
  session.coordinator_id = opening.first;
  session.opening = opening.second;
  session.coordinator = coordinator;
  session.lease = {lease};
  session.since = strand_.Now();
  SetAlarm(session);
  common::ToProto(id, response->mutable_session());
  return {};
}

Status ExecutorCore::Start(const QueryRefPB& ref, Result<Assignment> assignment,
                           ExecQueryFInstancesResponsePB* response) {
  Session* session = FindSession(common::FromProto(ref.session()));
  response->set_session_unknown(session == nullptr);
  if (session == nullptr) return {};
  RaiseFloor(*session, ref.start_floor());
  if (session->queries.contains(ref.number())) return {};
  const uint64_t memory = assignment.ok() ? MemoryOf(*assignment) : 0;
  Status room = CheckRoom(memory);
  if (room.IsServiceUnavailable() && refusal_.ok()) {
    if (session->queries.empty()) session->since = strand_.Now();
    response->set_try_again(true);
    return room;
  }
  // A refusal leaves a marker too, or a copy of the call could run a query that the coordinator has written off.
  if (!Mark(*session, ref.number())) return Status::Aborted("the query was already cancelled, refused or finished");
  KRPC_RETURN_IF_ERROR(refusal_);
  KRPC_RETURN_IF_ERROR(assignment.status());
  KRPC_RETURN_IF_ERROR(room);
  const UniqueId id = assignment->query_id;
  if (queries_.contains(id)) return Status::AlreadyPresent("query " + id.ToString() + " is already running");
  if (queries_.size() >= options_.max_queries) {
    return Status::ServiceUnavailable("the node is at its limit of " + std::to_string(options_.max_queries) +
                                      " executing queries");
  }

  if (session->queries.empty()) {
    session->since = strand_.Now();
    session->next_renewal = After(session->since, session->lease.renewal_interval());
    session->next_reports = After(session->since, options_.report_interval);
  }
  const auto query = std::make_shared<HostedQuery>(HostedQuery{.id = id,
                                                               .number = ref.number(),
                                                               .session = session->id,
                                                               .log = ReportLog(assignment->instances.size()),
                                                               .memory_bytes = memory});
  memory_bytes_ += memory;
  queries_[id] = session->queries[ref.number()] = query;
  SetAlarm(*session);
  assignment->coordinator = session->coordinator;
  Run(query, std::move(*assignment));
  return {};
}

void ExecutorCore::Cancel(const QueryRefPB& ref, CancelQueryFInstancesResponsePB* response) {
  Session* session = FindSession(common::FromProto(ref.session()));
  response->set_session_unknown(session == nullptr);
  if (session == nullptr) return;
  RaiseFloor(*session, ref.start_floor());
  Mark(*session, ref.number());
  if (const auto found = session->queries.find(ref.number()); found != session->queries.end()) {
    Stop(*found->second);
    response->set_report_follows(true);
  }
}

void ExecutorCore::PeerDied(const UniqueId& node_id) {
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    Session& session = (next++)->second;
    if (session.coordinator_id == node_id) EndSession(session, "it has died");
  }
}

void ExecutorCore::Refuse(const Status& reason) {
  refusal_ = reason;
  for (const auto& [id, query] : queries_) Fail(query, reason);
}

void ExecutorCore::Close() {
  while (!sessions_.empty()) EndSession(sessions_.begin()->second, "this node is closing");
}

void ExecutorCore::Count(NodeStats* stats) const {
  stats->executing_queries = queries_.size();
  stats->coordinators = sessions_.size();
  stats->memory_bytes = memory_bytes_;
  stats->markers = markers_;
  stats->renewals = renewals_;
}

ExecutorCore::Session* ExecutorCore::FindSession(const UniqueId& id) {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : &found->second;
}

void ExecutorCore::RaiseFloor(Session& session, uint64_t floor) {
  session.start_floor = std::max(session.start_floor, floor);
  markers_ -= session.markers.size();
  session.markers.erase(session.markers.begin(), session.markers.lower_bound(floor));
  markers_ += session.markers.size();
}

// False if the number was already barred.
bool ExecutorCore::Mark(Session& session, uint64_t number) {
  if (number < session.start_floor || number == UINT64_MAX || !session.markers.insert(number).second) return false;
  ++markers_;
  if (session.markers.size() > options_.max_markers) RaiseFloor(session, *session.markers.begin() + 1);
  return true;
}

uint64_t ExecutorCore::MemoryOf(const Assignment& assignment) const {
  return options_.max_memory_bytes.has_value() ? assignment.memory_limit_bytes : 0;
}

// ServiceUnavailable if there will be room once other queries have ended.
Status ExecutorCore::CheckRoom(uint64_t bytes) const {
  const uint64_t limit = options_.max_memory_bytes.value_or(0);
  if (bytes <= limit - memory_bytes_) return {};
  return {bytes <= limit ? StatusCode::kServiceUnavailable : StatusCode::kInvalidArgument,
          "the query needs " + std::to_string(bytes) + " bytes, and others hold " + std::to_string(memory_bytes_) +
              " of the node's " + std::to_string(limit)};
}

void ExecutorCore::Run(const QueryPtr& query, Assignment assignment) {
  strand_.DeferUrgent([this, strand = strand_.shared_from_this(), runner = options_.runner, query,
                       assignment = std::move(assignment)]() mutable {
    const auto reporter = std::make_shared<QueryReporter>(strand, this, query, assignment.instances.size());
    Status started;
    try {
      started = runner->Start(std::move(assignment), reporter);
    } catch (...) {
      started = HideCurrentException("the engine");
    }
    if (!started.ok()) reporter->Fail(started);
  });
}

void ExecutorCore::FinishInstance(const QueryPtr& query, size_t instance, const Status& status) {
  if (!query->log.Finish(instance)) return;
  if (!status.ok()) Fail(query, status);
  if (query->log.all_finished()) {
    memory_bytes_ -= query->memory_bytes;
    Report(query);
  }
  ReleaseIfOver(query);
}

void ExecutorCore::Stop(HostedQuery& query) {
  if (std::exchange(query.stopping, true)) return;
  strand_.DeferUrgent([stop = query.stop]() mutable { stop.request_stop(); });
}

// No more reports are wanted.
void ExecutorCore::Detach(const QueryPtr& query) {
  Session& session = sessions_.at(*query->session);
  query->session.reset();
  session.queries.erase(query->number);
  if (session.queries.empty()) session.since = strand_.Now();
  if (!query->log.all_finished()) Stop(*query);
  ReleaseIfOver(query);
}

void ExecutorCore::ReleaseIfOver(const QueryPtr& query) {
  if (query->session.has_value() || !query->log.all_finished()) return;
  queries_.erase(query->id);
  on_release_();
}

void ExecutorCore::EndSession(Session& session, std::string_view why) {
  LOG_IF(WARNING, !session.queries.empty()) << "Dropping " << session.queries.size() << " queries of coordinator "
                                            << Quoted(session.coordinator.ToString()) << ": " << why;
  while (!session.queries.empty()) Detach(QueryPtr(session.queries.begin()->second));
  markers_ -= session.markers.size();
  openings_.erase({session.coordinator_id, session.opening});
  sessions_.erase(UniqueId(session.id));
}

}  // namespace krpc::control::internal
