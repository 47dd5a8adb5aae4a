// The leases of coordinators and executors at the controller.
#include <glog/logging.h>

#include <algorithm>

#include "admission/controller_core.h"
#include "admission/messages.h"

namespace krpc::admission::internal {

void ControllerCore::Handle(const AdmissionHeartbeatRequestPB& request, Reply<AdmissionHeartbeatResponsePB> reply) {
  Serve(std::move(reply), [&] { return Renew(request); });
}

void ControllerCore::Handle(const RenewMembershipRequestPB& request, Reply<RenewMembershipResponsePB> reply) {
  Serve(std::move(reply), [&] { return Renew(request); });
}

Result<AdmissionHeartbeatResponsePB> ControllerCore::Renew(const AdmissionHeartbeatRequestPB& request) {
  KRPC_RETURN_IF_ERROR(Check(request));
  const UniqueId id = common::FromProto(request.coordinator_id());
  if (!sessions_.contains(id)) {
    if (sessions_.size() >= max_coordinators_) {
      return Status::ServiceUnavailable("the controller has its limit of " + std::to_string(max_coordinators_) +
                                        " coordinators");
    }
    Grant(sessions_[id], coordinator_lease_);
    WatchCoordinator(id);
  }
  Session& session = sessions_.at(id);
  AdmissionHeartbeatResponsePB response;
  response.set_lease_id(session.id);
  response.set_lease_ms(ToMilliseconds(coordinator_lease_));
  if (request.lease_id() != session.id) return response;

  session.end = Now() + coordinator_lease_;
  EndClosedRequests(session, request);
  for (const ClaimPB& claim : request.claims()) {
    if (!Honour(session, claim)) response.add_lost(claim.sequence());
  }
  response.set_executors(executors_.live_count());
  response.set_recovering(recovering_);
  response.set_has_queued(scheduler_.has_queued());
  return response;
}

Result<RenewMembershipResponsePB> ControllerCore::Renew(const RenewMembershipRequestPB& request) {
  KRPC_RETURN_IF_ERROR(Check(request));
  const UniqueId id = common::FromProto(request.executor_id());
  if (!executor_leases_.contains(id)) {
    if (executor_leases_.size() >= max_executors_) {
      return Status::ServiceUnavailable("the controller has its limit of " + std::to_string(max_executors_) +
                                        " executors");
    }
    Grant(executor_leases_[id], executor_lease_);
    WatchExecutor(id);
  }
  Lease& lease = executor_leases_.at(id);
  RenewMembershipResponsePB response;
  response.set_lease_id(lease.id);
  response.set_lease_ms(ToMilliseconds(executor_lease_));
  if (request.lease_id() != lease.id) return response;

  lease.end = Now() + executor_lease_;
  const Result<bool> changed = executors_.Renew(request, lease.rank);
  KRPC_RETURN_IF_ERROR(changed.status());
  if (*changed) Dispatch();
  response.set_drained(!recovering_ && executors_.IsDrained(id));
  return response;
}

void ControllerCore::Grant(Lease& lease, Duration length) {
  lease.id = environment().RandomBits() | 1;
  lease.rank = ++leases_granted_;
  lease.end = Now() + length;
}

void ControllerCore::EndClosedRequests(Session& session, const AdmissionHeartbeatRequestPB& heartbeat) {
  const auto is_closed = [&](uint64_t sequence) {
    return sequence < heartbeat.next_sequence() &&
           !std::binary_search(heartbeat.open().begin(), heartbeat.open().end(), sequence);
  };
  const size_t records_before = session.records.size();
  for (auto next = session.records.begin(); next != session.records.end();) {
    Record& record = (next++)->second;
    if (is_closed(record.sequence)) {
      End(record, Scheduler::Ending::kWithdrawn, Status::Aborted("the request was withdrawn"));
    }
  }
  std::erase_if(session.refusals, [&](const auto& refusal) { return is_closed(refusal.first); });

  uint64_t first = 1;
  for (const uint64_t open : heartbeat.open()) {
    session.ended.Add(first, open);
    first = open + 1;
  }
  session.ended.Add(first, heartbeat.next_sequence());
  if (session.records.size() < records_before) Dispatch();
}

bool ControllerCore::Honour(Session& session, const ClaimPB& claim) {
  if (const auto known = session.records.find(claim.sequence()); known != session.records.end()) {
    return known->second.running;
  }
  // After the recovery period, its share may have been given away.
  if (!recovering_ || session.ended.Contains(claim.sequence()) || session.records.size() >= kMaxOpenRequests ||
      executors_.entries().size() + claim.hosts_size() > 3 * max_executors_) {
    return false;
  }
  Record& record = session.records[claim.sequence()];
  record.session = &session;
  record.sequence = claim.sequence();
  record.submitted = Now();
  record.request = FromProto(claim.demand());
  std::vector<Share> shares;
  for (const HostPB& host : claim.hosts())
    shares.push_back({common::FromProto(host.executor_id()), host.memory_bytes()});
  scheduler_.Adopt(record, std::move(shares));
  return true;
}

void ControllerCore::WatchCoordinator(const UniqueId& id) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return;
  Session& session = found->second;
  if (Now() < session.end) {
    session.alarm = common::Alarm(*this, session.end, [this, id] { WatchCoordinator(id); });
    return;
  }
  LOG_IF(WARNING, !session.records.empty())
      << "coordinator " << id << " has been silent for " << DurationText(coordinator_lease_) << ", so its "
      << session.records.size() << " queries are released";
  EndAll(session, Status::ServiceUnavailable("the coordinator's lease has ended"));
  sessions_.erase(found);
  Dispatch();
}

void ControllerCore::WatchExecutor(const UniqueId& id) {
  const auto found = executor_leases_.find(id);
  if (found == executor_leases_.end()) return;
  Lease& lease = found->second;
  if (Now() < lease.end) {
    lease.alarm = common::Alarm(*this, lease.end, [this, id] { WatchExecutor(id); });
    return;
  }
  executor_leases_.erase(found);
  executors_.Expire(id);
  Dispatch();
}

void ControllerCore::EndAll(Session& session, const Status& why) {
  for (auto& [sequence, record] : session.records) {
    // This is no verdict: the coordinator may submit the request again under another lease.
    if (record.poll) Answer<VerdictPB>(std::move(record.poll), why);
    scheduler_.Remove(record, Scheduler::Ending::kWithdrawn);
  }
  session.records.clear();
}

}  // namespace krpc::admission::internal
