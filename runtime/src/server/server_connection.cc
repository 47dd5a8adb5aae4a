#include "server/server_connection.h"

#include <glog/logging.h>

#include <array>
#include <utility>

#include "base/text.h"
#include "framing/error_body.h"
#include "server/inbound_call.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

// With this much to send, nothing is gained by waiting for more.
constexpr size_t kWorthWritingAtOnce = size_t{64} << 10;

}  // namespace

ServerConnection::ServerConnection(std::shared_ptr<ServerCore> server, std::shared_ptr<EventLoop> loop)
    : Connection(std::move(loop)),
      server_(std::move(server)),
      frames_(server_->options().max_frame_bytes, server_->buffers()) {}

void ServerConnection::Start(Socket socket) {
  Post([this, accepted = std::make_shared<const Socket>(std::move(socket))] {
    if (closed_) return;
    accepted->ConfigureTcp(server_->options().tcp_keepalive);
    remote_address_ = accepted->PeerAddress();
    local_address_ = accepted->LocalAddress();
    opening_ = std::make_unique<Opening>();
    opening_->socket = accepted;
    opening_->handshake.emplace(*loop(), *accepted, opening_->negotiation, server_->options().handshake_timeout,
                                [this](const Result<std::string>& surplus) { Self()->OnHandshake(surplus); });
  });
}

void ServerConnection::OnHandshake(const Result<std::string>& surplus) {
  if (!surplus.ok()) return CloseFor(surplus.status());
  user_ = opening_->negotiation.user();
  Attach(opening_->socket);
  opening_ = nullptr;
  StartWatchingReads();
  if (const Status parsed = Parse(*surplus); !parsed.ok()) CloseFor(parsed);
}

void ServerConnection::CloseWhenFlushed() {
  Post([this] {
    if (socket() == nullptr) return Close();
    closing_ = true;
    StartWatchingReads();
    awaiting_flush_ = true;
    Flush();
  });
}

void ServerConnection::CloseNow() {
  Post([this] {
    Flush();
    Close();
  });
}

void ServerConnection::CloseFor(const Status& cause) {
  // A peer that merely went away is not news.
  if (!cause.IsNetworkError()) {
    LOG_EVERY_T(WARNING, 1) << "closed the connection from " << Quoted(remote_address_.ToString()) << ": " << cause;
  }
  Close();
}

void ServerConnection::Close() {
  if (closed_.exchange(true)) return;
  opening_ = nullptr;
  Detach();
  frames_.SkipBody();  // Calls that are held keep this object, but need not keep half a frame.
  for (InboundCall* call : TakeParked())
    call->Refuse(RpcErrorCode::kUnavailable, Status::Aborted("the caller has gone"));
  server_->ForgetConnection(Self());
}

void ServerConnection::OnReadable() {
  std::array<char, kReadBytesPerTurn> scratch;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (closing_) {
    iovec discarded{scratch.data(), scratch.size()};
    if (!socket()->Read({&discarded, 1}).ok()) Close();
    return;
  }
  if (backlogged()) {
    StopWatchingReads();
    awaiting_flush_ = true;
    return Flush();
  }
  const Result<std::string_view> input = ReadInto(*socket(), frames_, scratch);
  if (const Status parsed = input.ok() ? Parse(*input) : input.status(); !parsed.ok()) CloseFor(parsed);
}

Status ServerConnection::Parse(std::string_view input) {
  const TimePoint now = loop()->Now();
  while (true) {
    const Result<FrameEvent> event = frames_.Next(input);
    if (!event.ok() || *event == FrameEvent::kNeedMore) return event.status();
    KRPC_RETURN_IF_ERROR(*event == FrameEvent::kFrame ? OnRequest(frames_.header(), frames_.TakePayload(), now)
                                                      : OnBudgetSpent(frames_.header()));
  }
}

