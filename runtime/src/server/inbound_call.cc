#include "server/inbound_call.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "base/interceptors.h"
#include "base/text.h"
#include "base/time.h"
#include "base/user_code.h"
#include "framing/error_body.h"
#include "server/server_connection.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

constexpr Duration kAbandonmentLogPeriod = std::chrono::seconds(10);
constexpr size_t kUsualAbandonedBytes = size_t{1} << 20;

thread_local const void* server_of_this_thread = nullptr;

TimePoint DeadlineOf(const wire::RequestHeader& header, TimePoint received) {
  return header.timeout_millis() == 0 ? kNoDeadline
                                      : After(received, std::chrono::milliseconds(header.timeout_millis()));
}

}  // namespace

InboundCall::InboundCall(std::shared_ptr<ServerConnection> connection, HostedMethod& method,
                         const wire::RequestHeader& header, Payload&& request, TimePoint received)
    : connection_(std::move(connection)),
      method_(method),
      call_id_(header.call_id()),
      received_(received),
      deadline_(DeadlineOf(header, received)),
      request_bytes_(request.size()),
      request_(std::move(request)),
      arena_(arena_block_.data(), arena_block_.size()) {
  if (header.has_request_id()) {
    const wire::RequestHeader::RequestId& id = header.request_id();
    attempt_ = std::make_unique<const ResultTracker::Attempt>(ResultTracker::Attempt{
        {id.client_id(), id.seq_no(), id.first_incomplete_seq_no(), id.attempt_no()},
        header.has_earlier_attempt_micros() ? std::optional(header.earlier_attempt_micros()) : std::nullopt});
  }
  for (const auto& entry : header.metadata()) metadata_.push_back({entry.key(), entry.value()});
}

const void* InboundCall::ServerOfThisThread() { return server_of_this_thread; }

TimePoint InboundCall::Run(TimePoint now, bool loop_writes) {
  if (caller_.departed()) {
    Refuse(RpcErrorCode::kUnavailable, caller_status());
    return now;
  }
  if (deadline_ <= now) {
    Refuse(RpcErrorCode::kServerTooBusy, Status::TimedOut("the call's deadline passed while it was queued"));
    return now;
  }
  if (connection_->ParkIfBacklogged(this)) return now;

  // `now` may have been read before this call arrived.
  started_.store(std::max(now, received_), std::memory_order_relaxed);
  loop_writes_ = loop_writes;
  server_of_this_thread = &connection_->server();
  try {
    Handle();
  } catch (...) {
    const Status failure = ReportException();
    if (!handle_taken_) FailIfUnanswered(RpcErrorCode::kApplication, failure);
  }
  server_of_this_thread = nullptr;
  if (!answer_claimed_ || references_.load(std::memory_order_relaxed) > 1) memory_.CountSmallRequest();
  if (!answer_claimed_) {
    returned_unanswered_ = true;
    connection_->WatchForAbandonedCalls();
  }

  const TimePoint returned_at = connection_->loop()->Now();
  // Writing is not the handler's cost: it is paid wherever the handler runs.
  method_.cost.Add(returned_at - now - std::min(time_writing_.load(std::memory_order_relaxed), returned_at - now));
  Settle();
  return returned_at;
}

void InboundCall::Refuse(RpcErrorCode code, const Status& reason) {
  FailIfUnanswered(code, reason);
  Settle();
}

TimePoint InboundCall::UnwantedSince() const {
  return returned_unanswered_ && !answer_claimed_ ? std::min(deadline_, caller_.departed_at()) : kNoDeadline;
}

bool InboundCall::AbandonLocked(TimePoint now) {
  SetAbandonedBytes(bytes_counted());
  // A few handles that outlast their callers are usual, as with a long poll that ends on a timer.
  const bool is_news = handle_taken_ ? method_.abandoned_bytes > kUsualAbandonedBytes : !joined_;
  if (is_news && now >= method_.next_abandonment_logged_at.load()) {
    method_.next_abandonment_logged_at = After(now, kAbandonmentLogPeriod);
    LOG(WARNING) << service_name() << "." << method_name()
                 << " has not answered a call whose caller has gone. The call stays in memory until it is answered, so "
                 << (handle_taken_ ? "a handler that holds calls should watch their stop_token()"
                                   : "look for a path through the handler with no Respond");
  }
  counts_as_open_ = handle_taken_;
  return !counts_as_open_;
}

