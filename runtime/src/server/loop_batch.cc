#include "server/loop_batch.h"

#include <optional>

#include "base/scope_guard.h"
#include "base/thread.h"

namespace krpc::internal {
namespace {

// After this, the thread goes back to its loop.
constexpr Duration kLongestTurn = std::chrono::microseconds(250);

// Beyond this, calls go to the queue, where callers take turns.
constexpr size_t kMostCalls = 1024;

bool IsWorthSharing(const CallList& calls) {
  if (calls.size() < 2) return false;
  const HandlerCost& cost = calls.front()->method().cost;
  return !cost.is_trivial() && cost.typical() * calls.size() > kLongestTurn / 2;
}

}  // namespace

void LoopBatch::Submit(InboundCall* call, EventLoop& loop) {
  const bool is_quick = call->method().suits_reading_thread();
  WorkerPool::Refusals refusals;
  const MutexLock lock(mutex_);
  calls_.Push(call);
  if (is_quick) loop.AddOffLoopWork(*this);
  has_driver_ |= is_quick;
  if (is_quick && !pool_->has_queue() && calls_.size() <= kMostCalls) return;
  const OnException try_again([&] { loop.AddOffLoopWork(*this); });
  pool_->Enqueue(calls_, /*wake_worker=*/!is_quick, refusals);
}

bool LoopBatch::RunBriefly() {
  if (RunQuickCalls()) return true;
  WorkerPool::Refusals refusals;
  const MutexLock lock(mutex_);
  LoseDriverLocked();
  if (!calls_.empty() || pool_->has_queue()) pool_->Enqueue(calls_, /*wake_worker=*/true, refusals);
  return false;
}

void LoopBatch::SetHelpingLocked(bool helps) {
  if (std::exchange(helps_, helps) != helps) pool_->AddHelpingLoops(helps ? 1 : -1);
}

void LoopBatch::LoseDriverLocked() {
  has_driver_ = false;
  SetHelpingLocked(false);
}

bool LoopBatch::RunQuickCalls() {
  const WorkerPool::Slot slot = pool_->TryTakeSlot();
  if (slot == nullptr) return false;
  TimePoint now = pool_->clock().Now();
  const TimePoint end = now + kLongestTurn;
  WorkerPool::Refusals refusals;
  const MutexLock lock(mutex_);
  // A thread that was displaced before it came here will not come again, so workers must not count on its help.
  if (!has_driver_) return false;
  if (pool_->has_queue() || IsWorthSharing(calls_)) {
    SetHelpingLocked(true);
    pool_->Enqueue(calls_, /*wake_worker=*/true, refusals);
  }
  while (!pool_->stopped()) {
    const HostedMethod* const next = calls_.empty() ? nullptr : &calls_.front()->method();
    if (now >= end) return next != nullptr ? next->cost.is_trivial() : helps_ && pool_->IsFrontQuick();
    if (next != nullptr && !next->suits_reading_thread()) break;
    const std::optional<WorkerPool::Taken> taken =
        next != nullptr ? WorkerPool::Taken{calls_.Pop(), false, !calls_.empty()} : pool_->TakeFrontIfQuick(now);
    if (!taken) break;
    running_method_ = &taken->call->method();
    running_thread_ = ThreadId();
    {
      const MutexUnlock unlock(mutex_);
      now = pool_->Run(*taken, now);
    }
    if (running_thread_ != ThreadId()) break;  // It was displaced, and these calls are another thread's.
    running_method_ = nullptr;
  }
  return false;
}

void LoopBatch::HandOver() {
  WorkerPool::Refusals refusals;
  const MutexLock lock(mutex_);
  // Otherwise every call of a method that has begun to block would stall the loop, until the first of them returned.
  if (HostedMethod* const method = std::exchange(running_method_, nullptr)) {
    method->cost.NoteStall(/*was_blocked=*/!IsRunnable(running_thread_));
  }
  running_thread_ = 0;
  LoseDriverLocked();
  pool_->Enqueue(calls_, /*wake_worker=*/true, refusals);
}

}  // namespace krpc::internal
