#include <krpc/rpc_context.h>

#include <utility>

#include "base/utf8.h"
#include "io/detached.h"
#include "server/inbound_call.h"
#include "server/method_executor.h"
#include "server/served_names.h"
#include "server/server_core.h"
#include "server/service_host.h"
#include "server/session.h"

namespace krpc {
namespace {

using internal::InboundCall;
using internal::MessageRef;

// Every context is an InboundCall.
InboundCall& CallOf(RpcContext* context) { return *static_cast<InboundCall*>(context); }
const InboundCall& CallOf(const RpcContext* context) { return *static_cast<const InboundCall*>(context); }

Task<Status> RunLambda(std::function<Task<Status>()> coroutine) { co_return co_await coroutine(); }

void AnswerWith(const Status& status, RpcContext* context) {
  if (!CallOf(context).answered()) status.ok() ? context->RespondSuccess() : context->RespondFailure(status);
}

// The parameters keep the call and the service alive. The task goes first, as it may refer to either.
internal::Detached AnswerFrom(std::shared_ptr<Service> service, CallHandle handle, Task<Status> task) {
  internal::TaskPromise* const self = co_await internal::ThisTask();
  self->own.executor = handle->executor();
  Status status;
  try {
    Task<Status> running = std::move(task);
    status = co_await running;
    // Before the task drops its reader, which would tell the caller less.
    if (CallOf(handle.get()).stream() != nullptr) AnswerWith(status, handle.get());
  } catch (...) {
    status = CallOf(handle.get()).ReportException();
  }
  AnswerWith(status, handle.get());
  handle = {};
  service = nullptr;
}

}  // namespace

std::vector<std::string> internal::ServedNames(const RpcContext& context) {
  return CallOf(&context).session().server().service_names();
}

std::shared_ptr<internal::Stream> internal::StreamOf(RpcContext* context) { return CallOf(context).stream(); }

void internal::RespondUnimplemented(RpcContext* context) {
  context->RespondRpcFailure(
      RpcErrorCode::kNoSuchMethod,
      Status::NotSupported(context->service_name() + "." + context->method_name() + " is not implemented"));
}

Task<Status> internal::EndAsUnimplemented(RpcContext* context) {
  RespondUnimplemented(context);  // Before the handler's reader is dropped.
  return []() -> Task<Status> { co_return Status::OK(); }();
}

void RpcContext::RespondSuccess() { CallOf(this).Respond(nullptr, CallOf(this).response()); }

void RpcContext::RespondNoCache() { CallOf(this).Respond(nullptr, CallOf(this).response(), /*is_stored=*/false); }

void RpcContext::RespondFailure(const Status& status) { RespondRpcFailure(RpcErrorCode::kApplication, status); }

void RpcContext::RespondRpcFailure(RpcErrorCode code, const Status& status) {
  CallOf(this).Respond(internal::ErrorOfHandler(code, status), MessageRef(std::string_view()));
}

void RpcContext::RespondApplicationError(int extension_number, std::string_view message,
                                         const google::protobuf::MessageLite& details) {
  CallOf(this).Respond(internal::ErrorOfHandler(extension_number, message, details), MessageRef(std::string_view()));
}

void RpcContext::RespondRedirect(const Address& leader) {
  CallOf(this).Respond(internal::MakeRedirect(leader), MessageRef(std::string_view()));
}

CallHandle RpcContext::TakeHandle() {
  InboundCall& call = CallOf(this);
  if (call.handle_taken_.exchange(true)) return {};
  call.references_.fetch_add(1, std::memory_order_relaxed);
  return CallHandle(this);
}

Status RpcContext::AddOutboundSidecar(Sidecar sidecar, int* index) {
  if (CallOf(this).answered()) return Status::IllegalState("the call has been answered");
  return internal::AppendSidecar(CallOf(this).response_sidecars_, std::move(sidecar), index);
}

int RpcContext::inbound_sidecar_count() const { return static_cast<int>(CallOf(this).request_.sidecars().size()); }

Result<Sidecar> RpcContext::GetInboundSidecar(int index) const { return CallOf(this).request_.GetSidecar(index); }

Status RpcContext::GetInboundSidecar(int index, Sidecar* sidecar) const {
  return internal::MoveTo(GetInboundSidecar(index), sidecar);
}

void RpcContext::DiscardTransfer() {
  CallOf(this).DropSidecars();
  CallOf(this).is_transfer_discarded_ = true;
}

size_t RpcContext::GetTransferSize() const {
  return CallOf(this).is_transfer_discarded_ ? 0 : CallOf(this).request_bytes_;
}

TimePoint RpcContext::GetClientDeadline() const { return CallOf(this).deadline_; }

TimePoint RpcContext::GetTimeReceived() const { return CallOf(this).received_; }

Status RpcContext::caller_status() const {
  const InboundCall& call = CallOf(this);
  if (call.stream_ != nullptr) KRPC_RETURN_IF_ERROR(call.stream_->failure());
  return call.caller().status(call.session_->loop()->Now(), call.deadline_);
}

const std::stop_token& RpcContext::stop_token() const {
  const InboundCall& call = CallOf(this);
  return call.caller().Token(call.session_->loop(), call.deadline_);
}

const std::stop_token& RpcContext::drain_token() const {
  const InboundCall& call = CallOf(this);
  return call.caller().TokenWith(call.session_->server().drain().token(), call.session_->loop(), call.deadline_);
}

std::shared_ptr<Executor> RpcContext::executor() const { return CallOf(this).method().executor; }

void RpcContext::Trace(std::string_view line) const { CallOf(this).AddTraceLine(line); }

const std::vector<MetadataEntry>& RpcContext::metadata() const { return CallOf(this).metadata_; }

Status RpcContext::SetResponseMetadata(std::string key, std::string value) {
  return CallOf(this).SetMetadataOfAnswer({std::move(key), std::move(value)});
}

const RemoteUser& RpcContext::remote_user() const {
  const auto& call = CallOf(this);
  return call.user_ != nullptr ? *call.user_ : call.session_->user();
}

bool RpcContext::is_confidential() const { return CallOf(this).session_->encrypted(); }

const Address& RpcContext::remote_address() const { return CallOf(this).session_->remote_address(); }

const Address& RpcContext::local_address() const { return CallOf(this).session_->local_address(); }

std::string RpcContext::requestor_string() const {
  const RemoteUser& user = remote_user();
  const std::string principal = user.principal() ? ", principal='" + *user.principal() + "'" : "";
  std::string text =
      internal::ReadableText("{username='" + user.username() + "'" + principal + "} at " + remote_address().ToString());
  // A caller may choose the name of its Unix socket, and must not add lines to a log with it.
  for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at)) text.replace(at, 1, "\\x0A");
  return text;
}

const std::string& RpcContext::service_name() const { return CallOf(this).method().host->name(); }

const std::string& RpcContext::method_name() const { return CallOf(this).method().name; }

const RequestId* RpcContext::request_id() const {
  const auto& attempt = CallOf(this).attempt_;
  return attempt != nullptr ? &attempt->id : nullptr;
}

CallHandle& CallHandle::operator=(CallHandle&& other) noexcept {
  CallHandle taken(std::move(other));
  std::swap(context_, taken.context_);
  return *this;
}

CallHandle::~CallHandle() {
  if (context_ == nullptr) return;
  InboundCall& call = CallOf(context_);
  if (!call.answered()) call.FailAsDropped();
  call.DropReference();
}

void CallHandle::Run(Task<Status> task) && {
  if (context_ == nullptr) return;
  std::shared_ptr<Service> service = CallOf(context_).method().host->ShareService();
  AnswerFrom(std::move(service), std::move(*this), std::move(task));
}

void CallHandle::Run(std::function<Task<Status>()> coroutine) && {
  std::move(*this).Run(RunLambda(std::move(coroutine)));
}

}  // namespace krpc