void InboundCall::SetAbandonedBytes(size_t bytes) {
  if (bytes == abandoned_bytes_) return;
  method_.abandoned_bytes += bytes - std::exchange(abandoned_bytes_, bytes);
  const size_t before = bytes_off_budget_;
  bytes_off_budget_ = connection_->server().ReplaceBytesOffBudget(before, bytes);
  connection_->budget().Charge(static_cast<ptrdiff_t>(before - bytes_off_budget_));
}

void InboundCall::DropSidecars() {
  const std::unique_lock lock = connection_->LockCalls();
  const bool is_abandoned = abandoned_bytes_ > 0;
  SetAbandonedBytes(0);  // What is freed leaves the budget, so it must be there.
  memory_.DropSidecars();
  if (is_abandoned) SetAbandonedBytes(bytes_counted());
}

Status InboundCall::ReportException() const {
  return HideCurrentException("the handler of " + service_name() + "." + method_name());
}

void InboundCall::Handle() {
  const MethodSpec& spec = method_.spec;
  request_message_ = spec.request().New(&arena_);
  response_message_ = spec.response().New(&arena_);
  if (!ParseRequest()) return;
  if (!connection_->server().options().interceptors.empty() && !Intercept()) return;
  if (spec.authorizer != nullptr && !Authorize()) return;
  if (spec.track_result && attempt_ != nullptr && !BeginTracking()) return;
  spec.handler(&method_.host->service(), request_message_, response_message_, this);
}

bool InboundCall::ParseRequest() {
  const Status parsed = memory_.Parse(*request_message_, arena_, MayOverdrawBudget());
  if (parsed.ok()) return true;
  // Before the answer, so that the caller's next call finds the memory free.
  request_message_ = response_message_ = nullptr;
  arena_.Reset();
  memory_.ReleaseParsed();
  if (parsed.IsServiceUnavailable()) {
    FailIfUnanswered(RpcErrorCode::kServerTooBusy, parsed);
  } else {
    FailIfUnanswered(RpcErrorCode::kInvalidRequest, Status::InvalidArgument("bad request: " + parsed.message()));
  }
  return false;
}

// A call that fits its method's reserved room is parsed on the terms on which its frame was let in.
bool InboundCall::MayOverdrawBudget() const {
  const MethodOptions& room = method_.options;
  if (room.reserved_calls == 0 || request_bytes_ > room.reserved_bytes) return false;
  const ServerCore& server = connection_->server();
  size_t excess = server.buffers()->bytes_in_use() - bytes_counted();
  excess -= std::min(excess, server.options().max_memory_bytes);
  return excess - std::min(excess, server.options().max_frame_bytes) < room.reserved_bytes;
}

bool InboundCall::Intercept() {
  IncomingCall view{*this, *request_message_};
  const Status verdict = RunInterceptors(connection_->server().options().interceptors, view);
  observers_ = std::move(view.observers);
  if (verdict.ok()) return true;
  RpcErrorCode code = RpcErrorCode::kInvalidRequest;
  if (verdict.IsNotAuthorized()) code = RpcErrorCode::kUnauthorized;
  if (verdict.IsServiceUnavailable()) code = RpcErrorCode::kServerTooBusy;
  FailIfUnanswered(code, verdict);
  return false;
}

bool InboundCall::Authorize() {
  if (method_.spec.authorizer(&method_.host->service(), request_message_, response_message_, this)) {
    return !answer_claimed_;
  }
  if (!handle_taken_) {
    FailIfUnanswered(RpcErrorCode::kUnauthorized, Status::NotAuthorized("user " + Quoted(remote_user().username()) +
                                                                        " may not call " + method_name()));
  }
  return false;
}

