#include "call/request_history.h"

namespace krpc::internal {

uint64_t RequestHistory::earlier_attempt_micros() const {
  const MutexLock lock(mutex_);
  // A caller who has seen the handler fail, and tries again, means it to run again.
  return first_ && (!saw_failure_ || attempts_in_flight_ > 0) ? first_->server_micros : 0;
}

std::optional<uint64_t> RequestHistory::endpoint_id() const {
  const MutexLock lock(mutex_);
  return first_ ? std::optional(first_->endpoint_id) : std::nullopt;
}

bool RequestHistory::NoteSending(const Place& place) {
  const MutexLock lock(mutex_);
  if (!first_) first_ = place;
  if (first_->server_id != place.server_id) return false;
  if (place.server_id == 0 && first_->endpoint_id != place.endpoint_id) return false;
  ++attempts_in_flight_;
  return true;
}

void RequestHistory::NoteOutcome(const Status& outcome) {
  const MutexLock lock(mutex_);
  if (outcome.ok() || outcome.execution() != Execution::kNotRun) {
    saw_failure_ = outcome.IsRemoteError() && outcome.execution() == Execution::kRan;
    in_doubt_ |= !saw_failure_;
  }
  if (--attempts_in_flight_ == 0 && !in_doubt_) first_.reset();
}

}  // namespace krpc::internal
