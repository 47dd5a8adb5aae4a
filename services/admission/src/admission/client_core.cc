// The life of a request at its coordinator.
#include "admission/client_core.h"

#include <chrono>

#include "admission/messages.h"

namespace krpc::admission::internal {
namespace {

constexpr Duration kLongestRetryPause = std::chrono::seconds(1);

// How long a finished host waits for others to share its call.
constexpr Duration kGatheringTime = std::chrono::milliseconds(100);

Status Cancelled() { return Status::Aborted("the query was cancelled while it waited for admission"); }
Status ClientStopped() { return Status::Aborted("the admission client has shut down"); }

}  // namespace

std::shared_ptr<ClientCore> ClientCore::Create(const AdmissionClientOptions& options,
                                               std::shared_ptr<Transport> transport,
                                               std::shared_ptr<common::Environment> environment) {
  auto core = std::make_shared<ClientCore>(options, std::move(transport), std::move(environment));
  const Guard lock = core->Lock();
  core->Beat();
  return core;
}

ClientCore::ClientCore(const AdmissionClientOptions& options, std::shared_ptr<Transport> transport,
                       std::shared_ptr<common::Environment> environment)
    : Strand(std::move(environment)),
      options_(options),
      transport_(std::move(transport)),
      id_(this->environment().RandomId()) {}

uint64_t ClientCore::Submit(const Request& request, Callbacks callbacks, bool cancelled) {
  const Guard lock = Lock();
  const uint64_t sequence = next_sequence_++;
  Entry& entry = entries_[sequence];
  entry.sequence = sequence;
  entry.request = request;
  entry.submitted = Now();
  entry.callbacks = std::make_shared<const Callbacks>(std::move(callbacks));
  if (stopped_ || cancelled) {
    Fail(entry, stopped_ ? ClientStopped() : Cancelled());
  } else if (const Status valid = Check(request); !valid.ok()) {
    Fail(entry, valid);
  } else if (entries_.size() > kMaxOpenRequests) {
    Fail(entry, Status::ServiceUnavailable("the coordinator has its limit of " + std::to_string(kMaxOpenRequests) +
                                           " requests and tickets"));
  } else {
    Advance(entry);
  }
  return sequence;
}

void ClientCore::Cancel(uint64_t sequence) {
  const Guard lock = Lock();
  if (Entry* const entry = Find(sequence); entry != nullptr && entry->is_waiting()) {
    Withdraw(*entry, Cancelled());
  }
}

void ClientCore::OnLost(uint64_t sequence, std::function<void(const Status&)> callback) {
  const Guard lock = Lock();
  if (Entry* const entry = Find(sequence)) {
    std::swap(entry->on_lost, callback);  // The earlier one is destroyed outside the lock.
    if (entry->stage == Stage::kLost) Lose(*entry, entry->loss);
  }
}

void ClientCore::ReleaseHost(uint64_t sequence, const UniqueId& executor_id) {
  const Guard lock = Lock();
  Entry* const entry = Find(sequence);
  if (entry == nullptr || entry->hosts.erase(executor_id) == 0) return;
  entry->finished_hosts.push_back(executor_id);
  // Each call that does not wait halves what is held, so a query on many hosts makes few calls.
  if (entry->finished_hosts.size() >= entry->hosts.size()) {
    Advance(*entry);
  } else if (entry->finished_hosts.size() == 1) {
    AdvanceAfter(*entry, kGatheringTime);
  }
}

void ClientCore::Release(uint64_t sequence) {
  decltype(entries_)::node_type released;  // Its callback is destroyed outside the lock.
  const Guard lock = Lock();
  if (const Entry* const entry = Find(sequence); entry == nullptr || entry->is_waiting()) return;
  released = entries_.extract(sequence);
  // If this call is lost, the next heartbeat does its work.
  Send<ReleaseCall>(MessageAbout<ReleaseQueryRequestPB>(sequence), options_.call_timeout, [](const auto&) {});
}

Status ClientCore::StatusOf(uint64_t sequence) {
  const Guard lock = Lock();
  CheckLease();
  const Entry* const entry = Find(sequence);
  return entry == nullptr ? Status::Aborted("the admission was released") : entry->loss;
}

void ClientCore::Stop() {
  const Guard lock = Lock();
  stopped_ = true;
  next_beat_ = {};
  lease_alarm_ = {};
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = (next++)->second;
    if (entry.is_waiting()) {
      Withdraw(entry, ClientStopped());
    } else if (entry.stage == Stage::kAdmitted) {
      Lose(entry, ClientStopped());
    }
  }
}

ClientCore::Entry* ClientCore::Find(uint64_t sequence) {
  const auto found = entries_.find(sequence);
  return found == entries_.end() ? nullptr : &found->second;
}

template <typename Message>
Message ClientCore::MessageAbout(uint64_t sequence) const {
  Message message;
  RequestKeyPB* const key = message.mutable_key();
  common::ToProto(id_, key->mutable_coordinator_id());
  key->set_lease_id(lease_id_);
  key->set_sequence(sequence);
  return message;
}

// Makes the call that is due, if any. One that must wait for a lease is made when that comes.
void ClientCore::Advance(Entry& entry) {
  if (entry.calling) return;
  if (!HasLease()) {
    if (!entry.unanswered_since) entry.unanswered_since = Now();
  } else if (entry.is_waiting()) {
    Ask(entry);
  } else if (entry.stage == Stage::kAdmitted && !entry.finished_hosts.empty()) {
    SendFinishedHosts(entry);
  }
}