bool InboundCall::BeginTracking() {
  using Verdict = ResultTracker::Verdict;
  const ResultTracker::Admission admission =
      connection_->server().results().Begin(remote_user().username(), *attempt_, this, connection_->loop()->Now());
  switch (admission.verdict) {
    case Verdict::kRun:
      tracked_ = true;
      return true;
    case Verdict::kJoined:
      joined_ = true;
      break;
    case Verdict::kStored:
      RespondAsBefore(*admission.answer);
      break;
    case Verdict::kStale:
      FailIfUnanswered(RpcErrorCode::kRequestStale,
                       Status::Incomplete("the outcome of request " + std::to_string(attempt_->id.seq_no) + " of " +
                                          Quoted(attempt_->id.client_id) + " is no longer known"));
      break;
  }
  return false;
}

void InboundCall::Respond(Outcome outcome, MessageRef body) {
  if (ClaimAnswer()) return Answer(outcome, body);
  LOG(ERROR) << "a call of " << service_name() << "." << method_name()
             << " was answered twice; the first answer stands";
}

void InboundCall::FailIfUnanswered(RpcErrorCode code, const Status& reason) {
  if (ClaimAnswer()) Answer(Outcome::kError, MessageRef(ErrorBody(code, reason)));
}

void InboundCall::Answer(Outcome outcome, MessageRef body) {
  bool is_error = outcome == Outcome::kError;
  Result<OutboundFrame> frame =
      EncodeFrame(ResponseFields{call_id_, is_error}, body, std::exchange(response_sidecars_, {}),
                  connection_->server().options().max_frame_bytes, connection_->server().buffers().get());
  std::string failure;
  if (!frame.ok()) {
    const Status cause = Status::RuntimeError("the handler's answer cannot be sent: " + frame.status().message());
    LOG_EVERY_T(ERROR, 1) << service_name() << "." << method_name() << ": " << cause.message();
    failure = ErrorBody(RpcErrorCode::kApplication, cause);
    is_error = true;
    body = MessageRef(failure);
    frame = EncodeFrame(ResponseFields{call_id_, true}, body);
  }
  // Before the answer is sent, so that a retry which follows it finds the outcome.
  if (tracked_) FinishTracking(outcome, is_error, body, frame->sidecars);
  // Likewise, so that a caller that has its answer finds it counted.
  const bool measures = connection_->server().options().collect_metrics;
  const bool needs_status = is_error && (measures || !observers_.empty());
  const Status status = needs_status ? StatusOfErrorBody(body.bytes) : Status();
  NotifyObservers(observers_, status);
  const TimePoint now = measures || !loop_writes_ ? connection_->loop()->Now() : TimePoint();
  if (measures) Measure(now, frame->body_size, status);
  if (loop_writes_) {
    connection_->Answer(call_id_, this, std::move(*frame), /*loop_writes=*/true);
  } else {
    connection_->Answer(call_id_, this, std::move(*frame), /*loop_writes=*/false);
    time_writing_.store(connection_->loop()->Now() - now, std::memory_order_relaxed);
  }
  Settle();
}

void InboundCall::FinishTracking(Outcome outcome, bool is_error, MessageRef body, std::span<const Sidecar> sidecars) {
  const auto answer = std::make_shared<ResultTracker::Answer>();
  answer->is_error = is_error;
  answer->handler_failed = outcome == Outcome::kError;
  answer->body = body.object != nullptr ? body.object->SerializeAsString() : std::string(body.bytes);
  // Copies, since a sidecar may be borrowed, or may keep far more memory alive than it shows.
  for (const Sidecar& sidecar : sidecars) answer->sidecars.push_back(Sidecar::FromString(std::string(sidecar.view())));
  const bool is_stored = answer->handler_failed ? StatusOfErrorBody(answer->body).execution() != Execution::kNotRun
                                                : outcome == Outcome::kSuccess;
  for (InboundCall* joined : connection_->server().results().Finish(
           remote_user().username(), attempt_->id, is_stored ? answer : nullptr, connection_->loop()->Now())) {
    joined->RespondAsBefore(*answer);
  }
}

void InboundCall::RespondAsBefore(const ResultTracker::Answer& answer) {
  response_sidecars_ = answer.sidecars;
  Respond(answer.is_error ? Outcome::kError : Outcome::kSuccess, MessageRef(answer.body));
}

void InboundCall::Settle() {
  if (unsettled_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (counts_as_open_) connection_->server().CallSettled();
  DropReference();
}

void InboundCall::DropReference() {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

}  // namespace krpc::internal
