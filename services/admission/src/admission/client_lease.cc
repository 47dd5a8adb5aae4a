// A coordinator's lease, and its heartbeats.
#include <algorithm>

#include "admission/client_core.h"
#include "admission/messages.h"

namespace krpc::admission::internal {
namespace {

constexpr int kBeatsPerLease = 10;

}  // namespace

ClientSnapshot ClientCore::Snapshot() {
  const Guard lock = Lock();
  CheckLease();
  ClientSnapshot snapshot{
      .coordinator_id = id_, .live_executors = live_executors_, .recovering = recovering_, .has_queued = has_queued_};
  if (!HasLease()) {
    snapshot.lease =
        beat_failure_.ok() ? Status::ServiceUnavailable("the controller has yet to answer") : beat_failure_;
  }
  for (const auto& [sequence, entry] : entries_) {
    QuerySnapshot& query = snapshot.queries.emplace_back(QuerySnapshot{
        .query_id = entry.request.query_id,
        .coordinator_id = id_,
        .pool = entry.request.pool,
        .user = entry.request.user,
        .running = entry.stage == Stage::kAdmitted,
        .age = Now() - entry.submitted,
        .reason = entry.stage == Stage::kLost ? entry.loss.message() : entry.reason,
        .slots_per_host = entry.request.slots_per_host,
    });
    for (const auto& [id, host] : entry.hosts) query.hosts.push_back(host);
  }
  return snapshot;
}

// One is in flight at a time, so answers come in the order in which they were given.
void ClientCore::Beat() {
  if (stopped_ || std::exchange(beating_, true)) return;
  CheckLease();
  AdmissionHeartbeatRequestPB heartbeat;
  common::ToProto(id_, heartbeat.mutable_coordinator_id());
  heartbeat.set_lease_id(lease_id_);
  heartbeat.set_next_sequence(next_sequence_);
  for (const auto& [sequence, entry] : entries_) {
    heartbeat.add_open(sequence);
    if (confirmed_ || entry.stage != Stage::kAdmitted) continue;
    ClaimPB* const claim = heartbeat.add_claims();
    claim->set_sequence(sequence);
    ToProto(entry.request, claim->mutable_demand());
    for (const auto& [id, host] : entry.hosts) {
      HostPB* const claimed = claim->add_hosts();
      common::ToProto(id, claimed->mutable_executor_id());
      claimed->set_memory_bytes(host.memory_bytes);
    }
  }
  Send<HeartbeatCall>(std::move(heartbeat), std::min<Duration>(options_.call_timeout, lease_length_ / 4),
                      [this, sent = Now()](const auto& response) { OnBeat(sent, response); });
}

void ClientCore::OnBeat(TimePoint sent, const Result<AdmissionHeartbeatResponsePB>& response) {
  beating_ = false;
  if (stopped_) return;
  CheckLease();
  beat_failure_ = response.status();
  if (response.ok()) lease_length_ = LeaseFromMilliseconds(response->lease_ms());
  const RenewalPace::Answer answer = RenewalPace::Classify(response, lease_id_);
  if (answer == RenewalPace::Answer::kRenewed) {
    ExtendLease(sent, *response);
  } else if (response.ok()) {
    ChangeLease(response->lease_id());
  }
  GiveUpOnUnanswered();

  const std::optional<TimePoint> next = pace_.Next(answer, sent, lease_length_ / kBeatsPerLease, environment());
  if (!next) return Beat();
  next_beat_ = common::Alarm(*this, *next, [this] { Beat(); });
}

// Admissions stand until the old lease would have ended, since a controller that has restarted waits that long.
void ClientCore::ChangeLease(uint64_t lease_id) {
  lease_id_ = lease_id;
  confirmed_ = false;
  for (auto& [sequence, entry] : entries_) {
    if (entry.stage == Stage::kQueued) entry.stage = Stage::kUnsent;
  }
}

void ClientCore::ExtendLease(TimePoint sent, const AdmissionHeartbeatResponsePB& response) {
  for (const uint64_t sequence : response.lost()) {
    if (Entry* const entry = Find(sequence); entry != nullptr && entry->stage == Stage::kAdmitted) {
      Lose(*entry, Status::Aborted("the admission was lost: the controller restarted, and heard of it too late"));
    }
  }
  const bool had_lease = HasLease();
  confirmed_ = true;
  lease_end_ = sent + lease_length_ - lease_length_ / 5;
  lease_alarm_ = common::Alarm(*this, lease_end_, [this] { CheckLease(); });
  live_executors_ = response.executors();
  recovering_ = response.recovering();
  has_queued_ = response.has_queued();
  if (had_lease) return;
  for (auto& [sequence, entry] : entries_) Advance(entry);
}

void ClientCore::CheckLease() {
  if (lease_end_ == TimePoint::min() || Now() < lease_end_) return;
  lease_end_ = TimePoint::min();
  const Status why =
      Status::Aborted("the admission was lost: the lease of " + DurationText(lease_length_) + " could not be renewed" +
                      (beat_failure_.ok() ? "" : ": " + beat_failure_.message()));
  for (auto& [sequence, entry] : entries_) {
    if (entry.stage == Stage::kAdmitted) Lose(entry, why);
  }
}

void ClientCore::GiveUpOnUnanswered() {
  const bool is_hopeless = !beat_failure_.ok() && !common::IsTransient(beat_failure_);
  const TimePoint now = Now();
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = (next++)->second;
    if (!entry.is_waiting()) continue;
    if (is_hopeless) {
      Withdraw(entry, beat_failure_.Prepend("admission failed"));
    } else if (entry.unanswered_since && now - *entry.unanswered_since >= options_.silence_timeout) {
      const Status& cause = beat_failure_.ok() ? entry.last_failure : beat_failure_;
      Withdraw(entry, Status::ServiceUnavailable("the admission controller has been out of reach for " +
                                                 DurationText(options_.silence_timeout) +
                                                 (cause.ok() ? "" : ": " + cause.message())));
    }
  }
}

}  // namespace krpc::admission::internal
