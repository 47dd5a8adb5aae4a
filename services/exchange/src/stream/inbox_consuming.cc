// The consumer's side. inbox.cc has the senders' calls.
#include <algorithm>
#include <utility>

#include "stream/inbox.h"

namespace krpc::exchange::internal {

Result<std::optional<Inbox::Entry>> Inbox::Take(size_t sender) {
  std::unique_lock lock(mutex_);
  if (first_take_at_ == kNoDeadline) first_take_at_ = shared_->Now();
  std::list<Entry>& queue = queues_[merging() ? sender : 0];
  const auto ready = [&] {
    return outcome_ || !queue.empty() || (merging() ? sources_[sender].ended : open_sources_ == 0);
  };
  if (!ready()) {
    waiting_since_ = shared_->Now();
    changed_.wait(lock, ready);
    const Duration waited = shared_->Now() - *std::exchange(waiting_since_, std::nullopt);
    stats_.data_wait_time += waited;
    if (stats_.rows_dequeued == 0) stats_.first_batch_wait_time += waited;
  }
  if (outcome_) return outcome_->for_consumer;
  if (queue.empty()) return std::optional<Entry>();
  std::optional<Entry> entry = std::move(queue.front());
  queue.pop_front();
  return entry;
}

void Inbox::Free(const Entry& entry) {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  stats_.bytes_dequeued += entry.batch.bytes();
  stats_.rows_dequeued += entry.batch.rows();
  if (outcome_) return;
  stats_.queued_bytes -= entry.charge;
  ledger_.Consume(entry.sender, entry.charge, raised_);
  AnswerRaised(afterwards);
}

Status Inbox::status() const {
  const std::lock_guard lock(mutex_);
  return outcome_ ? outcome_->for_consumer : Status();
}

void Inbox::End(const Outcome& outcome) {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  EndLocked(outcome, afterwards);
}

void Inbox::EndLocked(const Outcome& outcome, common::Afterwards& afterwards) {
  if (outcome_) return;
  outcome_ = outcome;
  std::list<Entry> unread;
  for (std::list<Entry>& queue : queues_) unread.splice(unread.end(), queue);
  for (size_t sender = 0; sender < sources_.size(); ++sender) {
    AnswerPoll(sender, afterwards);
    for (auto& [sequence, entry] : std::exchange(sources_[sender].ahead, {})) unread.push_back(std::move(entry));
  }
  afterwards.Drop(std::move(unread));
  stats_.queued_bytes = 0;
  changed_.notify_all();
}

Inbox::Epitaph Inbox::epitaph() const {
  const std::lock_guard lock(mutex_);
  Epitaph epitaph{outcome_ ? outcome_->for_senders : Status(), {}};
  const auto never_came = [](const Source& source) { return source.token == 0; };
  if (epitaph.failure.ok() && std::ranges::any_of(sources_, never_came)) {
    for (const Source& source : sources_) epitaph.awaited.push_back(never_came(source));
  }
  return epitaph;
}

ReceiverStats Inbox::GetStats() const {
  const std::lock_guard lock(mutex_);
  const TimePoint now = shared_->Now();
  ReceiverStats stats = stats_;
  stats.calls_deferred_now = deferred_.count();
  stats.deferred_time = deferred_.total(now);
  const Duration waiting = now - waiting_since_.value_or(now);
  stats.data_wait_time += waiting;
  if (stats.rows_dequeued == 0) stats.first_batch_wait_time += waiting;
  return stats;
}

}  // namespace krpc::exchange::internal
