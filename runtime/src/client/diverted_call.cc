#include "client/diverted_call.h"

#include <utility>

#include "client/peer.h"
#include "framing/frame_writer.h"
#include "loop/timer.h"

namespace krpc::internal {

Status DivertedCall::Start(const std::shared_ptr<OutboundCall>& call, const google::protobuf::MessageLite& request,
                           const CallOptions& options) {
  ClientCore& client = call->peer().client();
  KRPC_RETURN_IF_ERROR(client.loops().status());
  KRPC_RETURN_IF_ERROR(CheckedSize(request, client.options().max_frame_bytes).status().Prepend("bad request"));
  const ClientCore::ShutdownDelay delay = client.DelayShutdown();  // The mock must outlast its action.
  if (client.shutdown_token().stop_requested()) return Status::Aborted("the mock has been destroyed");
  const std::stop_token cancelled = call->DelegateCancellation();
  if (cancelled.stop_requested()) return Status::Aborted("the call was cancelled");
  const TimePoint now = client.loops().Now();
  const TimePoint deadline = DeadlineOf(options, now);
  if (deadline <= now) return Status::TimedOut("the deadline had passed before the call began");

  const auto self = std::make_shared<DivertedCall>(call);
  const OutcomeReceiver end = [weak = std::weak_ptr(self)](const DivertedOutcome& outcome) {
    if (const std::shared_ptr<DivertedCall> alive = weak.lock()) alive->End(outcome);
  };
  {
    const std::lock_guard lock(self->mutex_);
    self->self_ = self;
    if (deadline != kNoDeadline) {
      self->deadline_timer_ = TimerState::Start(call->peer().loop(), deadline,
                                                [end] { end({Status::TimedOut("the mock did not answer in time")}); });
    }
  }
  self->on_cancel_.emplace(cancelled, [end] { end({Status::Aborted("the call was cancelled")}); });
  self->on_shutdown_.emplace(client.shutdown_token(), [end] { end({Status::Aborted("the mock has been destroyed")}); });
  client.diversion()(call->method(), request, options, end);
  return {};
}

void DivertedCall::End(const DivertedOutcome& outcome) {
  const ClientCore::ShutdownDelay delay = call_->peer().client().DelayShutdown();
  std::unique_lock lock(mutex_);
  if (std::exchange(self_, nullptr) == nullptr) return;
  lock.unlock();
  deadline_timer_.Cancel();
  call_->FinishWith(outcome.status, Payload(call_->peer().client().buffers(), outcome.response, outcome.sidecars));
}

}  // namespace krpc::internal
