#include "client/outbound_call.h"

#include <google/protobuf/message_lite.h>
#include <krpc/pending_call.h>

#include <new>
#include <typeinfo>
#include <utility>

#include "base/recycling.h"
#include "base/user_code.h"
#include "base/utf8.h"
#include "call/interceptors.h"
#include "client/client_stream.h"

namespace krpc::internal {
namespace {

// Smaller responses have too few fields to gain, and a larger one would hold much memory while it waited.
constexpr size_t kSmallestSpareResponse = 256;
constexpr size_t kLargestSpareResponse = size_t{64} << 10;
// A message keeps the most that each of its fields has held, so it is replaced now and then.
constexpr unsigned kUsesOfSpareResponse = 256;

// Only for threads that drive a loop: others may run a callback after their thread-local objects have gone.
thread_local std::unique_ptr<google::protobuf::MessageLite> spare_response;

}  // namespace

std::shared_ptr<OutboundCall> OutboundCall::Create(const std::shared_ptr<const Target>& target, std::string_view method,
                                                   const CallOptions& options, bool blocking) {
  return std::allocate_shared<OutboundCall>(Recycling<OutboundCall>(), target, method, options, blocking);
}

OutboundCall::OutboundCall(std::shared_ptr<const Target> target, std::string_view method, const CallOptions& options,
                           bool blocking)
    : CallSink(&control_),
      target_(std::move(target)),
      method_(method),
      executor_(options.executor),
      response_sidecars_(options.response_sidecars),
      response_metadata_(options.response_metadata),
      control_(target_->client->sleepers(), target_->client->loops().clock(), blocking) {}

void OutboundCall::TakeObservers(OutgoingCall& intercepted) {
  observers_ = std::move(intercepted.observers);
  for (MetadataObserver& observer : intercepted.metadata_observers) {
    observers_.emplace_back([this, observer = std::move(observer)](const Status& /*outcome*/) { observer(metadata_); });
  }
}

void OutboundCall::SetStream(std::shared_ptr<ClientStream> stream) {
  control_.set_stream(stream.get());
  stream_ = std::move(stream);
}

void OutboundCall::NoteStart(const OutboundRequest& request) {
  started_ = request.now;
  request_bytes_ = request.bytes;
  control_.set_deadline(request.head.deadline);
}

void OutboundCall::Canceller::operator()() const {
  if (const std::shared_ptr<OutboundCall> alive = call.lock()) alive->Cancel();
}

void OutboundCall::CancelOn(const std::stop_token& token) {
  stop_callback_.emplace(token, Canceller{weak_from_this()});
}

std::function<void()> OutboundCall::OnCompletion(std::function<void()> callback) {
  // Once that is noted, another thread may run the callback, which may drop the caller's reference.
  const std::shared_ptr<OutboundCall> self = shared_from_this();
  callback_ = std::move(callback);
  if (!control_.NoteCallback() || PostCallback()) return nullptr;
  if (executor_ == nullptr) return std::exchange(callback_, nullptr);
  RunCallback();
  return nullptr;
}

bool OutboundCall::Suspend(Continuation coroutine) {
  if (executor_ != nullptr || !coroutine.has_executor()) return !OnCompletion(coroutine.handle());
  const std::shared_ptr<OutboundCall> self = shared_from_this();
  waiter_ = coroutine;
  return !control_.NoteCallback();
}

void OutboundCall::Complete(Outcome&& outcome, WakeBatch& wake) {
  if (stream_ != nullptr) stream_->Explain(outcome);
  status_ = std::move(outcome.status);
  payload_ = std::move(outcome.payload);
  metadata_ = std::move(outcome.metadata);
  RunLoggingExceptions("the runtime", [&] {
    if (!status_.ok() && status_.address() == nullptr && !target_->address.is_list()) {
      status_ = status_.WithAddress(target_->address);
    }
    if (!status_.ok() && !outcome.is_verbatim) status_ = Describe(status_);
    if (meter_ != nullptr) Measure();
  });
  NotifyObservers(observers_, status_, method_);
  if (stream_ != nullptr) return std::exchange(stream_, nullptr)->OnCallEnded(status_, outcome.is_answer);
  if (!control_.Finish(wake)) return;
  if (waiter_) return waiter_.Resume();
  if ((outcome.is_reader && EventLoop::OnAnyLoop()) || !PostCallback()) RunCallback();
}

void OutboundCall::Measure() const {
  meter_->latency.Add(started_ == kNoDeadline ? Duration::zero() : target_->client->loops().Now() - started_);
  meter_->totals.AddBytes(request_bytes_, payload_.size());
  if (!status_.ok()) meter_->totals.AddError(status_);
}

bool OutboundCall::PostCallback() try {
  return target_->loop != nullptr && target_->loop->Post([self = shared_from_this()] { self->RunCallback(); });
} catch (const std::bad_alloc&) {
  return false;  // To run it here is better than to lose it.
}

void OutboundCall::RunCallback() {
  const ApplicationCode running("a callback", method_);
  RunLoggingExceptions("a call's callback", [this] {
    std::function<void()> callback = std::exchange(callback_, nullptr);
    executor_ != nullptr ? executor_->Execute(std::move(callback)) : callback();
  });
}

Status OutboundCall::ReadResponse(google::protobuf::MessageLite* response) {
  if (response_read()) return Status::IllegalState("the result of this call has been taken already");
  if (status_.ok()) {
    if (const Status parsed = ParseMessage(payload_.message(), response); !parsed.ok()) {
      status_ = Describe(Status(StatusCode::kIOError, "bad response: " + parsed.message(), Execution::kRan));
      if (meter_ != nullptr) meter_->totals.AddError(status_);
    }
  }
  DeliverAttachments();
  if (payload_.sidecars().empty()) payload_ = {};
  response_read_.store(true, std::memory_order_release);
  return status_;
}

void OutboundCall::DeliverAttachments() const {
  if (response_sidecars_ != nullptr) *response_sidecars_ = payload_.sidecars();
  if (response_metadata_ != nullptr) *response_metadata_ = metadata_;
}

Status OutboundCall::Describe(const Status& cause) const {
  const Address& given = target_->address;
  const Address& source = cause.address() != nullptr ? *cause.address() : given;
  const std::string name = given.is_list() || source == given ? "" : given.ToString() + " at ";
  return cause.Prepend(method_ + " to " + name + Abridged(source.ToString(), kLongestKeptText));
}

void UntypedCall::Cancel() const { call_->Cancel(); }

std::function<void()> UntypedCall::OnCompletion(std::function<void()> callback) const {
  return call_->OnCompletion(std::move(callback));
}

bool UntypedCall::Suspend(Continuation coroutine) const { return call_->Suspend(coroutine); }

Status UntypedCall::Wait() const {
  if (EventLoop::OnAnyLoop()) {
    return Status::IllegalState("an I/O thread may not wait for a call; use Then or co_await");
  }
  call_->Wait();
  return {};
}

std::unique_ptr<google::protobuf::MessageLite> UntypedCall::TakeSpare(const google::protobuf::MessageLite& like) const {
  const size_t size = call_->payload().message().size();
  if (size < kSmallestSpareResponse || size > kLargestSpareResponse || !EventLoop::OnAnyLoop()) return nullptr;
  thread_local constinit unsigned uses = 0;
  const google::protobuf::MessageLite* const kept = spare_response.get();
  if (kept == nullptr || typeid(*kept) != typeid(like) || ++uses % kUsesOfSpareResponse == 0) {
    spare_response.reset(like.New());
  }
  return std::move(spare_response);
}

void UntypedCall::KeepSpare(std::unique_ptr<google::protobuf::MessageLite> spare) { spare_response = std::move(spare); }

Status UntypedCall::ReadResponse(google::protobuf::MessageLite* response) const {
  return call_->ReadResponse(response);
}

}  // namespace krpc::internal
