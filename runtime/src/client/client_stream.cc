#include "client/client_stream.h"

#include <string>
#include <utility>

#include "base/user_code.h"
#include "call/error.h"

namespace krpc::internal {

ClientStream::ClientStream(const Target& target, std::shared_ptr<OutboundCall> call, Streaming kind,
                           const CallOptions& options)
    : Stream(&own_home_, kind, /*is_client=*/true),
      own_home_{target.loop,
                target.client->buffers(),
                target.client->stream_windows(),
                target.client->sleepers(),
                target.client->loops().clock(),
                target.client->options().max_frame_bytes},
      call_(std::move(call)),
      executor_(options.executor) {}

void ClientStream::Explain(Outcome& outcome) const {
  // Not said sooner, as the transports below take kRan for a sign that a server is well.
  const Execution execution = has_heard() ? Execution::kRan : outcome.status.execution();
  if (const Status cause = failure(); !cause.ok()) {
    outcome.is_answer = cause.remote_error() != nullptr;
    outcome.status = cause;
  }
  outcome.status = WithExecution(outcome.status, execution);
}

void ClientStream::OnCallEnded(const Status& status, bool is_answer) {
  has_attachments_to_deliver_ = true;
  End(status, /*discards=*/!is_answer && status.IsAborted());
}

void ClientStream::OnEndRead() {
  if (has_attachments_to_deliver_.exchange(false)) call_->DeliverAttachments();
}

Status ClientStream::PeersFailure(std::string_view text) const {
  return StatusOf(std::make_shared<const RemoteError>(
      RemoteErrorParts::Join(RpcErrorCode::kApplication, std::string(text), {}, {})));
}

void ClientStream::CountBytes(size_t received, size_t sent) {
  if (CallMeters::Row* const meter = call_->meter()) meter->totals.AddBytes(sent, received);
}

void ClientStream::Resume(Continuation coroutine) {
  if (executor_ == nullptr) return Stream::Resume(coroutine);
  RunLoggingExceptions("an executor", [&] { executor_->Execute(coroutine.handle()); });
}

}  // namespace krpc::internal
