#include "client/peer.h"

#include <algorithm>
#include <utility>

#include "base/time.h"
#include "client/client_connection.h"

namespace krpc::internal {
namespace {

// Rounded up, so that the server never gives up before the caller. One too long for the field is sent as none.
uint32_t TimeoutOnWire(Duration timeout) {
  if (timeout > std::chrono::milliseconds(UINT32_MAX)) return 0;
  return static_cast<uint32_t>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
}

}  // namespace

TimePoint DeadlineOf(const CallOptions& options, TimePoint now) {
  const Duration timeout = options.timeout.value_or(options.deadline ? kNoTimeout : kDefaultCallTimeout);
  return std::min(After(now, timeout), options.deadline.value_or(kNoDeadline));
}

Peer::Peer(std::shared_ptr<ClientCore> client, Address address, ClientCore::PeerKey key)
    : client_(std::move(client)),
      address_(std::move(address)),
      key_(std::move(key)),
      loop_(client_->loops().NextLoop()) {}

Peer::~Peer() { client_->ForgetPeer(key_); }

Status Peer::Send(const std::shared_ptr<OutboundCall>& call, std::string_view service, MessageRef request,
                  const CallOptions& options) {
  KRPC_RETURN_IF_ERROR(address_.status());
  const TimePoint now = client_->loops().Now();
  const TimePoint deadline = DeadlineOf(options, now);
  if (deadline <= now) return Status::TimedOut("the deadline had passed before the call began");
  const Duration timeout = deadline == kNoDeadline ? kNoTimeout : deadline - now;
  RequestFields header{0,
                       service,
                       call->method(),
                       TimeoutOnWire(timeout),
                       options.required_features,
                       options.request_id,
                       options.metadata};
  if (const RequestId* id = options.request_id; id != nullptr && id->history != nullptr) {
    call->SetHistory(id->history);
    const uint64_t earlier = id->history->earlier_attempt_micros();
    if (earlier != 0 || id->attempt_no != 0) header.earlier_attempt_micros = earlier;
  }

  // The second try is for an old connection that turns out to have closed, or an id that has come round to a held
  // call's.
  for (bool last_try = false;; last_try = true) {
    bool is_new = false;
    const Result<std::shared_ptr<ClientConnection>> opened = OpenConnection(now, is_new);
    if (!opened.ok()) return opened.status();
    ClientConnection& connection = **opened;
    header.call_id = connection.NextCallId();
    Result<OutboundFrame> frame =
        EncodeFrame(header, request, options.sidecars, client_->options().max_frame_bytes, client_->buffers().get());
    if (!frame.ok()) return frame.status().Prepend("bad request");
    call->NoteStart(now, frame->body_size);
    SentCall sent{call, 0, timeout, frame->borrows(), !options.required_features.empty()};
    Status started = connection.Start(header.call_id, deadline, std::move(sent), std::move(*frame));
    if (started.ok() || last_try || is_new || !(connection.closed() || started.IsAlreadyPresent())) return started;
  }
}

Result<std::shared_ptr<ClientConnection>> Peer::OpenConnection(TimePoint now, bool& is_new) {
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<ClientConnection> current = connection_.lock(); current != nullptr && current->TakesCalls(now)) {
    return current;
  }
  Result<std::shared_ptr<ClientConnection>> opened = client_->OpenConnection(shared_from_this());
  is_new = opened.ok();
  if (is_new) connection_ = *opened;
  return opened;
}

}  // namespace krpc::internal
