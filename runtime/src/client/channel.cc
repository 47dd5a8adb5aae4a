#include <krpc/client.h>
#include <krpc/proxy.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/scope_guard.h"
#include "base/time.h"
#include "call/interceptors.h"
#include "client/client_stream.h"
#include "client/outbound_call.h"

namespace krpc::internal {
namespace {

// After a failure, nothing was sent and the call is still to be completed.
Status Send(const Target& target, const std::shared_ptr<OutboundCall>& call, Repeatable repeatable, MessageRef message,
            const CallOptions& options) {
  if (call->control().blocking() && EventLoop::OnAnyLoop()) {
    return Status::IllegalState("a blocking call was made on an I/O thread; use the Async form");
  }
  const TimePoint now = target.client->loops().Now();
  const Stream* const stream = call->control().stream();
  const Streaming streaming = stream != nullptr ? stream->kind() : Streaming::kNone;
  if (Includes(streaming, Streaming::kRequests)) message = MessageRef(std::string_view());
  const Duration timeout = options.timeout.value_or(options.deadline || stream ? kNoTimeout : kDefaultCallTimeout);
  const TimePoint deadline = std::min(After(now, timeout), options.deadline.value_or(kNoDeadline));
  if (deadline <= now) return Status::TimedOut("the deadline had passed before the call began");

  const Result<size_t> bytes = MeasurePayload(message, options.sidecars, target.client->options().max_frame_bytes);
  if (const Status checked = bytes.ok() ? CheckMetadata(options.metadata) : bytes.status(); !checked.ok()) {
    return checked.Prepend("bad request");
  }
  const OutboundRequest request{.head = {target.service, call->method(), deadline, options.required_features,
                                         options.metadata, options.request_id, std::nullopt, streaming},
                                .message = message,
                                .sidecars = options.sidecars,
                                .bytes = *bytes,
                                .repeatable = repeatable,
                                .now = now,
                                .timeout = deadline == kNoDeadline ? kNoTimeout : deadline - now,
                                .options = &options,
                                .key = options.key};
  call->NoteStart(request);
  if (options.stop_token != nullptr) call->CancelOn(*options.stop_token);
  target.transport->Start(call, request);
  return {};
}

}  // namespace

const ProxyOptions& DefaultProxyOptions() {
  static const ProxyOptions* const kDefaults = new ProxyOptions;
  return *kDefaults;
}

Channel::Channel(Client& client, const Address& address, const ProxyOptions& options, std::string_view service) {
  ClientCore& core = ClientCore::Of(client);
  target_ = std::make_shared<const Target>(
      Target{core.shared_from_this(), address, service, core.TransportFor(address, options), core.loops().NextLoop()});
}

void Channel::CallAndWait(MethodRef method, const Message& request, const CallOptions& options, Message* response,
                          Status* status) const {
  const auto call = OutboundCall::Create(target_, method.name, options, /*blocking=*/true);
  Launch(call, method, request, options);
  call->Wait();
  *status = call->ReadResponse(response);
}

UntypedCall Channel::Start(MethodRef method, const Message& request, const CallOptions& options) const {
  auto call = OutboundCall::Create(target_, method.name, options, /*blocking=*/false);
  Launch(call, method, request, options);
  return UntypedCall(std::move(call));
}

Status Channel::Call(MethodRef method, const Message& request, Message* response, RpcController* controller) const {
  const std::shared_ptr<OutboundCall> call = StartControlled(method, request, controller, /*blocking=*/true);
  call->Wait();
  return call->ReadResponse(response);
}

void Channel::CallAsync(MethodRef method, const Message& request, Message* response, RpcController* controller,
                        ResponseCallback&& callback) const {
  const std::shared_ptr<OutboundCall> call = StartControlled(method, request, controller, /*blocking=*/false);
  const std::function<void()> returned = call->OnCompletion([call, response, callback = std::move(callback)] {
    std::ignore = call->ReadResponse(response);  // The controller has the status.
    if (callback) callback();
  });
  if (returned) returned();
}

std::shared_ptr<Stream> Channel::OpenStream(MethodRef method, Streaming kind, const Message& request,
                                            const CallOptions& options) const {
  const auto call = OutboundCall::Create(target_, method.name, options, /*blocking=*/false);
  auto stream = std::make_shared<ClientStream>(*target_, call, kind, options);
  call->SetStream(stream);
  const OnException unlink([&call] { call->SetStream(nullptr); });
  stream->SetLimits(kNoDeadline, options.idle_timeout);
  method.repeatable = Repeatable::kNo;
  Launch(call, method, request, options);
  return stream;
}

std::shared_ptr<OutboundCall> Channel::StartControlled(MethodRef method, const Message& request,
                                                       RpcController* controller, bool blocking) const {
  const std::vector<Sidecar> sidecars = std::exchange(controller->sidecars_, {});
  const CallOptions options{.timeout = controller->timeout_,
                            .deadline = controller->deadline_,
                            .sidecars = sidecars,
                            .required_features = controller->required_features_,
                            .request_id = controller->request_id_ ? &*controller->request_id_ : nullptr,
                            .metadata = controller->metadata_,
                            .executor = controller->executor_};
  auto call = OutboundCall::Create(target_, method.name, options, blocking);

  std::unique_lock lock(controller->mutex_);
  const std::shared_ptr<OutboundCall> previous = std::exchange(controller->call_, call);
  if (std::exchange(controller->cancel_next_, false)) call->Cancel();
  lock.unlock();

  if (previous != nullptr && !previous->response_read()) {
    // The other call's callback will read this status too, and that call may have run.
    call->Fail(Status::IllegalState("the controller is in use by another call"), Execution::kMayHaveRun);
  } else {
    Launch(call, method, request, options);
  }
  return call;
}

void Channel::Launch(const std::shared_ptr<OutboundCall>& call, MethodRef method, const Message& request,
                     const CallOptions& options) const {
  if (CallMeters* meters = target_->client->meters()) call->MeasureIn(meters->Find(target_->service, method.name));
  Status status;
  if (const std::vector<ClientInterceptor>& interceptors = target_->client->options().interceptors;
      interceptors.empty()) {
    status = Send(*target_, call, method.repeatable, request, options);
  } else {
    OutgoingCall view{
        target_->service, method.name, target_->address, request, {options.metadata.begin(), options.metadata.end()}};
    status = RunInterceptors(interceptors, view);
    call->TakeObservers(view);
    CallOptions intercepted = options;
    intercepted.metadata = view.metadata;
    if (status.ok()) status = Send(*target_, call, method.repeatable, request, intercepted);
  }
  if (!status.ok()) call->Fail(status, Execution::kNotRun);
}

}  // namespace krpc::internal
