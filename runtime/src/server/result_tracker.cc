#include "server/result_tracker.h"

#include <algorithm>

#include "base/time.h"

namespace krpc::internal {
namespace {

// About what the containers spend on an entry.
constexpr size_t kEntryOverhead = 256;

size_t CostOf(const std::pair<std::string, std::string>& key) {
  return kEntryOverhead + 2 * (key.first.size() + key.second.size());
}

size_t CostOf(const ResultTracker::Response& response) { return kEntryOverhead + response->size(); }

}  // namespace

ResultTracker::Admission ResultTracker::Begin(const std::string& user, const RequestId& id, InboundCall* attempt,
                                              TimePoint now) {
  const std::lock_guard lock(mutex_);
  Expire(now);
  Sender* const sender = FindOrAddSender({user, id.client_id}, id.first_incomplete_seq_no, now);
  if (sender == nullptr) return {Verdict::kFull};
  DropAcknowledged(*sender, id.first_incomplete_seq_no);
  // The last number could not be put below a floor, so its result could not be dropped safely.
  if ((id.seq_no < sender->floor && !sender->records.contains(id.seq_no)) || id.seq_no == INT64_MAX)
    return {Verdict::kStale};

  const auto [entry, is_new] = sender->records.try_emplace(id.seq_no);
  Record& record = entry->second;
  if (is_new) return {Verdict::kRun};
  if (record.running) {
    record.joined.push_back(attempt);
    return {Verdict::kJoined};
  }
  record.stored->last_used = now;
  results_.splice(results_.end(), results_, record.stored);
  return {Verdict::kStored, record.stored->response};
}

std::vector<InboundCall*> ResultTracker::Finish(const std::string& user, const RequestId& id, Response response,
                                                TimePoint now) {
  const std::lock_guard lock(mutex_);
  // Always found: a sender is kept while it has a request running.
  Sender& sender = *FindOrAddSender({user, id.client_id}, id.first_incomplete_seq_no, now);
  Record& record = sender.records.at(id.seq_no);
  std::vector<InboundCall*> joined = std::move(record.joined);
  if (response == nullptr) {
    sender.records.erase(id.seq_no);
  } else {
    result_bytes_ += CostOf(response);
    record.running = false;
    record.stored = results_.insert(results_.end(), {&sender, id.seq_no, now, std::move(response)});
  }
  Expire(now);
  return joined;
}

ResultTracker::Sender* ResultTracker::FindOrAddSender(SenderKey key, int64_t first_incomplete, TimePoint now) {
  if (const auto known = senders_by_key_.find(key); known != senders_by_key_.end()) {
    known->second->last_heard = now;
    senders_.splice(senders_.end(), senders_, known->second);
    return &*known->second;
  }
  // Forgetting a sender early could run its requests twice, so it is the newcomer that loses.
  if (sender_bytes_ + CostOf(key) > options_.max_bytes / 2) return nullptr;
  sender_bytes_ += CostOf(key);
  const auto added = senders_.insert(senders_.end(), {key, now, first_incomplete});
  senders_by_key_.emplace(std::move(key), added);
  return &*added;
}

void ResultTracker::DropAcknowledged(Sender& sender, int64_t first_incomplete) {
  while (!sender.records.empty()) {
    const auto& [seq_no, record] = *sender.records.begin();
    if (seq_no >= first_incomplete || record.running) return;
    Drop(record.stored);
  }
}

void ResultTracker::Drop(Results::iterator result) {
  Sender& sender = *result->sender;
  sender.floor = std::max(sender.floor, result->seq_no + 1);
  sender.records.erase(result->seq_no);
  result_bytes_ -= CostOf(result->response);
  results_.erase(result);
}

// Runs with each request instead of on a timer, so an idle server does nothing.
void ResultTracker::Expire(TimePoint now) {
  while (!results_.empty() && (sender_bytes_ + result_bytes_ > options_.max_bytes ||
                               After(results_.front().last_used, options_.result_lifetime) <= now)) {
    Drop(results_.begin());
  }
  for (auto next = senders_.begin();
       next != senders_.end() && After(next->last_heard, options_.client_lifetime) <= now;) {
    const auto sender = next++;
    if (std::ranges::any_of(sender->records, [](const auto& entry) { return entry.second.running; })) continue;
    DropAcknowledged(*sender, INT64_MAX);
    sender_bytes_ -= CostOf(sender->key);
    senders_by_key_.erase(sender->key);
    senders_.erase(sender);
  }
}

}  // namespace krpc::internal
