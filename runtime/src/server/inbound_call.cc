#include "server/inbound_call.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "base/scope_guard.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/time.h"
#include "base/user_code.h"
#include "base/utf8.h"
#include "call/interceptors.h"
#include "call/sink.h"
#include "server/method_executor.h"
#include "server/server_core.h"
#include "server/session.h"

namespace krpc::internal {
namespace {

constexpr Duration kAbandonmentLogPeriod = std::chrono::seconds(10);
constexpr size_t kUsualAbandonedBytes = size_t{1} << 20;

}  // namespace

InboundCall* InboundCall::Create(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id,
                                 const RequestHead& head, Payload&& request, TimePoint received, OpenCall&& counted) {
  const size_t bytes = sizeof(InboundCall) + ArenaBytesFor(method.spec.streaming);
  void* const memory = Recycler::Take(bytes);
  const OnException give_back([&] { Recycler::Return(memory, bytes); });
  return new (memory)
      InboundCall(std::move(session), method, call_id, head, std::move(request), received, std::move(counted));
}

InboundCall::InboundCall(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id,
                         const RequestHead& head, Payload&& request, TimePoint received, OpenCall&& counted)
    : session_(std::move(session)),
      method_(method),
      call_id_(call_id),
      received_(received),
      deadline_(head.deadline),
      metadata_(head.metadata.begin(), head.metadata.end()),
      request_bytes_(request.size()),
      request_(std::move(request)),
      counted_(std::move(counted)),
      arena_(reinterpret_cast<char*>(this) + sizeof(InboundCall), ArenaBytesFor(method.spec.streaming)) {
  if (head.user != nullptr) user_ = *head.user;
  if (head.request_id != nullptr) {
    attempt_ = std::make_unique<const ResultTracker::Attempt>(
        ResultTracker::Attempt{*head.request_id, head.earlier_attempt_micros});
  }
  if (head.streaming != Streaming::kNone) stream_ = ServerStream::Create(session_, method, call_id, deadline_);
}

InboundCall::~InboundCall() {
  GiveUpPlace();
  SetAbandonedBytesLocked(0);
}

void InboundCall::Guarded(const auto& step) {
  try {
    step();
  } catch (...) {
    LogCurrentException("the runtime");
    if (!ClaimAnswer()) return;
    ReportDrop(OutOfMemory());
    session_->Abort(call_id_, this);
    Settle();
  }
}

bool InboundCall::PassQueueHook() {
  const QueueHooks& hooks = *method_.host->queue_hooks();
  bool passes = false;
  Guarded([&] {
    Status verdict;
    try {
      const ApplicationCode running("QueueHooks::on_queued", method_.name);
      if (hooks.on_queued) verdict = hooks.on_queued(*this);
    } catch (...) {
      verdict = HideCurrentException("QueueHooks::on_queued");
    }
    passes = verdict.ok();
    if (!passes) FailIfUnanswered(RpcErrorCode::kServerTooBusy, verdict);
  });
  reports_drop_ = passes && hooks.on_dropped;
  if (passes) return true;
  Settle();
  return false;
}

void InboundCall::ReportDrop(const Status& outcome) {
  if (!std::exchange(reports_drop_, false)) return;
  const ApplicationCode running("QueueHooks::on_dropped", method_.name);
  RunLoggingExceptions("QueueHooks::on_dropped", [&] { method_.host->queue_hooks()->on_dropped(*this, outcome); });
}

TimePoint InboundCall::Run(TimePoint now, bool more_follow) {
  if (caller_.departed()) {
    Guarded([this] { FailIfUnanswered(RpcErrorCode::kUnavailable, caller_status()); });
  } else if (deadline_ <= now) {
    Guarded([this] {
      FailIfUnanswered(RpcErrorCode::kServerTooBusy,
                       Status::TimedOut("the call's deadline passed while it was queued"));
    });
  } else if (session_->ParkIfBacklogged(this)) {
    return now;
  } else {
    // `now` may have been read before this call arrived.
    started_.store(std::max(now, received_), std::memory_order_relaxed);
    more_follow_ = more_follow;
    const std::optional<ThreadUsage> before =
        method_.cost.wants_probe() ? std::optional(ThreadUsage::Read()) : std::nullopt;
    Guarded([this] { RunHandler(); });
    if (before) {
      const ThreadUsage after = ThreadUsage::Read();
      method_.cost.AddProbe(after.processor_time - before->processor_time, after.sleeps != before->sleeps);
    }
    const TimePoint began = std::exchange(now, session_->loop()->Now());
    // Writing is not the handler's cost: it is paid wherever the handler runs.
    method_.cost.Add(now - began - std::min(time_writing_.load(std::memory_order_relaxed), now - began));
  }
  if (is_released_) session_->NoteRefused(this);
  Settle();
  return now;
}

void InboundCall::RunHandler() {
  server_of_this_thread = &session_->server();
  try {
    Handle();
  } catch (...) {
    const OnException leave([] { server_of_this_thread = nullptr; });
    const Status failure = ReportException();
    if (!handle_taken_) FailIfUnanswered(RpcErrorCode::kApplication, failure);
  }
  server_of_this_thread = nullptr;
  // The handler may yet answer, so from here on a failure must not do that in its place.
  RunLoggingExceptions("the runtime", [this] {
    if (!answer_claimed_ || references_.load(std::memory_order_relaxed) > 1) memory_.CountSmallRequest();
    if (answer_claimed_) return;
    returned_unanswered_ = true;
    session_->WatchForAbandonedCalls();
  });
}

void InboundCall::Refuse(RpcErrorCode code, const char* why) {
  Guarded([&] { FailIfUnanswered(code, Status::ServiceUnavailable(why)); });
  if (is_released_) session_->NoteRefused(this);
  Settle();
}

TimePoint InboundCall::UnwantedSince() const {
  return returned_unanswered_ && !answer_claimed_ ? std::min(deadline_, caller_.departed_at()) : kNoDeadline;
}

OpenCall InboundCall::Abandon(TimePoint now) {
  MutexLock lock(mutex_);
  SetAbandonedBytesLocked(bytes_counted());
  lock.Unlock();
  // A few handles that outlast their callers are usual, as with a long poll that ends on a timer.
  const bool is_news = handle_taken_ ? method_.abandoned_bytes > kUsualAbandonedBytes : !joined_;
  if (is_news && now >= method_.next_abandonment_logged_at.load()) {
    method_.next_abandonment_logged_at = After(now, kAbandonmentLogPeriod);
    LOG(WARNING) << service_name() << "." << method_name()
                 << " has not answered a call whose caller has gone. The call stays in memory until it is answered, so "
                 << (handle_taken_ ? "a handler that holds calls should watch their stop_token()"
                                   : "look for a path through the handler with no Respond");
  }
  if (handle_taken_) return nullptr;
  GiveUpPlace();
  return std::move(counted_);
}

void InboundCall::SetAbandonedBytesLocked(size_t bytes) {
  if (bytes == abandoned_bytes_) return;
  method_.abandoned_bytes += bytes - std::exchange(abandoned_bytes_, bytes);
  const size_t before = bytes_off_budget_;
  bytes_off_budget_ = session_->server().ReplaceBytesOffBudget(before, bytes);
  session_->budget()->Charge(static_cast<ptrdiff_t>(before - bytes_off_budget_));
}

void InboundCall::DropSidecars() {
  const MutexLock lock(mutex_);
  const bool is_abandoned = abandoned_bytes_ > 0;
  SetAbandonedBytesLocked(0);  // What is freed leaves the budget, so it must be there.
  memory_.DropSidecars();
  if (is_abandoned) SetAbandonedBytesLocked(bytes_counted());
}

Status InboundCall::ReportException() const {
  return HideCurrentException("the handler of " + service_name() + "." + method_name());
}

void InboundCall::Handle() {
  if (method_.options.max_open_calls != 0 && !TakePlace()) return;
  const MethodSpec& spec = method_.spec;
  if (Includes(spec.streaming, Streaming::kRequests)) {
    request_.DropMessage();
    response_off_arena_.reset(response_message_ = spec.response().New());
  } else {
    request_message_ = spec.request().New(&arena_);
    response_message_ = spec.response().New(&arena_);
    if (!ParseRequest()) return;
  }
  if (!session_->server().options().interceptors.empty() && !Intercept()) return;
  if (spec.authorizer != nullptr && !Authorize()) return;
  if (spec.track_result && attempt_ != nullptr && !BeginTracking()) return;
  reports_drop_ = false;
  spec.handler(&method_.host->service(), &request(), response_message_, this);
}

bool InboundCall::TakePlace() {
  const size_t most = method_.options.max_open_calls;
  for (size_t open = method_.open_calls; open < most;) {
    if (method_.open_calls.compare_exchange_weak(open, open + 1)) return has_place_ = true;
  }
  FailIfUnanswered(RpcErrorCode::kServerTooBusy,
                   Status::ServiceUnavailable(method_name() + " has " + std::to_string(most) +
                                              " open calls (MethodOptions::max_open_calls)"));
  return false;
}

void InboundCall::GiveUpPlace() {
  if (has_place_.load(std::memory_order_relaxed) && has_place_.exchange(false)) --method_.open_calls;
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
  return room.reserved_calls > 0 && request_bytes_ <= room.reserved_bytes &&
         session_->server().MayOverdraw(method_, bytes_counted());
}

bool InboundCall::Intercept() {
  IncomingCall view{*this, request()};
  const Status verdict = RunInterceptors(session_->server().options().interceptors, view);
  observers_ = std::move(view.observers);
  finishers_ = std::move(view.finishers);
  if (verdict.ok()) return !answer_claimed_;
  RpcErrorCode code = RpcErrorCode::kInvalidRequest;
  if (verdict.IsNotAuthorized()) code = RpcErrorCode::kUnauthorized;
  if (verdict.IsServiceUnavailable()) code = RpcErrorCode::kServerTooBusy;
  FailIfUnanswered(code, verdict);
  return false;
}

bool InboundCall::Authorize() {
  if (method_.spec.authorizer(&method_.host->service(), &request(), response_message_, this)) {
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
      session_->server().results().Begin(remote_user().username(), *attempt_, this, session_->loop()->Now());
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

const google::protobuf::MessageLite& InboundCall::request() const {
  return request_message_ != nullptr ? *request_message_ : method_.spec.request();
}

MessageRef InboundCall::response() const {
  return Includes(method_.spec.streaming, Streaming::kResponses) ? MessageRef(std::string_view()) : *response_message_;
}

void InboundCall::Respond(const Error& error, MessageRef message, bool is_stored) {
  if (ClaimAnswer()) return Send(error, message, is_stored);
  LOG(ERROR) << "a call of " << service_name() << "." << method_name()
             << " was answered twice; the first answer stands";
}

void InboundCall::FailIfUnanswered(RpcErrorCode code, const Status& reason) {
  const Error error = MakeError(code, reason);
  if (ClaimAnswer()) Send(error, MessageRef(std::string_view()), /*is_stored=*/true);
}

void InboundCall::FailAsDropped() {
  Guarded([this] {
    FailIfUnanswered(RpcErrorCode::kApplication, Status::Aborted("the handler dropped the call without answering"));
  });
}

void InboundCall::Send(const Error& error, MessageRef message, bool is_stored) {
  GiveUpPlace();  // First, so that the caller's next call finds it free.
  try {
    const std::vector<Sidecar> sidecars = std::exchange(response_sidecars_, {});
    if (reports_drop_) ReportDrop(error != nullptr ? StatusOf(error) : Status());
    if (!finishers_.empty()) RunFinishers(error);
    EncodeAndSend({error, message, sidecars, response_metadata_}, is_stored);
  } catch (...) {
    LogCurrentException("the runtime");
    ReportDrop(OutOfMemory());
    session_->Abort(call_id_, this);
  }
  Settle();
}

Status InboundCall::SetMetadataOfAnswer(MetadataEntry entry) {
  if (answer_claimed_ && finishers_.empty()) return Status::IllegalState("the call has been answered");
  std::vector<MetadataEntry> changed = response_metadata_;
  std::erase_if(changed, [&entry](const MetadataEntry& old) { return old.key == entry.key; });
  changed.push_back(std::move(entry));
  KRPC_RETURN_IF_ERROR(CheckMetadata(changed));
  response_metadata_ = std::move(changed);
  return {};
}

void InboundCall::RunFinishers(const Error& error) {
  const Status outcome = error != nullptr ? StatusOf(error) : Status();
  for (; !finishers_.empty(); finishers_.pop_back()) {
    const ApplicationCode running("an interceptor's finisher", method_.name);
    RunLoggingExceptions("an interceptor's finisher", [&] { finishers_.back()(*this, outcome); });
  }
}

void InboundCall::EncodeAndSend(Answer answer, bool is_stored) {
  if (stream_ != nullptr) stream_->Conclude(answer);
  const bool handler_failed = answer.error != nullptr;
  Result<OutboundFrame> frame = session_->Encode(call_id_, answer);
  if (!frame.ok()) {
    const Status cause = Status::RuntimeError("the handler's answer cannot be sent: " + frame.status().message());
    LOG_EVERY_T(ERROR, 1) << service_name() << "." << method_name() << ": " << cause.message();
    answer = {.error = MakeError(RpcErrorCode::kApplication, Status::RuntimeError(Abridged(cause.message(), 800)))};
    answer.metadata = response_metadata_;
    frame = session_->Encode(call_id_, answer);
    if (!frame.ok()) frame = session_->Encode(call_id_, {.error = answer.error});  // The metadata is what is too large.
  }
  // Before the answer is sent, so that a retry which follows it finds the outcome.
  if (tracked_) FinishTracking(answer, handler_failed, is_stored);
  // Likewise, so that a caller that has its answer finds it counted.
  const bool measures = session_->server().options().collect_metrics;
  const bool needs_status = answer.error != nullptr && (measures || !observers_.empty());
  const Status status = needs_status ? StatusOf(answer.error) : Status();
  NotifyObservers(observers_, status, method_.name);
  const bool writes_now = !more_follow_ || frame->size >= kBulkBytes;
  const TimePoint now = measures || writes_now ? session_->loop()->Now() : TimePoint();
  if (measures) Measure(now, frame->body_size, status);
  session_->Send(call_id_, this, std::move(*frame), more_follow_);
  if (writes_now) time_writing_.store(session_->loop()->Now() - now, std::memory_order_relaxed);
}

void InboundCall::FinishTracking(const Answer& sent, bool handler_failed, bool is_stored) {
  const auto answer = std::make_shared<ResultTracker::Answer>();
  answer->error = sent.error;
  answer->handler_failed = handler_failed;
  answer->metadata = response_metadata_;
  if (sent.error == nullptr) {
    answer->body =
        sent.message.object != nullptr ? sent.message.object->SerializeAsString() : std::string(sent.message.bytes);
  }
  // Copies, since a sidecar may be borrowed, or may keep far more memory alive than it shows.
  for (const Sidecar& sidecar : sent.sidecars)
    answer->sidecars.push_back(Sidecar::FromString(std::string(sidecar.view())));
  if (handler_failed) is_stored = StatusOf(sent.error).execution() != Execution::kNotRun;
  for (InboundCall* joined : session_->server().results().Finish(
           remote_user().username(), attempt_->id, is_stored ? answer : nullptr, session_->loop()->Now())) {
    joined->RespondAsBefore(*answer);
  }
}

void InboundCall::RespondAsBefore(const ResultTracker::Answer& answer) {
  response_sidecars_ = answer.sidecars;
  response_metadata_ = answer.metadata;
  Respond(answer.error, MessageRef(answer.body));
}

void InboundCall::Measure(TimePoint now, size_t response_bytes, const Status& outcome) {
  ServedMeter& meter = method_.meter;
  const TimePoint started = started_.load(std::memory_order_relaxed);
  meter.queue_time.Add(std::min(started, now) - received_);
  if (started != kNoDeadline) meter.handler_time.Add(now - started);
  meter.totals.AddBytes(request_bytes_, response_bytes);
  if (!outcome.ok()) meter.totals.AddError(outcome);

  const SlowCallOptions& options = session_->server().options().slow_calls;
  if (stream_ != nullptr || !meter.slow_calls.Wants(options, now - received_, now)) return;
  ServerStats::Call call = Describe();
  call.answered = now;
  if (!outcome.ok()) call.error = ErrorText(outcome);
  meter.slow_calls.Add(options, std::move(call));
}

void InboundCall::AddTraceLine(std::string_view line) const {
  if (!session_->server().options().collect_metrics) return;
  const TimePoint now = session_->loop()->Now();
  const MutexLock lock(mutex_);
  trace_.Add(now, line);
}

ServerStats::Call InboundCall::Describe() const {
  const TimePoint started = started_.load(std::memory_order_relaxed);
  std::optional<ServerStats::Messages> messages;
  if (stream_ != nullptr) messages = {stream_->messages_read(), stream_->messages_written()};
  const MutexLock lock(mutex_);
  return {.service = service_name(),
          .method = method_name(),
          .remote_address = remote_address(),
          .user = Abridged(remote_user().username(), kLongestKeptText),
          .request_bytes = request_bytes_,
          .received = received_,
          .deadline = deadline_,
          .started = started == kNoDeadline ? std::nullopt : std::optional(started),
          .trace = trace_.Read(),
          .messages = messages};
}

void InboundCall::Settle() {
  if (unsettled_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  counted_ = nullptr;
  DropReference();
}

void InboundCall::DropReference() {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  const size_t bytes = sizeof(InboundCall) + ArenaBytesFor(method_.spec.streaming);
  void* const memory = this;
  this->~InboundCall();
  Recycler::Return(memory, bytes);
}

}  // namespace krpc::internal
