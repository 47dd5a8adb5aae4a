// Opening and closing, and reading calls. server_connection_flow.cc has the answers.
#include "server/server_connection.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "framing/error_body.h"
#include "net/subnets.h"
#include "server/inbound_call.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

// How long a handler that has returned may take to answer a call whose caller has gone.
constexpr Duration kTimeToAnswerNobody = std::chrono::milliseconds(500);

std::shared_ptr<BufferPool> ShareOfBudget(const ServerCore& server) {
  const ServerOptions& options = server.options();
  return std::make_shared<BufferPool>(
      std::min(options.max_memory_bytes_per_connection, options.max_memory_bytes / 2 + 1), server.buffers());
}

}  // namespace

ServerConnection::ServerConnection(std::shared_ptr<ServerCore> server, std::shared_ptr<EventLoop> loop)
    : Connection(std::move(loop), server->buffers()),
      server_(std::move(server)),
      opened_(this->loop()->Now()),
      budget_(ShareOfBudget(*server_)),
      frames_(server_->options().max_frame_bytes, budget_),
      stall_timer_(*this->loop()),
      expiry_(
          this->loop(), server_->authentication_pool(), [this] { return IsIdle(); }, [this] { CloseWhenFlushed(); }),
      abandon_timer_(this->loop(), kTimeToAnswerNobody, [this] { return SweepAbandonedCalls(); }) {}

void ServerConnection::Start(Socket socket) {
  Post([this, accepted = std::make_shared<Socket>(std::move(socket))] {
    if (closed_) return;
    accepted->ConfigureTcp(WholeSeconds(server_->options().tcp_keepalive));
    accepted->LimitUnacknowledgedTime(WholeSeconds(server_->options().tcp_keepalive));
    remote_address_ = accepted->PeerAddress();
    local_address_ = accepted->LocalAddress();
    if (IsWithinOneMachine(local_address_, remote_address_)) accepted->StopPacing();
    phase_ = Phase::kNegotiating;
    wire::Terms terms;
    terms.set_server_id(server_->results().id());
    terms.set_server_micros(server_->results().MicrosAt(opened_));
    const auto negotiation = std::make_shared<ServerNegotiation>(
        server_->policy(), local_address_, remote_address_,
        local_address_.is_unix() ? accepted->PeerUid() : std::nullopt, std::move(terms));
    handshake_ = std::make_unique<Handshake>(loop(), server_->authentication_pool(), std::move(*accepted), negotiation,
                                             server_->options().handshake_timeout,
                                             [this, negotiation](const Result<Handshake::Established>& outcome) {
                                               Self()->OnHandshake(outcome, *negotiation);
                                             });
  });
}

void ServerConnection::OnHandshake(const Result<Handshake::Established>& established,
                                   const ServerNegotiation& negotiation) {
  handshake_ = nullptr;
  if (!established.ok()) return CloseFor(established.status());
  user_ = negotiation.user();
  encrypted_ = established->stream->encrypted();
  const ClientFeatures features = negotiation.client_features();
  client_is_ours_ = features.is_ours;
  if (features.is_ours) frames_.SkipLargeFrames();  // Kudu's clients expect what Kudu does, which is to close.
  features.takes_terms ? expiry_.StartForToldClient(negotiation.lifetime())
                       : expiry_.Start(negotiation.lifetime(), negotiation.recheck());
  phase_ = Phase::kOpen;
  Attach(established->stream);
  StartWatchingReads();
  if (const Status parsed = Parse(established->surplus); !parsed.ok()) CloseFor(parsed);
}

void ServerConnection::CloseWhenFlushed() {
  Post([this] {
    if (stream() == nullptr) return Close();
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
    LOG_EVERY_T(WARNING, 1) << "closed the connection from " << Quoted(remote_address_.ToString()) << ": "
                            << Quoted(cause.ToString());
  }
  Close();
}

void ServerConnection::Close() {
  if (closed_.exchange(true)) return;
  // Before the socket closes, so that no queued call begins after its caller has seen that.
  std::vector<std::stop_source> listeners;
  const TimePoint now = loop()->Now();
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, call] : unanswered_)
      listeners.push_back(call->caller().Depart(CallerWatch::Departure::kDisconnected, now));
  }
  if (!listeners.empty()) WatchForAbandonedCalls();
  handshake_ = nullptr;
  Detach();
  frames_.SkipBody();  // Calls that are held keep this object, but need not keep half a frame.
  stall_timer_.Cancel();
  expiry_.Stop();
  for (std::stop_source& listener : listeners) listener.request_stop();
  for (InboundCall* call : TakeParked()) call->Refuse(RpcErrorCode::kUnavailable, call->caller_status());
  server_->ForgetConnection(Self());
}

void ServerConnection::OnReadable() {
  std::array<char, kReadBytesPerTurn> scratch;
  if (closing_) {
    iovec discarded{scratch.data(), scratch.size()};
    if (!stream()->socket().Read({&discarded, 1}).ok()) Close();
    return;
  }
  if (backlogged()) {
    StopWatchingReads();
    reading_stalled_since_ = kNoDeadline;  // The peer is not to blame for what we do not read.
    awaiting_flush_ = true;
    return Flush();
  }
  const Status received = stream()->Receive(frames_, scratch, [this](std::string_view input) { return Parse(input); });
  if (!received.ok()) CloseFor(received);
}

