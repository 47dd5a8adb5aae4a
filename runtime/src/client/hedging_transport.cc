#include "client/hedging_transport.h"

#include <atomic>
#include <new>

#include "base/time.h"
#include "base/user_code.h"
#include "io/timer.h"

namespace krpc::internal {

// Holds the caller's call while its attempts, which are asynchronous calls of their own, are under way. It ends only
// when both have, as either may be using the caller's memory.
class HedgingTransport::Race final : public CallHolder, public std::enable_shared_from_this<Race> {
 public:
  Race(const HedgingTransport& transport, std::shared_ptr<CallSink> sink, const OutboundRequest& request)
      : transport_(transport),
        sink_(std::move(sink)),
        request_(request, sink_->control().blocking(), transport.client_.buffers()),
        last_endpoint_(request.last_endpoint != nullptr ? request.last_endpoint : &own_last_endpoint_),
        first_(*this),
        second_(*this) {}

  void Begin(TimePoint now, TimePoint hedge_at) {
    const Timer timer = TimerState::Start(transport_.client_.loops().NextLoop(), hedge_at, [weak = weak_from_this()] {
      if (const std::shared_ptr<Race> self = weak.lock()) self->Hedge();
    });
    {
      const MutexLock lock(mutex_);
      timer_ = timer;
    }
    if (const std::optional<Interruption> why = sink_->control().Attach(weak_from_this(), 0)) Interrupt(0, *why);
    Launch(first_, now);
  }

  void Interrupt(uint64_t /*call_id*/, Interruption why) override {
    first_.control().Interrupt(why);
    second_.control().Interrupt(why);
  }

 private:
  class Attempt final : public CallSink {
   public:
    explicit Attempt(Race& race)
        : CallSink(&control_),
          race_(race),
          control_(race.transport_.client_.sleepers(), race.transport_.client_.loops().clock(), /*blocking=*/false) {}

    void Complete(Outcome&& outcome, WakeBatch& wake) override { race_.OnAttemptEnded(std::move(outcome), wake); }

   private:
    Race& race_;
    CallControl control_;
  };

  void Launch(Attempt& attempt, TimePoint now) {
    OutboundRequest request = request_.Get(now);
    request.lasts = true;
    request.last_endpoint = last_endpoint_;
    try {
      transport_.next_->Start({shared_from_this(), &attempt}, request);
    } catch (const std::bad_alloc&) {
      attempt.Fail(OutOfMemory(), Execution::kNotRun);
    }
  }

  void Hedge() {
    MutexLock lock(mutex_);
    if (under_way_ == 0 || !transport_.budget_.TrySpend(transport_.retry_.value_or(RetryPolicy()))) return;
    ++under_way_;
    lock.Unlock();
    Launch(second_, transport_.client_.loops().Now());
  }

  void OnAttemptEnded(Outcome&& outcome, WakeBatch& wake) {
    const Execution execution = outcome.status.execution();
    // A failure that another server need not share leaves the other attempt its chance.
    const bool wins = execution == Execution::kRan;
    MutexLock lock(mutex_);
    may_have_run_ |= execution != Execution::kNotRun;
    if (!has_winner_) best_ = std::move(outcome);
    has_winner_ |= wins;
    if (--under_way_ > 0) {
      lock.Unlock();
      if (wins) Interrupt(0, Interruption::kCancelled);
      return;
    }
    Outcome last = std::move(best_);
    if (may_have_run_ && last.status.execution() == Execution::kNotRun) {
      last.status = WithExecution(last.status, Execution::kMayHaveRun);
    }
    const Timer timer = timer_;
    lock.Unlock();
    RunLoggingExceptions("the runtime", [&timer] { timer.Cancel(); });
    last.is_reader = false;
    request_.DropSidecars();
    sink_->Complete(std::move(last), wake);
  }

  const HedgingTransport& transport_;
  const std::shared_ptr<CallSink> sink_;
  StoredRequest request_;
  std::atomic<uint64_t> own_last_endpoint_ = 0;
  std::atomic<uint64_t>* const last_endpoint_;
  Attempt first_;
  Attempt second_;

  Mutex mutex_;
  Timer timer_ KRPC_GUARDED_BY(mutex_);
  int under_way_ KRPC_GUARDED_BY(mutex_) = 1;
  bool may_have_run_ KRPC_GUARDED_BY(mutex_) = false;
  bool has_winner_ KRPC_GUARDED_BY(mutex_) = false;
  Outcome best_ KRPC_GUARDED_BY(mutex_);
};

void HedgingTransport::Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) {
  if (!retry_) budget_.NoteCall(RetryPolicy());
  const TimePoint hedge_at = After(request.now, policy_.delay);
  const bool is_hedged = request.repeatable == Repeatable::kIdempotent && request.head.request_id == nullptr &&
                         hedge_at < request.head.deadline && client_.loops().status().ok();
  if (!is_hedged) return next_->Start(sink, request);
  std::make_shared<Race>(*this, sink, request)->Begin(request.now, hedge_at);
}

}  // namespace krpc::internal