void ClientCore::AdvanceAfter(Entry& entry, Duration pause) {
  entry.pause = common::Alarm(*this, Now() + pause, [this, sequence = entry.sequence] {
    if (Entry* const paused = Find(sequence)) Advance(*paused);
  });
}

void ClientCore::Retry(Entry& entry) {
  AdvanceAfter(entry, environment().Backoff(++entry.failures, kFirstRetryPause, kLongestRetryPause));
}

void ClientCore::Ask(Entry& entry) {
  entry.calling = true;
  const auto step = [this, sequence = entry.sequence, lease_id = lease_id_](const Result<VerdictPB>& verdict) {
    OnVerdict(sequence, lease_id, verdict);
  };
  if (entry.stage == Stage::kQueued) {
    auto poll = MessageAbout<GetQueryStatusRequestPB>(entry.sequence);
    poll.set_wait_ms(ToMilliseconds(kLongestPoll));
    return Send<PollCall>(std::move(poll), kLongestPoll + std::min<Duration>(options_.call_timeout, kLongestLease),
                          step);
  }
  auto submission = MessageAbout<AdmitQueryRequestPB>(entry.sequence);
  ToProto(entry.request, submission.mutable_demand());
  if (entry.first_queued) submission.set_waited_ms(ToMilliseconds(Now() - *entry.first_queued));
  Send<AdmitCall>(std::move(submission), options_.call_timeout, step);
}

void ClientCore::OnVerdict(uint64_t sequence, uint64_t lease_id, const Result<VerdictPB>& verdict) {
  Entry* const entry = Find(sequence);
  if (entry == nullptr) return;
  entry->calling = false;
  if (!verdict.ok()) {
    if (!common::IsTransient(verdict.status())) return Withdraw(*entry, verdict.status().Prepend("admission failed"));
    if (!entry->unanswered_since) entry->unanswered_since = Now();
    entry->last_failure = verdict.status();
    return Retry(*entry);
  }
  if (lease_id != lease_id_ || !HasLease()) return Advance(*entry);
  if (verdict->state() == VerdictPB::NO_LEASE) {
    confirmed_ = false;
    Beat();
    return Advance(*entry);
  }

  entry->failures = 0;
  entry->unanswered_since.reset();
  if (verdict->state() == VerdictPB::ADMITTED) return TakeSchedule(*entry, *verdict);
  if (verdict->state() != VerdictPB::QUEUED) {
    const Status why = common::FromProto(verdict->status());
    if (why.ok()) return Withdraw(*entry, Status::Corruption("the controller's verdict cannot be understood"));
    return Fail(*entry, why);
  }
  entry->stage = Stage::kQueued;
  if (!entry->first_queued) entry->first_queued = Now();
  if (std::exchange(entry->reason, verdict->reason()) != verdict->reason() && entry->callbacks->on_queued) {
    Defer([callbacks = entry->callbacks, reason = entry->reason] { callbacks->on_queued(reason); });
  }
  Advance(*entry);
}

void ClientCore::TakeSchedule(Entry& entry, const VerdictPB& verdict) {
  Schedule schedule{.pool = verdict.pool()};
  schedule.hosts.reserve(verdict.hosts_size());
  for (const HostPB& message : verdict.hosts()) {
    const ScheduledHost& host = schedule.hosts.emplace_back(
        ScheduledHost{common::FromProto(message.executor_id()), message.address(), message.memory_bytes()});
    entry.hosts.emplace_hint(entry.hosts.end(), host.executor_id, host);
  }
  entry.stage = Stage::kAdmitted;
  entry.request.pool = verdict.pool();
  entry.reason.clear();
  Defer([callbacks = std::exchange(entry.callbacks, {}), sequence = entry.sequence,
         schedule = std::move(schedule)]() mutable { callbacks->on_verdict(sequence, std::move(schedule)); });
}

void ClientCore::SendFinishedHosts(Entry& entry) {
  entry.calling = true;
  entry.pause = {};
  auto message = MessageAbout<ReleaseQueryBackendsRequestPB>(entry.sequence);
  for (const UniqueId& id : entry.finished_hosts) common::ToProto(id, message.add_executor_ids());
  Send<ReleaseHostsCall>(
      std::move(message), options_.call_timeout,
      [this, sequence = entry.sequence, count = entry.finished_hosts.size()](const Result<AcknowledgementPB>& answer) {
        Entry* const sent = Find(sequence);
        if (sent == nullptr) return;
        sent->calling = false;
        if (!answer.ok()) return Retry(*sent);
        sent->failures = 0;
        sent->finished_hosts.erase(sent->finished_hosts.begin(), sent->finished_hosts.begin() + count);
        if (sent->finished_hosts.size() >= sent->hosts.size()) return Advance(*sent);
        if (!sent->finished_hosts.empty()) AdvanceAfter(*sent, kGatheringTime);
      });
}

void ClientCore::Withdraw(Entry& entry, const Status& why) {
  // If this call is lost, the next heartbeat does its work.
  if (confirmed_) {
    Send<CancelCall>(MessageAbout<CancelAdmissionRequestPB>(entry.sequence), options_.call_timeout, [](const auto&) {});
  }
  Fail(entry, why);
}

void ClientCore::Fail(Entry& entry, const Status& why) {
  const uint64_t sequence = entry.sequence;
  Defer([callbacks = std::move(entry.callbacks), sequence, why] { callbacks->on_verdict(sequence, why); });
  entries_.erase(sequence);
}

void ClientCore::Lose(Entry& entry, const Status& why) {
  entry.stage = Stage::kLost;
  entry.loss = why;
  if (entry.on_lost) Defer([on_lost = std::exchange(entry.on_lost, nullptr), why] { on_lost(why); });
}

}  // namespace krpc::admission::internal
