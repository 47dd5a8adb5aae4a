#include "wire/krpc/server_connection.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/scope_guard.h"
#include "base/text.h"
#include "base/time.h"
#include "server/server_core.h"
#include "wire/krpc/error_body.h"

namespace krpc::internal {
namespace {

// A ping cannot be read while a request before it is arriving or waiting for room. So meanwhile the client hears from
// us this often without asking.
constexpr Duration kSignOfLifePeriod = std::chrono::milliseconds(100);

// A header as a RequestHead, which refers to both.
class DecodedHead {
 public:
  DecodedHead(const wire::RequestHeader& header, TimePoint now)
      : head_{.service = header.remote_method().service_name(),
              .method = header.remote_method().method_name(),
              .required_features = {header.required_feature_flags().data(),
                                    static_cast<size_t>(header.required_feature_flags_size())}} {
    if (header.timeout_millis() != 0) head_.deadline = After(now, std::chrono::milliseconds(header.timeout_millis()));
    if (header.has_earlier_attempt_micros()) head_.earlier_attempt_micros = header.earlier_attempt_micros();
    head_.streaming = static_cast<Streaming>(header.streaming() & 3);
    if (header.has_request_id()) {
      const wire::RequestHeader::RequestId& id = header.request_id();
      request_id_ = {id.client_id(), id.seq_no(), id.first_incomplete_seq_no(), id.attempt_no()};
      head_.request_id = &*request_id_;
    }
    metadata_ = MetadataOf(header);
    head_.metadata = metadata_;
  }
  DecodedHead(const DecodedHead&) = delete;

  const RequestHead& operator*() const { return head_; }

 private:
  RequestHead head_;
  std::optional<RequestId> request_id_;
  std::vector<MetadataEntry> metadata_;
};

}  // namespace

std::shared_ptr<Session> ServerConnection::Accept(Accepted accepted) {
  return std::make_shared<ServerConnection>(std::move(accepted));
}

ServerConnection::ServerConnection(Accepted accepted)
    : Session(accepted),
      Connection(*loop(), server().answer_budget(), /*is_client=*/false),
      opening_(new Opening{std::move(accepted.socket), {server().handshake_limit(), loop()}}),
      frames_(server().options().max_frame_bytes, budget()),
      stall_watch_(*this, [this](const Status& cause) { CloseFor(cause); }) {
  frames_.AskAboutBulk();
}

void ServerConnection::CloseUnless(const auto& step) {
  const OnException close([this] {
    closing_ = true;
    CloseNow();
  });
  if (const Status status = step(); !status.ok()) CloseFor(status);
}

void ServerConnection::DoChores(uint32_t chores) {
  CloseUnless([&] {
    if ((chores & kAnnounceDrain) != 0) AnnounceDrain();
    if ((chores & kCloseNow) != 0) {
      Flush();
      Close();
    } else if ((chores & kCloseWhenFlushed) != 0 && stream() == nullptr) {
      EndNegotiation();
    } else if ((chores & kCloseWhenFlushed) != 0) {
      if (!std::exchange(closing_, true) && fails_over_ && HasAnsweredAll()) SendNotice(kFarewellCallId);
      pause_ = nullptr;
      StartWatchingReads();
      awaiting_flush_ = true;
      Flush();
    } else if (!closed() && (chores & (kStart | kResume)) != 0) {
      (chores & kStart) != 0 ? Negotiate() : Resume();
    }
    return Status();
  });
}

void ServerConnection::Negotiate() {
  wire::Terms terms;
  terms.set_server_id(server().results().id());
  terms.set_server_micros(server().results().MicrosAt(opened()));
  const auto negotiation =
      std::make_shared<ServerNegotiation>(server().policy(), local_address(), remote_address(),
                                          local_address().is_unix() ? opening_->socket.PeerUid() : std::nullopt,
                                          std::move(terms), server().options().compression);
  opening_->negotiation = negotiation;
  opening_->handshake.emplace(
      loop(), server().authentication_pool(), std::move(opening_->socket), negotiation, opening_->permit,
      server().options().handshake_timeout, [this, negotiation](const Result<Handshake::Established>& established) {
        const auto alive = Share();
        opening_ = nullptr;
        CloseUnless([&] { return established.ok() ? OnNegotiated(*established, *negotiation) : established.status(); });
      });
}

// A client sends calls right behind its last step. It would take a silent close to mean that they may have run.
void ServerConnection::EndNegotiation() {
  if (opening_ == nullptr || !opening_->handshake || !opening_->negotiation->client_may_be_calling()) return Close();
  opening_->handshake->Interrupt([negotiation = opening_->negotiation] { return negotiation->RefuseForShutdown(); });
}

Status ServerConnection::OnNegotiated(const Handshake::Established& established, const ServerNegotiation& negotiation) {
  const ClientFeatures features = negotiation.client_features();
  has_lanes_ = features.has_lanes;
  takes_metadata_ = features.takes_metadata;
  fails_over_ = features.fails_over;
  if (features.is_ours) frames_.SkipLargeFrames();  // Kudu's clients expect what Kudu does, which is to close.
  Open({.user = negotiation.user(),
        .encrypted = established.stream->encrypted(),
        .caller_id = negotiation.caller_id(),
        // Kudu's Java client gives up on kServerShuttingDown, and retries kUnavailable.
        .stopping_code = features.is_ours ? RpcErrorCode::kServerShuttingDown : RpcErrorCode::kUnavailable,
        .lifetime = negotiation.lifetime(),
        .knows_lifetime = features.takes_terms,
        .recheck = negotiation.recheck()});
  frames_.SetCodec(features.codec);
  Attach(established.stream, features.codec);
  StartWatchingReads();
  return Parse(established.surplus);
}

void ServerConnection::CloseFor(const Status& cause) {
  const auto alive = Share();
  // A peer that merely went away is not news.
  if (!cause.IsNetworkError()) {
    LOG_EVERY_T(WARNING, 1) << "closed the connection from " << Quoted(remote_address().ToString()) << ": "
                            << Quoted(cause.ToString());
  }
  Close();
}

void ServerConnection::Close() {
  const OnException try_again([this] { CloseNow(); });
  OnClosed();
  opening_ = nullptr;
  pause_ = nullptr;
  Detach();
  frames_.SkipBody();  // Calls that are held keep this object, but need not keep half a frame.
  stall_watch_.Stop();
  server().Forget(*this);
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
    stall_watch_.NoteReading(kNoDeadline);  // The peer is not to blame for what we do not read.
    awaiting_flush_ = true;
    return Flush();
  }
  CloseUnless([&] {
    return stream()->Receive(frames_, scratch, [this](std::string_view input) { return Parse(input); }).status();
  });
}

