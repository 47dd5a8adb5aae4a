// The life of a request at the controller.
#include "admission/controller_core.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "admission/messages.h"
#include "base/time.h"

namespace krpc::admission::internal {
namespace {

constexpr size_t kMaxRefusals = 4'096;

// Twice what a client allows itself, to leave room for the releases that are on their way or lost.
constexpr size_t kMaxEntriesPerSession = 2 * kMaxOpenRequests;

VerdictPB EndedVerdict(const Status& why) {
  VerdictPB verdict;
  verdict.set_state(VerdictPB::ENDED);
  common::ToProto(why, verdict.mutable_status());
  return verdict;
}

}  // namespace

Result<std::shared_ptr<ControllerCore>> ControllerCore::Create(const ControllerOptions& options,
                                                               std::shared_ptr<common::Environment> environment) {
  KRPC_RETURN_IF_ERROR(Check(options));
  auto core = std::make_shared<ControllerCore>(options, std::move(environment));
  if (core->recovery_period_ > Duration::zero()) {
    const Guard lock = core->Lock();
    core->recovering_ = true;
    core->recovery_alarm_ =
        common::Alarm(*core, krpc::internal::After(core->Now(), core->recovery_period_), [self = core.get()] {
          self->recovering_ = false;
          self->Dispatch();
        });
  }
  return core;
}

ControllerCore::ControllerCore(const ControllerOptions& options, std::shared_ptr<common::Environment> environment)
    : Strand(std::move(environment)),
      coordinator_lease_(options.coordinator_lease),
      executor_lease_(options.executor_lease),
      max_coordinators_(options.max_coordinators),
      max_executors_(options.max_executors),
      scheduler_(options.pools, &executors_),
      recovery_period_(options.recovery_period.value_or(options.coordinator_lease)) {}

void ControllerCore::Handle(const AdmitQueryRequestPB& request, Reply<VerdictPB> reply) {
  Serve(std::move(reply), [&] { return Submit(request); });
}

void ControllerCore::Handle(const GetQueryStatusRequestPB& request, Reply<VerdictPB> reply) {
  const Guard lock = Lock();
  if (stopped_) return Answer<VerdictPB>(std::move(reply), Stopped());
  Record* const record = FindRecord(request.key());
  if (record == nullptr || record->running || request.wait_ms() == 0) {
    return Answer<VerdictPB>(std::move(reply), VerdictOn(request.key()));
  }
  AnswerPoll(*record);
  record->poll = std::move(reply);
  record->poll_end = Now() + std::min<Duration>(std::chrono::milliseconds(request.wait_ms()), kLongestPoll);
  record->poll_alarm = common::Alarm(*this, record->poll_end, [this, key = request.key()] {
    if (Record* polled = FindRecord(key); polled != nullptr && polled->poll_end <= Now()) AnswerPoll(*polled);
  });
}

void ControllerCore::Handle(const ReleaseQueryRequestPB& request, Reply<AcknowledgementPB> reply) {
  Serve(std::move(reply), [&] { return Withdraw(request.key()); });
}

void ControllerCore::Handle(const CancelAdmissionRequestPB& request, Reply<AcknowledgementPB> reply) {
  Serve(std::move(reply), [&] { return Withdraw(request.key()); });
}

void ControllerCore::Handle(const ReleaseQueryBackendsRequestPB& request, Reply<AcknowledgementPB> reply) {
  Serve(std::move(reply), [&] {
    if (Record* const record = FindRecord(request.key())) {
      for (const auto& id : request.executor_ids()) scheduler_.ReleaseHost(*record, common::FromProto(id));
      Dispatch();
    }
    return AcknowledgementPB();
  });
}

void ControllerCore::Stop() {
  const Guard lock = Lock();
  stopped_ = true;
  for (auto& [id, session] : sessions_) EndAll(session, Stopped());
  sessions_.clear();
  for (const auto& [id, lease] : executor_leases_) executors_.Expire(id);
  executor_leases_.clear();
  recovery_alarm_ = {};
}

ControllerSnapshot ControllerCore::Snapshot() {
  const Guard lock = Lock();
  ControllerSnapshot snapshot{.recovering = recovering_,
                              .pools = scheduler_.Snapshot(),
                              .executors = executors_.Snapshot(),
                              .coordinators = sessions_.size()};
  const TimePoint now = Now();
  for (const auto& [id, session] : sessions_) {
    snapshot.remembered += session.ended.gaps() + session.refusals.size();
    for (const auto& [sequence, record] : session.records) {
      QuerySnapshot query{.query_id = record.request.query_id,
                          .coordinator_id = id,
                          .pool = record.request.pool,
                          .user = record.request.user,
                          .running = record.running,
                          .age = now - record.submitted,
                          .reason = record.reason,
                          .slots_per_host = record.request.slots_per_host};
      for (const Share& share : record.shares) {
        if (share.released) continue;
        query.hosts.push_back(
            {share.executor_id, executors_.entries().at(share.executor_id).address, share.memory_bytes});
      }
      snapshot.queries.push_back(std::move(query));
    }
  }
  return snapshot;
}

ControllerCore::Session* ControllerCore::FindSession(const RequestKeyPB& key) {
  const auto found = sessions_.find(common::FromProto(key.coordinator_id()));
  return found != sessions_.end() && found->second.id == key.lease_id() ? &found->second : nullptr;
}

ControllerCore::Record* ControllerCore::FindRecord(const RequestKeyPB& key) {
  Session* const session = FindSession(key);
  if (session == nullptr) return nullptr;
  const auto found = session->records.find(key.sequence());
  return found == session->records.end() ? nullptr : &found->second;
}

Result<VerdictPB> ControllerCore::Submit(const AdmitQueryRequestPB& request) {
  const RequestKeyPB& key = request.key();
  const uint64_t sequence = key.sequence();
  if (sequence == 0 || sequence == std::numeric_limits<uint64_t>::max()) {
    return Status::InvalidArgument("a request cannot have the number " + std::to_string(sequence));
  }
  Session* const session = FindSession(key);
  if (session == nullptr || session->records.contains(sequence) || session->ended.Contains(sequence)) {
    return VerdictOn(key);
  }
  if (session->records.size() + session->ended.gaps() >= kMaxEntriesPerSession) {
    return Status::ServiceUnavailable("the coordinator has too many open requests");
  }

  Record& record = session->records[sequence];
  record.session = session;
  record.sequence = sequence;
  record.submitted = Now() - std::chrono::milliseconds(request.waited_ms());
  record.request = FromProto(request.demand());
  Status accepted = Check(record.request);
  if (accepted.ok()) accepted = scheduler_.Enqueue(record);
  if (!accepted.ok()) {
    session->records.erase(sequence);
    session->ended.Add(sequence, sequence + 1);
    Remember(*session, sequence, accepted);
    return EndedVerdict(accepted);
  }
  if (Scheduler::IsNearFront(record)) Dispatch();
  if (!record.running) KeepWaiting(record, request);
  return VerdictOn(key);
}

void ControllerCore::KeepWaiting(Record& record, const AdmitQueryRequestPB& request) {
  const Pool& pool = *record.pool;
  // One that has been queued stays so, as a large executor may be away for only a moment.
  if (!recovering_ && request.waited_ms() == 0) {
    const Status size = scheduler_.CheckSize(record);
    if (!size.ok()) return End(record, Scheduler::Ending::kRejected, size);
  }
  if (pool.queued > pool.options.max_queued) {
    const std::string queue = pool.options.max_queued == 0
                                  ? "the pool has no queue, and "
                                  : "the queue is full at " + std::to_string(pool.options.max_queued) + ", and ";
    return End(record, Scheduler::Ending::kRejected,
               Status::ServiceUnavailable(RejectionText(pool, queue + Explain(record))));
  }
  record.timeout = common::Alarm(
      *this, krpc::internal::After(record.submitted, pool.options.queue_timeout), [this, key = request.key()] {
        Record* const late = FindRecord(key);
        if (late == nullptr || late->running) return;
        const PoolOptions& options = late->pool->options;
        End(*late, Scheduler::Ending::kTimedOut,
            Status::TimedOut("the query was queued in pool " + Quoted(options.name) + " for " +
                             DurationText(options.queue_timeout) + ": " + Explain(*late)));
        Dispatch();
      });
}

AcknowledgementPB ControllerCore::Withdraw(const RequestKeyPB& key) {
  if (Record* const record = FindRecord(key)) {
    End(*record, Scheduler::Ending::kWithdrawn, Status::Aborted("the request was withdrawn"));
    Dispatch();
  } else if (Session* const session = FindSession(key); session && session->ended.gaps() < kMaxEntriesPerSession) {
    session->ended.Add(key.sequence(), key.sequence() + 1);  // It may have overtaken its submission.
  }
  return {};
}

VerdictPB ControllerCore::VerdictOn(const RequestKeyPB& key) {
  if (Record* const record = FindRecord(key)) return VerdictOn(*record);
  const Session* const session = FindSession(key);
  if (session == nullptr) return {};
  const auto refusal = session->refusals.find(key.sequence());
  if (refusal != session->refusals.end()) return EndedVerdict(refusal->second);
  return EndedVerdict(session->ended.Contains(key.sequence())
                          ? Status::Aborted("the request has ended, and the controller no longer knows how")
                          : Status::NotFound("the request was never submitted"));
}

VerdictPB ControllerCore::VerdictOn(Record& record) {
  VerdictPB verdict;
  if (!record.running) {
    record.reason = recovering_ ? Explain(record) : scheduler_.ExplainBriefly(record);
    verdict.set_state(VerdictPB::QUEUED);
    verdict.set_reason(record.reason);
    return verdict;
  }
  verdict.set_state(VerdictPB::ADMITTED);
  verdict.set_pool(record.request.pool);
  for (const Share& share : record.shares) {
    if (share.released) continue;
    HostPB* const host = verdict.add_hosts();
    common::ToProto(share.executor_id, host->mutable_executor_id());
    host->set_address(executors_.entries().at(share.executor_id).address_text);
    host->set_memory_bytes(share.memory_bytes);
  }
  return verdict;
}

std::string ControllerCore::Explain(const Record& record) const {
  if (!recovering_) return scheduler_.Explain(record);
  return "the controller spends its first " + DurationText(recovery_period_) + " learning what is running";
}

void ControllerCore::AnswerPoll(Record& record) {
  if (record.poll) Answer<VerdictPB>(std::exchange(record.poll, nullptr), VerdictOn(record));
  record.poll_alarm = {};
}

void ControllerCore::Dispatch() {
  if (recovering_) return;
  while (Query* const started = scheduler_.Next()) {
    auto& record = static_cast<Record&>(*started);
    record.timeout = {};
    record.reason.clear();
    AnswerPoll(record);
  }
}

void ControllerCore::End(Record& record, Scheduler::Ending ending, const Status& why) {
  Session& session = *record.session;
  const uint64_t sequence = record.sequence;
  if (record.poll) Answer<VerdictPB>(std::move(record.poll), EndedVerdict(why));
  scheduler_.Remove(record, ending);
  session.records.erase(sequence);
  session.ended.Add(sequence, sequence + 1);
  if (ending != Scheduler::Ending::kWithdrawn) Remember(session, sequence, why);
}

void ControllerCore::Remember(Session& session, uint64_t sequence, const Status& refusal) {
  if (session.refusals.size() == kMaxRefusals) session.refusals.erase(session.refusals.begin());
  session.refusals.emplace(sequence, refusal);
}

}  // namespace krpc::admission::internal
