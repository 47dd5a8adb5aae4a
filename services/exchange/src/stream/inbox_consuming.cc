// The consumer's side. inbox.cc has the senders' calls.
#include <algorithm>
#include <utility>

#include "stream/inbox.h"
#include "waiting.h"

namespace krpc::exchange::internal {

Result<bool> Inbox::IsReady(std::span<const size_t> senders, const Waker& waker) {
  Waker replaced;  // The application's, so it is destroyed without the lock.
  const std::lock_guard lock(mutex_);
  if (outcome_) return outcome_->for_consumer;
  if (first_take_at_ == kNoDeadline) first_take_at_ = shared_->Now();
  if (wait_) replaced = EndWait();
  const auto lacking = std::ranges::find_if_not(senders, [this](size_t sender) { return CanTake(sender); });
  if (lacking == senders.end()) return true;
  wait_ = Wait{*lacking, shared_->Now(), waker};
  return false;
}

bool Inbox::CanTake(size_t sender) const {
  if (merging()) return !queues_[sender].empty() || sources_[sender].ended;
  return !queues_.front().empty() || open_sources_ == 0;
}

void Inbox::WakeIfReady(common::Afterwards& afterwards) {
  if (wait_ && (outcome_ || CanTake(wait_->sender))) afterwards.Run(std::bind_front(Wake, EndWait()));
}

Waker Inbox::EndWait() {
  const Duration waited = shared_->Now() - wait_->since;
  stats_.data_wait_time += waited;
  if (stats_.rows_dequeued == 0) stats_.first_batch_wait_time += waited;
  return std::move(std::exchange(wait_, std::nullopt)->waker);
}

Result<std::optional<Inbox::Entry>> Inbox::Take(size_t sender) {
  const std::lock_guard lock(mutex_);
  if (outcome_) return outcome_->for_consumer;
  if (!CanTake(sender)) return Status::IllegalState("two threads or tasks used Receiver::Next at once");
  std::list<Entry>& queue = queues_[merging() ? sender : 0];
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
    if (!sources_[sender].dictionaries.empty()) afterwards.Drop(std::exchange(sources_[sender].dictionaries, {}));
  }
  afterwards.Drop(std::move(unread));
  stats_.queued_bytes = 0;
  WakeIfReady(afterwards);
}

Inbox::Tombstone Inbox::tombstone() const {
  const std::lock_guard lock(mutex_);
  Tombstone tombstone{outcome_ ? outcome_->for_senders : Status(), {}};
  const auto never_came = [](const Source& source) { return source.token == 0; };
  if (tombstone.failure.ok() && std::ranges::any_of(sources_, never_came)) {
    for (const Source& source : sources_) tombstone.awaited.push_back(never_came(source));
  }
  return tombstone;
}

ReceiverStats Inbox::GetStats() const {
  const std::lock_guard lock(mutex_);
  const TimePoint now = shared_->Now();
  ReceiverStats stats = stats_;
  stats.calls_deferred_now = deferred_.count();
  stats.deferred_time = deferred_.total(now);
  const Duration waiting = wait_ ? now - wait_->since : Duration::zero();
  stats.data_wait_time += waiting;
  if (stats.rows_dequeued == 0) stats.first_batch_wait_time += waiting;
  return stats;
}

}  // namespace krpc::exchange::internal