Status ServerConnection::Parse(std::string_view input) {
  const TimePoint now = loop()->Now();
  NoteActivity(now);
  while (pause_ == nullptr) {
    const Result<FrameEvent> event = frames_.Next(input);
    if (!event.ok()) return event.status();
    if (*event == FrameEvent::kNeedMore) break;
    KRPC_RETURN_IF_ERROR(OnEvent(*event, now, !input.empty()));
  }
  if (pause_ != nullptr) pause_->input += input;
  stall_watch_.NoteReading(frames_.in_mid_frame() && pause_ == nullptr ? now : kNoDeadline);
  if (frames_.in_mid_frame() && fails_over_ && now - showed_life_at_ >= kSignOfLifePeriod && unsent_bytes() == 0) {
    showed_life_at_ = now;
    SendNotice(kPingCallId);
  }
  return {};
}

Status ServerConnection::OnEvent(FrameEvent event, TimePoint now, bool more_follow) {
  const wire::RequestHeader& header = frames_.header();
  if (header.cancel()) {
    frames_.SkipBody();
    Cancel(header.call_id());
    return {};
  }
  if (header.call_id() == kPingCallId && fails_over_) {
    frames_.SkipBody();
    SendNotice(kPingCallId);
    return {};
  }
  if (header.has_stream_flags()) {
    OnStreamEvent(event);
    return {};
  }
  if (!header.has_remote_method()) return Status::Corruption("a call names no method");
  // Its caller's time has been running while it waited for room.
  const DecodedHead head(header,
                         event == FrameEvent::kFrame ? std::min(now, std::exchange(paused_at_, kNoDeadline)) : now);
  if (event == FrameEvent::kFrame) return Dispatch(header.call_id(), *head, frames_.TakePayload(), now, more_follow);
  if (event == FrameEvent::kNeedsRoom) return AskForRoom(header.call_id(), *head, now);
  return Refuse(
      header.call_id(), *head, frames_.body_size(),
      MakeError(RpcErrorCode::kInvalidRequest,
                Status::InvalidArgument("the request is too large for the server: " + frames_.DescribeExcess())));
}

