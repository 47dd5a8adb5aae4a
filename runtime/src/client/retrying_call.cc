#include "client/retrying_call.h"

#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/time.h"
#include "base/transient.h"
#include "client/peer.h"
#include "loop/timer.h"

namespace krpc::internal {
namespace {

// So that callers which failed together do not all come back together.
Duration WithJitter(Duration backoff) {
  thread_local std::minstd_rand random(std::random_device{}());
  return Duration(std::uniform_int_distribution<Duration::rep>(backoff.count() / 2, backoff.count())(random));
}

}  // namespace

Status RetryingCall::Start(const std::shared_ptr<OutboundCall>& call, const RetryPolicy& policy,
                           std::string_view service, Repeatable repeatable,
                           const google::protobuf::MessageLite& request, const CallOptions& options) {
  if (policy.max_attempts < 1 || policy.initial_backoff <= Duration::zero() ||
      policy.max_backoff < policy.initial_backoff) {
    return Status::InvalidArgument("a RetryPolicy needs max_attempts >= 1 and 0 < initial_backoff <= max_backoff");
  }
  const Result<size_t> size = CheckedSize(request, call->peer().client().options().max_frame_bytes);
  if (!size.ok()) return size.status().Prepend("bad request");
  const TimePoint now = call->peer().client().loops().Now();
  call->NoteStart(now, /*request_bytes=*/0);  // The last attempt knows them.
  const auto self =
      std::make_shared<RetryingCall>(call, policy, service, repeatable, request.SerializeAsString(), options, now);
  const auto end_backoff = [weak = std::weak_ptr(self)] {
    if (const std::shared_ptr<RetryingCall> alive = weak.lock()) alive->EndBackoff();
  };
  self->on_cancel_.emplace(self->cancelled_, end_backoff);
  self->on_shutdown_.emplace(call->peer().client().shutdown_token(), end_backoff);
  call->peer().retry_budget().NoteCall(policy);
  self->Attempt();
  return {};
}

RetryingCall::RetryingCall(std::shared_ptr<OutboundCall> call, const RetryPolicy& policy, std::string_view service,
                           Repeatable repeatable, std::string request, const CallOptions& options, TimePoint now)
    : call_(std::move(call)),
      peer_(call_->peer()),
      policy_(policy),
      service_(service),
      repeatable_(repeatable),
      request_(std::move(request)),
      deadline_(DeadlineOf(options, now)),
      sidecars_(options.sidecars.begin(), options.sidecars.end()),
      required_features_(options.required_features.begin(), options.required_features.end()),
      metadata_(options.metadata.begin(), options.metadata.end()),
      owns_request_id_(options.request_id == nullptr && repeatable == Repeatable::kTracked),
      backoff_(policy.initial_backoff),
      cancelled_(call_->DelegateCancellation()) {
  if (options.request_id != nullptr) request_id_ = *options.request_id;
  if (owns_request_id_) request_id_ = peer_.client().requests().NewRequest();
}

void RetryingCall::Attempt() {
  if (attempts_++ > 0 && request_id_) ++request_id_->attempt_no;
  const CallOptions options{.timeout = policy_.attempt_timeout,
                            .deadline = deadline_,
                            .sidecars = sidecars_,
                            .required_features = required_features_,
                            .request_id = request_id_ ? &*request_id_ : nullptr,
                            .metadata = metadata_};
  const auto attempt = OutboundCall::Create(peer_.shared_from_this(), call_->method(), options, false);
  attempt->CancelOn(cancelled_);
  const Status sent = peer_.Send(attempt, service_, MessageRef(request_), options);
  if (!sent.ok()) attempt->Fail(sent, Execution::kNotRun);
  const std::function<void()> returned =
      attempt->OnCompletion([self = shared_from_this(), attempt] { self->OnAttemptFinished(*attempt); });
  if (returned) returned();
}

void RetryingCall::OnAttemptFinished(OutboundCall& attempt) {
  Status status = attempt.status();
  if (const std::optional<TimePoint> retry_at = status.ok() ? std::nullopt : PlanRetry(status)) {
    may_have_run_ |= status.execution() != Execution::kNotRun;
    {
      const std::lock_guard lock(mutex_);
      backoff_timer_ = TimerState::Start(peer_.loop(), *retry_at, [self = shared_from_this()] { self->Attempt(); });
    }
    if (cancelled_.stop_requested() || peer_.client().shutdown_token().stop_requested()) EndBackoff();
    return;
  }
  if (owns_request_id_) peer_.client().requests().Finish(*request_id_);
  if (may_have_run_ && status.execution() == Execution::kNotRun) status = status.WithExecution(Execution::kMayHaveRun);
  if (attempts_ > 1) status = status.Prepend("attempt " + std::to_string(attempts_));
  call_->FinishAs(std::move(status), attempt);
}

std::optional<TimePoint> RetryingCall::PlanRetry(const Status& failure) {
  const bool is_safe = failure.execution() == Execution::kNotRun || repeatable_ != Repeatable::kNo;
  if (!is_safe || !IsTransient(failure) || attempts_ >= policy_.max_attempts) return std::nullopt;
  if (peer_.loop() == nullptr || !peer_.loop()->IsCurrent()) return std::nullopt;  // There is no loop to wait on.
  const TimePoint retry_at = After(peer_.loop()->Now(), WithJitter(backoff_));
  if (retry_at >= deadline_ || !peer_.retry_budget().TrySpend(policy_)) return std::nullopt;
  backoff_ = backoff_ > policy_.max_backoff / 2 ? Duration(policy_.max_backoff) : 2 * backoff_;
  return retry_at;
}

// The attempt that this brings forward fails at once, with the right status.
void RetryingCall::EndBackoff() {
  const std::shared_ptr<RetryingCall> self = shared_from_this();
  std::unique_lock lock(mutex_);
  const Timer timer = backoff_timer_;
  lock.unlock();
  if (timer.Cancel()) Attempt();
}

}  // namespace krpc::internal
