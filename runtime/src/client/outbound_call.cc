#include "client/outbound_call.h"

#include <krpc/pending_call.h>

#include <utility>

#include "base/interceptors.h"
#include "base/recycling.h"
#include "base/user_code.h"
#include "client/client_connection.h"
#include "client/peer.h"
#include "framing/error_body.h"

namespace krpc::internal {

std::shared_ptr<OutboundCall> OutboundCall::Create(const std::shared_ptr<Peer>& peer, std::string_view method,
                                                   const CallOptions& options, bool blocking) {
  return std::allocate_shared<OutboundCall>(Recycling<OutboundCall>(), peer, method, options, blocking);
}

OutboundCall::OutboundCall(std::shared_ptr<Peer> peer, std::string_view method, const CallOptions& options,
                           bool blocking)
    : peer_(std::move(peer)),
      method_(method),
      blocking_(blocking),
      executor_(options.executor),
      response_sidecars_(options.response_sidecars) {}

void OutboundCall::Canceller::operator()() const {
  if (const std::shared_ptr<OutboundCall> alive = call.lock()) alive->Cancel();
}

void OutboundCall::CancelOn(const std::stop_token& token) {
  stop_callback_.emplace(token, Canceller{weak_from_this()});
}

void OutboundCall::Cancel() {
  std::unique_lock lock(mutex_);
  cancelled_ = true;
  const auto connection = std::static_pointer_cast<ClientConnection>(connection_.lock());
  const int32_t call_id = call_id_;
  std::stop_source delegate = delegate_;
  lock.unlock();
  delegate.request_stop();
  if (connection != nullptr) connection->Cancel(call_id, *this);
}

std::stop_token OutboundCall::DelegateCancellation() {
  const std::lock_guard lock(mutex_);
  delegate_ = std::stop_source();
  if (cancelled_) delegate_.request_stop();
  return delegate_.get_token();
}

bool OutboundCall::Attach(ClientConnection& connection, int32_t call_id) {
  const std::lock_guard lock(mutex_);
  if (cancelled_) return false;
  connection_ = connection.weak_from_this();
  call_id_ = call_id;
  return true;
}

bool OutboundCall::NoteSending(const RequestHistory::Place& place) {
  sending_ = history_->NoteSending(place) ? Sending::kNoted : Sending::kForbidden;
  return sending_ == Sending::kNoted;
}

void OutboundCall::Wait() {
  peer_->Poll(*this, [this] { return (flags_.Get() & (kFinished | kMayRead)) != 0; });
  const uint32_t flags = flags_.WaitForAny(kFinished | kMayRead, peer_->dormitory());
  if ((flags & (kMayRead | kReportsWaking)) == 0) return;
  const auto connection = std::static_pointer_cast<ClientConnection>(connection_.lock());
  if (connection != nullptr && (flags & kMayRead) != 0) connection->ReadOnThisThread(*this);
  if ((flags_.WaitForAny(kFinished, peer_->dormitory()) & kReportsWaking) != 0 && connection != nullptr)
    connection->OnCallerAwake();
}

std::function<void()> OutboundCall::OnCompletion(std::function<void()> callback) {
  // Once the flag is set, another thread may run the callback, which may drop the caller's reference.
  const std::shared_ptr<OutboundCall> self = shared_from_this();
  callback_ = std::move(callback);
  if ((flags_.Set(kHasCallback) & kFinished) == 0 || PostCallback()) return nullptr;
  if (executor_ == nullptr) return std::exchange(callback_, nullptr);
  RunCallback();
  return nullptr;
}

void OutboundCall::Answer(bool is_error, Payload&& payload, Dormitory::Alarm& alarm) {
  if (is_error) status_ = StatusOfErrorBody(payload.message());
  payload_ = std::move(payload);
  Finish(/*may_run_callback_here=*/true, alarm);
}

void OutboundCall::Fail(const Status& cause, Execution execution) {
  FinishWith(Describe(cause, sending_ == Sending::kForbidden ? Execution::kMayHaveRun : execution), {});
}

void OutboundCall::FinishAs(Status status, OutboundCall& last_attempt) {
  status_ = std::move(status);
  payload_ = std::move(last_attempt.payload_);
  request_bytes_ = last_attempt.request_bytes_;
  Dormitory::Alarm alarm(peer_->dormitory());
  Finish(/*may_run_callback_here=*/true, alarm);
}

void OutboundCall::FinishWith(Status status, Payload payload) {
  status_ = std::move(status);
  payload_ = std::move(payload);
  Dormitory::Alarm alarm(peer_->dormitory());
  Finish(/*may_run_callback_here=*/false, alarm);
}

void OutboundCall::Finish(bool may_run_callback_here, Dormitory::Alarm& alarm) {
  if (sending_ == Sending::kNoted) history_->NoteOutcome(status_);
  if (meter_ != nullptr) Measure();
  NotifyObservers(observers_, status_);
  if ((flags_.Set(kFinished, alarm) & kHasCallback) == 0) return;
  if ((may_run_callback_here && peer_->loop()->IsCurrent()) || !PostCallback()) RunCallback();
}

void OutboundCall::Measure() const {
  meter_->latency.Add(started_ == kNoDeadline ? Duration::zero() : peer_->client().loops().Now() - started_);
  meter_->totals.AddBytes(request_bytes_, payload_.size());
  if (!status_.ok()) meter_->totals.AddError(status_);
}

bool OutboundCall::PostCallback() {
  return peer_->loop() != nullptr && peer_->loop()->Post([self = shared_from_this()] { self->RunCallback(); });
}

void OutboundCall::RunCallback() {
  RunLoggingExceptions("a call's callback", [this] {
    std::function<void()> callback = std::exchange(callback_, nullptr);
    executor_ != nullptr ? executor_->Execute(std::move(callback)) : callback();
  });
}

Status OutboundCall::ReadResponse(google::protobuf::MessageLite* response) {
  if (response_read()) return Status::IllegalState("the result of this call has been taken already");
  if (status_.ok()) {
    if (const Status parsed = ParseMessage(payload_.message(), response); !parsed.ok()) {
      status_ = Describe(Status::IOError("bad response: " + parsed.message()), Execution::kRan);
      if (meter_ != nullptr) meter_->totals.AddError(status_);
    }
  }
  if (response_sidecars_ != nullptr) *response_sidecars_ = payload_.sidecars();
  if (payload_.sidecars().empty()) payload_ = {};
  flags_.Set(kResponseRead);
  return status_;
}

Status OutboundCall::Describe(const Status& cause, Execution execution) const {
  return cause.Prepend(method_ + " to " + peer_->address().ToString()).WithExecution(execution);
}

void UntypedCall::Cancel() const { call_->Cancel(); }

std::function<void()> UntypedCall::OnCompletion(std::function<void()> callback) const {
  return call_->OnCompletion(std::move(callback));
}

Status UntypedCall::Wait() const {
  if (EventLoop::OnAnyLoop())
    return Status::IllegalState("an I/O thread may not wait for a call; use Then or co_await");
  call_->Wait();
  return {};
}

Status UntypedCall::ReadResponse(google::protobuf::MessageLite* response) const {
  return call_->ReadResponse(response);
}

}  // namespace krpc::internal
