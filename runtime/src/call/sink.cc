#include "call/sink.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/text.h"
#include "call/stream.h"

namespace krpc::internal {
namespace {

// The loop judges a deadline best, as it reads first. A waiter gives it this long, counted from when it finds the
// deadline passed, since the whole process may have been paused.
constexpr Duration kLoopsGrace = std::chrono::milliseconds(50);

// A test's clock may stand just short of the deadline.
constexpr Duration kShortestSleep = std::chrono::milliseconds(1);

}  // namespace

void CallHolder::WaitFor(CallControl& call, bool /*was_offered_reading*/) { call.Sleep(); }

std::optional<Interruption> CallControl::Attach(std::weak_ptr<CallHolder> holder, uint64_t call_id) {
  const MutexLock lock(mutex_);
  holder_ = std::move(holder);
  call_id_ = call_id;
  return interruption_;
}

std::shared_ptr<Stream> CallControl::ShareStream() const {
  return stream_ != nullptr ? stream_->shared_from_this() : nullptr;
}

std::shared_ptr<CallHolder> CallControl::holder() {
  const MutexLock lock(mutex_);
  return holder_.lock();
}

void CallControl::Interrupt(Interruption why) {
  MutexLock lock(mutex_);
  if (!interruption_) interruption_ = why;
  const std::shared_ptr<CallHolder> holder = holder_.lock();
  const uint64_t call_id = call_id_;
  lock.Unlock();
  if (holder != nullptr) holder->Interrupt(call_id, why);
}

void CallControl::Wait() {
  while ((flags_.Get() & kFinished) == 0) {
    // An offer may be from a holder that came after this one, so it is taken before the holder is looked up.
    const bool is_offered = blocking_ && (flags_.Clear(kOfferedReading) & kOfferedReading) != 0;
    const std::shared_ptr<CallHolder> present = blocking_ ? holder() : nullptr;
    present != nullptr ? present->WaitFor(*this, is_offered) : Sleep();
  }
  if ((flags_.Get() & kReportsWaking) == 0) return;
  if (const std::shared_ptr<CallHolder> last = holder()) last->OnCallerAwake();
}

void CallControl::Sleep() {
  for (Duration left; (left = TimeLeft()) > Duration::zero();) {
    if (flags_.WaitForAny(kNews, std::max(left, kShortestSleep))) return;
  }
  if (!flags_.WaitForAny(kNews, kLoopsGrace)) Interrupt(Interruption::kTimedOut);
}

void CallSink::Fail(const Status& cause, Execution execution) {
  WakeBatch wake;
  Complete({WithExecution(cause, execution)}, wake);
}

Status WithExecution(const Status& failure, Execution execution) try {
  return failure.WithExecution(execution);
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

Status StatusOf(Interruption why, Duration timeout, bool is_stream_under_way) try {
  if (why == Interruption::kCancelled) return Status::Aborted("the call was cancelled");
  return Status::TimedOut((is_stream_under_way ? "the stream did not end in " : "no answer in ") +
                          DurationText(timeout));
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

const Status& OutOfMemory() {
  static const Status* const kStatus = new Status(StatusCode::kRuntimeError, "out of memory");
  return *kStatus;
}

}  // namespace krpc::internal
