#include "client/retrying_transport.h"

#include <functional>
#include <new>
#include <optional>
#include <stop_token>
#include <string>

#include "base/recycling.h"
#include "base/time.h"
#include "base/transient.h"
#include "client/backoff.h"
#include "io/timer.h"

namespace krpc::internal {

// The sink of each attempt, and the call's holder between them. It is kept alive by the attempt or the timer that it
// waits for, and only one of those is under way at a time.
class RetryingTransport::Call final : public CallSink, public CallHolder, public std::enable_shared_from_this<Call> {
 public:
  Call(const RetryingTransport& transport, std::shared_ptr<CallSink> sink, const OutboundRequest& request)
      : CallSink(&sink->control()),
        transport_(transport),
        sink_(std::move(sink)),
        request_(request, control().blocking(), transport.client_.buffers()),
        deadline_(request.head.deadline),
        timeout_(request.timeout),
        is_repeatable_(request.repeatable != Repeatable::kNo),
        owns_request_id_(request.head.request_id == nullptr && request.repeatable == Repeatable::kTracked),
        backoff_(transport.policy_.initial_backoff) {
    if (owns_request_id_) request_.set_request_id(transport_.client_.requests().NewRequest());
  }

  // `self` is this call.
  void Attempt(const std::shared_ptr<CallSink>& self, TimePoint now) {
    if (attempts_++ > 0 && request_.request_id() != nullptr) ++request_.request_id()->attempt_no;
    OutboundRequest request = request_.Get(now);
    request.lasts = true;
    request.last_endpoint = &last_endpoint_;
    if (const Duration limit = transport_.policy_.attempt_timeout;
        After(now, limit) < deadline_ && request.head.streaming == Streaming::kNone) {
      request.head.deadline = After(now, limit);
      request.timeout = limit;
    }
    try {
      transport_.next_->Start(self, request);
    } catch (const std::bad_alloc&) {
      Fail(OutOfMemory(), Execution::kNotRun);
    }
  }

  void Complete(Outcome&& outcome, WakeBatch& wake) override {
    Status& status = outcome.status;
    try {
      if (const std::optional<TimePoint> retry_at = status.ok() ? std::nullopt : PlanRetry(status)) {
        may_have_run_ |= status.execution() != Execution::kNotRun;
        return WaitUntil(*retry_at);
      }
      if (attempts_ > 1) status = status.Prepend("attempt " + std::to_string(attempts_));
      if (is_over_budget_) status = status.Prepend("no retry is left in RetryPolicy::budget");
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): this attempt's status is then the last.
    }
    if (owns_request_id_) transport_.client_.requests().Finish(*request_.request_id());
    if (may_have_run_ && status.execution() == Execution::kNotRun)
      status = WithExecution(status, Execution::kMayHaveRun);
    request_.DropSidecars();
    sink_->Complete(std::move(outcome), wake);
  }

  void Interrupt(uint64_t /*call_id*/, Interruption why) override {
    if (EndWait()) GiveUp(StatusOf(why, timeout_));
  }

 private:
  // When to try again, unless this failure is to be the last.
  std::optional<TimePoint> PlanRetry(const Status& failure) {
    const RetryPolicy& policy = transport_.policy_;
    const bool is_safe = failure.execution() == Execution::kNotRun || is_repeatable_;
    if (!is_safe || !IsTransient(failure) || attempts_ >= policy.max_attempts || has_given_up_) return std::nullopt;
    if (!transport_.client_.loops().status().ok()) return std::nullopt;  // There is no loop to wait on.
    const TimePoint retry_at = After(transport_.client_.loops().Now(), WithJitter(backoff_));
    if (retry_at >= deadline_) return std::nullopt;
    is_over_budget_ = !transport_.budget_.TrySpend(policy);
    if (is_over_budget_) return std::nullopt;
    backoff_ = backoff_ > policy.max_backoff / 2 ? Duration(policy.max_backoff) : 2 * backoff_;
    return retry_at;
  }

  void WaitUntil(TimePoint retry_at) {
    ClientCore& client = transport_.client_;
    const auto on_shutdown = [weak = weak_from_this()] {
      const std::shared_ptr<Call> self = weak.lock();
      if (self != nullptr && self->EndWait()) self->GiveUp(self->transport_.client_.usable());
    };
    if (!on_shutdown_) on_shutdown_.emplace(client.shutdown_token(), on_shutdown);
    MutexLock lock(mutex_);
    const std::optional<Interruption> why = control().Attach(weak_from_this(), 0);
    timer_ = TimerState::Start(client.loops().NextLoop(), retry_at, [self = shared_from_this()] {
      if (self->EndWait()) self->Attempt(self, self->transport_.client_.loops().Now());
    });
    is_waiting_ = true;
    lock.Unlock();
    if (why) Interrupt(0, *why);
    if (client.shutdown_token().stop_requested()) on_shutdown();
  }

  // True for the first to ask, who must then go on with the call.
  bool EndWait() {
    MutexLock lock(mutex_);
    const bool was_waiting = std::exchange(is_waiting_, false);
    const Timer timer = timer_;
    lock.Unlock();
    timer.Cancel();
    return was_waiting;
  }

  void GiveUp(const Status& reason) {
    const ShutdownDelay delay(transport_.client_);
    has_given_up_ = true;
    Fail(reason, Execution::kNotRun);
  }

  const RetryingTransport& transport_;
  const std::shared_ptr<CallSink> sink_;
  StoredRequest request_;
  const TimePoint deadline_;
  const Duration timeout_;
  const bool is_repeatable_;
  const bool owns_request_id_;

  int attempts_ = 0;
  std::atomic<uint64_t> last_endpoint_ = 0;
  Duration backoff_;
  bool may_have_run_ = false;
  bool has_given_up_ = false;
  bool is_over_budget_ = false;
  std::optional<std::stop_callback<std::function<void()>>> on_shutdown_;

  Mutex mutex_;
  bool is_waiting_ KRPC_GUARDED_BY(mutex_) = false;
  Timer timer_ KRPC_GUARDED_BY(mutex_);
};

void RetryingTransport::Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) {
  if (policy_.max_attempts < 1 || policy_.initial_backoff <= Duration::zero() ||
      policy_.max_backoff < policy_.initial_backoff) {
    return sink->Fail(
        Status::InvalidArgument("a RetryPolicy needs max_attempts >= 1 and 0 < initial_backoff <= max_backoff"),
        Execution::kNotRun);
  }
  budget_.NoteCall(policy_);
  const std::shared_ptr<CallSink> call = std::allocate_shared<Call>(Recycling<Call>(), *this, sink, request);
  static_cast<Call&>(*call).Attempt(call, request.now);
}

}  // namespace krpc::internal
