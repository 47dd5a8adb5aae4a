#include "client/pending_calls.h"

#include <string>
#include <utility>

#include "base/scope_guard.h"
#include "call/stream.h"
#include "client/client_core.h"

namespace krpc::internal {
namespace {

constexpr Duration kPauseForReading = std::chrono::milliseconds(1);

bool IsStreamUnderWay(const CallTable::Entry& entry) {
  const Stream* const stream = entry.sink->control().stream();
  return stream != nullptr && stream->has_begun();
}

}  // namespace

PendingCalls::PendingCalls(std::shared_ptr<ClientCore> client, std::shared_ptr<EventLoop> loop)
    : client_(std::move(client)),
      loop_(std::move(loop)),
      deadline_moved_(*loop_, [this] { SetDeadlineTimer(); }),
      tear_down_(*loop_,
                 [this] {
                   deadline_timer_.Cancel();
                   reading_timer_.Cancel();
                   TearDown();
                   client_->Forget(*this);
                 }),
      deadline_timer_(*loop_),
      reading_timer_(*loop_) {}

Result<PendingCalls::Entry*> PendingCalls::AddLocked(Entry&& entry, const OutboundRequest& request,
                                                     size_t unsent_bytes) {
  const ClientOptions& options = client_->options();
  if (calls_.size() >= options.max_calls_per_connection) {
    return Status::ServiceUnavailable("the connection has " + std::to_string(calls_.size()) +
                                      " calls in flight (ClientOptions::max_calls_per_connection)");
  }
  if (unsent_bytes >= options.max_unsent_bytes_per_connection) {
    return Status::ServiceUnavailable("the connection has " + std::to_string(unsent_bytes) +
                                      " bytes unsent (ClientOptions::max_unsent_bytes_per_connection)");
  }
  const TimePoint deadline = request.head.deadline;
  if (deadline <= request.now) return StatusOf(Interruption::kTimedOut, request.timeout);
  if (const auto why = entry.sink->control().Attach(weak_from_this(), entry.id)) return StatusOf(*why, request.timeout);

  entry.timeout = request.timeout;
  Entry& added = calls_.Add(deadline, std::move(entry));
  call_count_.store(calls_.size(), std::memory_order_relaxed);
  // The timer moves only for a call that is due before it. So a steady stream of calls sets it once in each timeout.
  if (deadline < deadline_timer_at_) {
    deadline_timer_at_ = deadline;
    deadline_moved_.Raise([this] { return shared_from_this(); });
  }
  return &added;
}

std::optional<PendingCalls::Entry> PendingCalls::TakeLocked(int32_t wire_id, WakeBatch& wake) {
  std::optional<Entry> entry = calls_.Take(wire_id);
  call_count_.store(calls_.size(), std::memory_order_relaxed);
  if (entry) OnTakenLocked(*entry, wake);
  return entry;
}

void PendingCalls::RemoveLocked(const Entry& entry) {
  calls_.Take(WireId(entry.id));
  call_count_.store(calls_.size(), std::memory_order_relaxed);
}

Status PendingCalls::close_reason() {
  const Status reason = failure();
  return reason.ok() ? Status::NetworkError("the connection has closed") : reason;
}

Status PendingCalls::failure() {
  const MutexLock lock(mutex_);
  return close_reason_;
}

void PendingCalls::Complete(Entry& entry, Outcome&& outcome, WakeBatch& wake) {
  if (entry.history != nullptr) entry.history->NoteOutcome(outcome.status);
  // Messages have moved, whatever the handler's error says, so no transport may send it again.
  if (IsStreamUnderWay(entry) && outcome.status.execution() == Execution::kNotRun) {
    outcome.status = WithExecution(outcome.status, Execution::kMayHaveRun);
  }
  entry.sink->Complete(std::move(outcome), wake);
}

void PendingCalls::GiveUp(Entry& entry, const Status& reason, Execution if_sent, bool is_cancelled) {
  Outcome outcome{WithExecution(reason, Withdraw(entry, is_cancelled) ? if_sent : Execution::kNotRun)};
  WakeBatch wake;
  Complete(entry, std::move(outcome), wake);
}

void PendingCalls::Interrupt(uint64_t call_id, Interruption why) {
  const ShutdownDelay delay(*client_);
  WakeBatch wake;
  MutexLock lock(mutex_);
  if (const Entry* const found = calls_.Find(WireId(call_id)); found == nullptr || found->id != call_id) return;
  std::optional<Entry> entry = TakeLocked(WireId(call_id), wake);
  lock.Unlock();
  GiveUp(*entry, StatusOf(why, entry->timeout, IsStreamUnderWay(*entry)), Execution::kMayHaveRun,
         why == Interruption::kCancelled);
}

bool PendingCalls::SealIfEmpty() {
  const MutexLock lock(mutex_);
  return SealIfEmptyLocked();
}

bool PendingCalls::SealIfEmptyLocked() {
  if (calls_.empty()) SealLocked({});
  return calls_.empty();
}

void PendingCalls::SealLocked(const Status& reason) {
  if (!closed_.exchange(true)) close_reason_ = reason;
}

void PendingCalls::Close(const Status& reason) {
  const ShutdownDelay delay(*client_);
  MutexLock lock(mutex_);
  SealLocked(reason);
  const Status first_reason = close_reason_;  // A later one is only its echo, such as the end of the stream.
  lock.Unlock();
  OnClosed();
  // Even if this was not the first, so that a client which closes all its connections can then stop their loops.
  tear_down_.Raise([this] { return shared_from_this(); });
  FailAll(first_reason);
}

// One at a time, as there may be no memory for a list.
void PendingCalls::FailAll(const Status& reason) {
  MutexLock lock(mutex_);
  for (; !calls_.empty(); lock.Lock()) {
    WakeBatch wake;
    std::optional<Entry> entry = TakeLocked(calls_.AnyId(), wake);
    lock.Unlock();
    GiveUp(*entry, reason, reason.execution());
  }
}

void PendingCalls::SetDeadlineTimer() {
  const OnException retry([this] { deadline_moved_.Raise([this] { return shared_from_this(); }); });
  const MutexLock lock(mutex_);
  if (closed_ || deadline_timer_at_ == kNoDeadline) return;
  deadline_timer_.Set(deadline_timer_at_, [this] { OnDeadline(loop_->Now()); });
}

// After a pause of the process or of this loop, answers that came in time may still be in the socket.
void PendingCalls::OnDeadline(TimePoint now) {
  const OnException retry([this] { deadline_moved_.Raise([this] { return shared_from_this(); }); });
  MutexLock lock(mutex_);
  if (calls_.Earliest().first <= now && !HasReadAllUpTo(now)) {
    return reading_timer_.Set(kPauseForReading, [this, now] { OnDeadline(now); });
  }
  for (; calls_.Earliest().first <= now; lock.Lock()) {
    WakeBatch wake;
    std::optional<Entry> entry = TakeLocked(calls_.Earliest().second, wake);
    lock.Unlock();
    GiveUp(*entry, StatusOf(Interruption::kTimedOut, entry->timeout, IsStreamUnderWay(*entry)), Execution::kMayHaveRun);
  }
  deadline_timer_at_ = calls_.Earliest().first;
  lock.Unlock();
  SetDeadlineTimer();
}

}  // namespace krpc::internal
