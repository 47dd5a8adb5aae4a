#include "server/result_tracker.h"

#include <algorithm>
#include <random>

#include "base/time.h"

namespace krpc::internal {
namespace {

// About what the containers spend on each.
constexpr size_t kEntryOverhead = 320;
constexpr size_t kSidecarOverhead = 128;
constexpr size_t kRangeCost = 64;

constexpr size_t kMostSketchBytes = size_t{64} << 20;

size_t CostOf(const std::pair<std::string, std::string>& key) {
  return kEntryOverhead + 2 * (key.first.size() + key.second.size());
}

size_t CostOf(const ResultTracker::Answer& answer) {
  size_t cost =
      kEntryOverhead + (answer.error != nullptr ? RemoteErrorParts::SizeOf(*answer.error) : answer.body.size());
  for (const Sidecar& sidecar : answer.sidecars) cost += kSidecarOverhead + sidecar.size();
  for (const MetadataEntry& entry : answer.metadata) cost += sizeof(entry) + entry.key.size() + entry.value.size();
  return cost;
}

uint64_t HashOf(const std::pair<std::string, std::string>& key) {
  return std::hash<std::string>()(key.first + '\0' + key.second);
}

uint64_t RandomId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

}  // namespace

ResultTracker::ResultTracker(const ResultTrackerOptions& options, TimePoint now)
    : options_(options),
      id_(RandomId()),
      started_(now),
      forgotten_early_(std::min(options.max_bytes / 8, kMostSketchBytes), options.client_lifetime) {}

uint64_t ResultTracker::MicrosAt(TimePoint now) const { return 1 + (now - started_) / std::chrono::microseconds(1); }

ResultTracker::Admission ResultTracker::Begin(const std::string& user, const Attempt& attempt, InboundCall* call,
                                              TimePoint now) {
  const RequestId& id = attempt.id;
  const MutexLock lock(mutex_);
  Expire(now);
  Sender& sender = FindOrAddSender({user, id.client_id}, id.first_incomplete_seq_no, now);
  DropAcknowledged(sender, id.first_incomplete_seq_no);
  if (!sender.records.contains(id.seq_no) && MayHaveRun(sender, attempt)) return {Verdict::kStale};

  const auto [entry, is_new] = sender.records.try_emplace(id.seq_no);
  Record& record = entry->second;
  const bool is_latest = id.attempt_no >= record.last_attempt_no;
  if (is_latest) record.last_attempt_no = id.attempt_no;
  if (record.running) {
    record.joined.push_back(call);
    return {Verdict::kJoined};
  }
  if (!is_new) {
    // A failure is kept for a caller who may have missed it. One who has seen it is asking for another run.
    if (!record.stored->answer->handler_failed || !is_latest || attempt.earlier_attempt_micros.value_or(0) != 0) {
      record.stored->last_used = now;
      results_.splice(results_.end(), results_, record.stored);
      return {Verdict::kStored, record.stored->answer};
    }
    Release(record.stored);
  }
  record.running = true;
  ++sender.running;
  return {Verdict::kRun};
}

// For a request that has no record.
bool ResultTracker::MayHaveRun(const Sender& sender, const Attempt& attempt) {
  const int64_t seq_no = attempt.id.seq_no;
  // The last number could not be put below a floor, so its result could not be dropped safely.
  if (seq_no < sender.floor || seq_no == INT64_MAX) return true;
  const auto above = sender.dropped.upper_bound(seq_no);
  if (above != sender.dropped.begin() && std::prev(above)->second >= seq_no) return true;
  if (!attempt.earlier_attempt_micros) return attempt.id.attempt_no != 0 && seq_no < sender.forgotten_below;
  return *attempt.earlier_attempt_micros != 0 && *attempt.earlier_attempt_micros <= sender.forgotten_until_micros;
}

std::vector<InboundCall*> ResultTracker::Finish(const std::string& user, const RequestId& id,
                                                std::shared_ptr<const Answer> answer, TimePoint now) {
  const MutexLock lock(mutex_);
  // Always found: a sender is kept while it has a request running.
  Sender& sender = FindOrAddSender({user, id.client_id}, id.first_incomplete_seq_no, now);
  Record& record = sender.records.at(id.seq_no);
  std::vector<InboundCall*> joined = std::exchange(record.joined, {});
  record.running = false;
  --sender.running;
  // One that can never fit must not push all the others out first.
  if (answer == nullptr || sender_bytes_ + CostOf(*answer) > options_.max_bytes) {
    sender.records.erase(id.seq_no);
    if (answer != nullptr) NoteDropped(sender, id.seq_no);
  } else {
    result_bytes_ += CostOf(*answer);
    record.stored = results_.insert(results_.end(), {&sender, id.seq_no, now, std::move(answer)});
  }
  Expire(now);
  return joined;
}

ResultTracker::Sender& ResultTracker::FindOrAddSender(SenderKey key, int64_t first_incomplete, TimePoint now) {
  if (const auto known = senders_by_key_.find(key); known != senders_by_key_.end()) {
    known->second->last_heard = std::max(known->second->last_heard, now);
    senders_.splice(senders_.end(), senders_, known->second);
    return *known->second;
  }
  sender_bytes_ += CostOf(key);
  const auto added =
      senders_.insert(senders_.end(), {.key = key,
                                       .last_heard = now,
                                       .floor = first_incomplete,
                                       .forgotten_until_micros = forgotten_until_ ? MicrosAt(*forgotten_until_) : 0,
                                       .forgotten_below = forgotten_early_.EndOf(HashOf(key), now)});
  senders_by_key_.emplace(std::move(key), added);
  return *added;
}

void ResultTracker::DropAcknowledged(Sender& sender, int64_t first_incomplete) {
  while (!sender.dropped.empty() && sender.dropped.begin()->second < first_incomplete) RaiseFloorOverFirstRange(sender);
  while (!sender.records.empty()) {
    const auto& [seq_no, record] = *sender.records.begin();
    if (seq_no >= first_incomplete || record.running) return;
    sender.floor = std::max(sender.floor, seq_no + 1);
    Release(record.stored);
    sender.records.erase(sender.records.begin());
  }
}

void ResultTracker::RaiseFloorOverFirstRange(Sender& sender) {
  sender.floor = std::max(sender.floor, sender.dropped.begin()->second + 1);
  sender.dropped.erase(sender.dropped.begin());
  sender_bytes_ -= kRangeCost;
}

void ResultTracker::NoteDropped(Sender& sender, int64_t seq_no) {
  const size_t ranges_before = sender.dropped.size();
  auto range = sender.dropped.emplace(seq_no, seq_no).first;
  if (const auto next = std::next(range); next != sender.dropped.end() && next->first == seq_no + 1) {
    range->second = next->second;
    sender.dropped.erase(next);
  }
  if (range != sender.dropped.begin() && std::prev(range)->second + 1 == seq_no) {
    std::prev(range)->second = range->second;
    sender.dropped.erase(range);
  }
  sender_bytes_ += kRangeCost * (sender.dropped.size() - ranges_before);
  // Only senders that are always running something can take this much, as the others are forgotten.
  if (sender_bytes_ > options_.max_bytes / 4 * 3) RaiseFloorOverFirstRange(sender);
}

void ResultTracker::Release(Results::iterator result) {
  result_bytes_ -= CostOf(*result->answer);
  results_.erase(result);
}

// Runs with each request instead of on a timer, so an idle server does nothing.
void ResultTracker::Expire(TimePoint now) {
  // A few at a time, or many senders that are all running something would be walked over for every request.
  for (int passed_over = 0; passed_over < 8 && !senders_.empty();) {
    Sender& oldest = senders_.front();
    if (sender_bytes_ <= options_.max_bytes / 2 && now < After(oldest.last_heard, options_.client_lifetime)) break;
    if (oldest.running == 0) {
      Forget(senders_.begin(), now);
    } else {
      oldest.last_heard = std::max(oldest.last_heard, now);
      senders_.splice(senders_.end(), senders_, senders_.begin());
      ++passed_over;
    }
  }
  while (!results_.empty() && (sender_bytes_ + result_bytes_ > options_.max_bytes ||
                               After(results_.front().last_used, options_.result_lifetime) <= now)) {
    Sender& sender = *results_.front().sender;
    const int64_t seq_no = results_.front().seq_no;
    Release(results_.begin());
    sender.records.erase(seq_no);
    NoteDropped(sender, seq_no);
  }
}

void ResultTracker::Forget(Senders::iterator sender, TimePoint now) {
  DropAcknowledged(*sender, INT64_MAX);
  if (now < After(sender->last_heard, options_.client_lifetime))
    forgotten_early_.Add(HashOf(sender->key), sender->floor, now);
  forgotten_until_ = std::max(forgotten_until_.value_or(started_), sender->last_heard);
  sender_bytes_ -= CostOf(sender->key);
  senders_by_key_.erase(sender->key);
  senders_.erase(sender);
}

}  // namespace krpc::internal