Status ServerConnection::OnRequest(const wire::RequestHeader& header, Payload payload, TimePoint now) {
  const Result<size_t> unanswered = OpenCall(header);
  if (!unanswered.ok()) return unanswered.status();
  if (*unanswered > server_->options().max_calls_per_connection) {
    Refuse(header.call_id(), ErrorBody(RpcErrorCode::kServerTooBusy,
                                       Status::ServiceUnavailable("the connection has too many unanswered calls "
                                                                  "(ServerOptions::max_calls_per_connection)")));
    return {};
  }
  const ServerCore::Route route = server_->AdmitCall(header);
  if (route.method == nullptr) {
    Refuse(header.call_id(), route.error_body);
    return {};
  }
  route.method->host->Submit(new InboundCall(Self(), *route.method, header, std::move(payload), now), *loop());
  return {};
}

Status ServerConnection::OnBudgetSpent(const wire::RequestHeader& header) {
  if (server_->HasReservedRoom(header, frames_.body_size())) {
    frames_.AllowBody();
    return {};
  }
  frames_.SkipBody();
  KRPC_RETURN_IF_ERROR(OpenCall(header).status());
  Refuse(header.call_id(), ErrorBody(RpcErrorCode::kServerTooBusy,
                                     Status::ServiceUnavailable("the server's memory for requests is spent "
                                                                "(ServerOptions::max_request_memory_bytes)")));
  return {};
}

Result<size_t> ServerConnection::OpenCall(const wire::RequestHeader& header) {
  if (!header.has_remote_method()) return Status::Corruption("a call names no method");
  const std::lock_guard lock(mutex_);
  if (!unanswered_.insert(header.call_id()).second) {
    return Status::Corruption("call id " + std::to_string(header.call_id()) + " was reused before it was answered");
  }
  return unanswered_.size();
}

void ServerConnection::Refuse(int32_t call_id, const std::string& error_body) {
  Answer(call_id, *EncodeFrame(ResponseFields{call_id, true}, MessageRef(error_body)), /*loop_writes=*/true);
}

void ServerConnection::Answer(int32_t call_id, OutboundFrame frame, bool loop_writes) {
  {
    const std::lock_guard lock(mutex_);
    unanswered_.erase(call_id);
  }
  const bool borrows = frame.borrows();
  const FrameSender::Ticket ticket = sender().Enqueue(std::move(frame));
  if (loop_writes && sender().unsent_bytes() < kWorthWritingAtOnce) {
    FlushSoon();
  } else {
    Flush();
  }
  if (borrows) sender().StopBorrowing(ticket);
}

bool ServerConnection::backlogged() const {
  return sender().unsent_bytes() > server_->options().max_unsent_bytes_per_connection;
}

bool ServerConnection::ParkIfBacklogged(InboundCall* call) {
  if (!backlogged()) return false;
  // Once it is parked, the call may end, and this connection with it.
  const std::shared_ptr<ServerConnection> self = Self();
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    parked_.push_back(call);
  }
  awaiting_flush_ = true;
  FlushSoon();
  return true;
}

// Whoever sets awaiting_flush_ flushes afterwards, so a backlog that shrank just before is not missed.
void ServerConnection::OnFlushed() {
  if (awaiting_flush_ && !backlogged() && awaiting_flush_.exchange(false)) Post([this] { OnBacklogShrunk(); });
}

void ServerConnection::OnBacklogShrunk() {
  if (closed_) return;
  if (!closing_) {
    StartWatchingReads();
    for (InboundCall* call : TakeParked()) call->method().host->Submit(call, *loop());
    return;
  }
  awaiting_flush_ = true;
  if (sender().unsent_bytes() > 0) return;
  // Closing a socket that has unread calls resets it, and the kernel then drops what it has not sent. So if there is
  // any such, wait for the peer to read it and close first.
  socket()->HasUnsentBytes() ? socket()->ShutDownWriting() : Close();
}

std::vector<InboundCall*> ServerConnection::TakeParked() {
  const std::lock_guard lock(mutex_);
  return std::exchange(parked_, {});
}

}  // namespace krpc::internal