Status ServerConnection::Parse(std::string_view input) {
  const TimePoint now = loop()->Now();
  while (true) {
    const Result<FrameEvent> event = frames_.Next(input);
    if (!event.ok()) return event.status();
    if (*event == FrameEvent::kNeedMore) break;
    const wire::RequestHeader& header = frames_.header();
    if (*event == FrameEvent::kFrame) {
      KRPC_RETURN_IF_ERROR(OnRequest(header, frames_.TakePayload(), now, !input.empty()));
    } else {
      KRPC_RETURN_IF_ERROR(*event == FrameEvent::kTooLarge ? OnTooLarge(header) : OnBudgetSpent(header));
    }
  }
  reading_stalled_since_ = frames_.in_mid_frame() ? now : kNoDeadline;
  WatchForStall();
  return {};
}

Status ServerConnection::OnRequest(const wire::RequestHeader& header, Payload&& payload, TimePoint now,
                                   bool more_follow) {
  if (header.cancel()) {
    OnCancel(header.call_id());
    return {};
  }
  const Result<size_t> unanswered = CheckNewCall(header);
  if (!unanswered.ok()) return unanswered.status();
  if (*unanswered >= server_->options().max_calls_per_connection) {
    Refuse(header, ErrorBody(RpcErrorCode::kServerTooBusy,
                             Status::ServiceUnavailable("the connection has too many unanswered calls "
                                                        "(ServerOptions::max_calls_per_connection)")));
    return {};
  }
  if (!expiry_.Admits(now)) {
    Refuse(header, ErrorBody(RpcErrorCode::kUnavailable,
                             Status::ServiceUnavailable("the connection's credentials have expired; open another")));
    return {};
  }
  const ServerCore::Route route = server_->AdmitCall(header, stopping_code());
  if (route.method == nullptr) {
    Refuse(header, route.error_body);
    return {};
  }
  auto* const call = new InboundCall(Self(), *route.method, header, std::move(payload), now);
  {
    const std::lock_guard lock(mutex_);
    unanswered_.emplace(header.call_id(), call);
    ++calls_accepted_;
  }
  route.method->host->Submit(call, *loop(), more_follow);
  return {};
}

Status ServerConnection::OnBudgetSpent(const wire::RequestHeader& header) {
  if (server_->HasReservedRoom(header, frames_.body_size())) {
    frames_.AllowBody();
    return {};
  }
  frames_.SkipBody();
  if (header.cancel()) {
    OnCancel(header.call_id());
    return {};
  }
  KRPC_RETURN_IF_ERROR(CheckNewCall(header).status());
  Refuse(header,
         ErrorBody(RpcErrorCode::kServerTooBusy,
                   Status::ServiceUnavailable("the server's memory, or this connection's share, is spent "
                                              "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)")));
  return {};
}

Status ServerConnection::OnTooLarge(const wire::RequestHeader& header) {
  KRPC_RETURN_IF_ERROR(CheckNewCall(header).status());
  Refuse(header,
         ErrorBody(RpcErrorCode::kInvalidRequest,
                   Status::InvalidArgument("the request is too large for the server: " + frames_.DescribeExcess())));
  return {};
}

Result<size_t> ServerConnection::CheckNewCall(const wire::RequestHeader& header) {
  if (!header.has_remote_method()) return Status::Corruption("a call names no method");
  const std::lock_guard lock(mutex_);
  if (unanswered_.contains(header.call_id())) {
    return Status::Corruption("call id " + std::to_string(header.call_id()) + " was reused before it was answered");
  }
  return unanswered_.size();
}

void ServerConnection::OnCancel(int32_t call_id) {
  std::unique_lock lock(mutex_);
  const auto found = unanswered_.find(call_id);
  if (found == unanswered_.end()) return;  // Its answer is on its way.
  std::stop_source listener = found->second->caller().Depart(CallerWatch::Departure::kCancelled, loop()->Now());
  lock.unlock();
  listener.request_stop();
  WatchForAbandonedCalls();
}

bool ServerConnection::IsIdle() {
  const std::lock_guard lock(mutex_);
  return unanswered_.empty() && !frames_.in_mid_frame();
}

TimePoint ServerConnection::SweepAbandonedCalls() {
  const TimePoint now = loop()->Now();
  TimePoint next = kNoDeadline;
  size_t no_longer_open = 0;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(unanswered_, [&](const auto& entry) {
      const TimePoint due = After(entry.second->UnwantedSince(), kTimeToAnswerNobody);
      if (due > now) next = std::min(next, due);
      if (due <= now) no_longer_open += entry.second->AbandonLocked(now) ? 1 : 0;
      return due <= now;
    });
  }
  while (no_longer_open-- > 0) server_->CallSettled();
  return next;
}

void ServerConnection::Refuse(const wire::RequestHeader& header, const std::string& error_body) {
  server_->MeasureRefusal(header, frames_.body_size(), error_body);
  const int32_t call_id = header.call_id();
  Answer(call_id, nullptr, *EncodeFrame(ResponseFields{call_id, true}, MessageRef(error_body)), /*loop_writes=*/true);
}

}  // namespace krpc::internal