void ServerConnection::OnStreamEvent(FrameEvent event) {
  const wire::RequestHeader& header = frames_.header();
  const std::shared_ptr<Stream> open = FindStream(header.call_id());
  if (open == nullptr) return frames_.SkipBody();
  if (event == FrameEvent::kFrame) {
    open->Receive({header.stream_flags(), header.stream_credit()}, frames_.TakePayload());
    return;
  }
  if (event == FrameEvent::kTooLarge) {
    return open->Fail(Status::InvalidArgument("a message is too large for the server: " + frames_.DescribeExcess()));
  }
  // Signals take no room, and may free some.
  if (frames_.body_size() == 0) return frames_.AllowBody(/*over_budget=*/true);
  const Status room = CheckRoomForStream(frames_.body_size(), frames_.bytes_counted());
  if (room.ok()) return frames_.AllowBody(/*over_budget=*/false);
  frames_.SkipBody();
  open->Fail(room);
}

Status ServerConnection::AskForRoom(int32_t call_id, const RequestHead& head, TimePoint now) {
  const RequestRoom::Verdict verdict = room().Ask(head, frames_.body_size(), frames_.bytes_counted(), now);
  if (verdict == RequestRoom::Verdict::kRefused) {
    frames_.SkipBody();
    paused_at_ = kNoDeadline;
    return Refuse(call_id, head, frames_.body_size(), room().refusal());
  }
  if (verdict != RequestRoom::Verdict::kWait) {
    frames_.AllowBody(/*over_budget=*/verdict == RequestRoom::Verdict::kReserved);
    return {};
  }
  StopWatchingReads();
  paused_at_ = std::min(paused_at_, now);
  pause_ = std::make_unique<Pause>(*loop());
  pause_->timer.Set(room().pause(), [this] {
    const auto alive = Share();
    CloseUnless([this] { return EndPause(); });
  });
  return {};
}

// The reader asks for room again, as it was never answered.
Status ServerConnection::EndPause() {
  const std::string input = std::move(pause_->input);
  pause_ = nullptr;
  KRPC_RETURN_IF_ERROR(Parse(input));
  if (pause_ == nullptr) StartWatchingReads();
  return {};
}

Result<OutboundFrame> ServerConnection::Encode(int32_t call_id, const Answer& answer) {
  const std::string error_body = answer.error != nullptr ? ErrorBody(*answer.error, fails_over_) : std::string();
  ResponseFields header{
      .call_id = call_id, .is_error = answer.error != nullptr, .may_pad = has_lanes_, .codec = codec()};
  if (takes_metadata_) header.metadata = answer.metadata;
  return EncodeFrame(header, answer.error != nullptr ? MessageRef(error_body) : answer.message, answer.sidecars,
                     server().options().max_frame_bytes, server().answer_budget().get());
}

void ServerConnection::SendNotice(int32_t call_id) {
  sender().Enqueue(*EncodeFrame(ResponseFields{call_id}, MessageRef("")));
  FlushSoon();
}

void ServerConnection::AskToLeave() { SendNotice(kGoAwayCallId); }

void ServerConnection::AnnounceDrain() {
  if (!loop()->IsCurrent()) return LeaveToLoop(kAnnounceDrain);
  if (fails_over_ && !std::exchange(has_announced_drain_, true)) SendNotice(kDrainingCallId);
}

// Whoever sets the flag flushes afterwards, so a backlog that shrank just before is not missed.
void ServerConnection::AwaitBacklog() {
  awaiting_flush_ = true;
  FlushSoon();
}

void ServerConnection::OnFlushed() {
  if (awaiting_flush_ && !backlogged() && awaiting_flush_.exchange(false)) LeaveToLoop(kResume);
}

void ServerConnection::Resume() {
  if (!closing_) {
    if (pause_ == nullptr) StartWatchingReads();
    return OnBacklogShrunk();
  }
  awaiting_flush_ = true;
  if (sender().unsent_bytes() > 0) return;
  // Closing a socket that has unread calls resets it, and the kernel then drops what it has not sent. So if there is
  // any such, wait for the peer to read it and close first.
  if (!stream()->socket().HasUnsentBytes()) return Close();
  stream()->socket().ShutDownWriting();
  stall_watch_.NoteReading(loop()->Now());
}

void ServerConnection::OnWritesBlocked(bool blocked) {
  // The kernel's limit would also end a live caller that is slow to read, which stall_timeout may allow more time.
  const ServerOptions& options = server().options();
  if (options.stall_timeout > options.tcp_keepalive && stream() != nullptr) {
    stream()->socket().LimitUnacknowledgedTime(WholeSeconds(options.tcp_keepalive),
                                               blocked ? Duration(options.stall_timeout) : Duration());
  }
  NoteActivity(loop()->Now());
  CloseUnless([&] {
    stall_watch_.NoteWriting(blocked ? loop()->Now() : kNoDeadline);
    return Status();
  });
}

}  // namespace krpc::internal
