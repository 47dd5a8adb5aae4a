#include "wire/krpc/client_connection.h"

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "base/time.h"
#include "base/user_code.h"
#include "call/stream.h"
#include "client/peer.h"
#include "wire/krpc/error_body.h"

namespace krpc::internal {
namespace {

// So soon after the start of a call that was answered, a close is as likely to be on its way as to have come, and is
// not worth a system call.
constexpr Duration kTooSoonToTell = std::chrono::microseconds(60);

// Less than a loop's, because this goes on the application's stack.
constexpr size_t kReadBytesOnCaller = size_t{16} << 10;

// Rounded up, so that the server never gives up before the caller. One too long for the field is sent as none.
uint32_t TimeoutOnWire(TimePoint deadline, TimePoint now) {
  if (deadline == kNoDeadline || deadline - now > std::chrono::milliseconds(UINT32_MAX)) return 0;
  return static_cast<uint32_t>(
      std::max<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count(), 1));
}

}  // namespace

// What one thread has read and has yet to deliver.
class ClientConnection::Responses final : public ReadTurn::Reader {
 public:
  Responses(ClientConnection& connection, std::span<char> scratch) : connection_(connection), scratch_(scratch) {}

  ReadTurn::Received Receive(Socket::Waiting waiting) override {
    size_t bytes = 0;
    Attempt([&] {
      const Result<size_t> read = connection_.bytes_->Receive(
          connection_.frames_, scratch_, [this](std::string_view input) { return Parse(input); }, waiting);
      bytes = read.ok() ? *read : 0;
      return read.status();
    });
    if (!failure_.ok()) return ReadTurn::Received::kFailure;
    if (bytes == 0) return ReadTurn::Received::kNothing;
    connection_.bytes_read_.store(connection_.bytes_read_.load(std::memory_order_relaxed) + bytes,
                                  std::memory_order_relaxed);
    return ReadTurn::Received::kBytes;
  }

  // For bytes that came with the handshake.
  void Take(std::string_view input) {
    Attempt([&] { return Parse(input); });
  }

  bool has_one_for_a_blocking_caller() const {
    return woke_stream_reader_ ||
           std::ranges::any_of(responses_, [](const Response& it) { return it.entry.sink->control().blocking(); });
  }

  void Deliver() override {
    // First, so that a callback which calls again gets a new connection.
    if (!failure_.ok()) connection_.Close(failure_);
    // Those that threads wait for go first, and are woken, in case a callback blocks.
    WakeBatch wake;
    for (Response& response : responses_) {
      if (response.entry.sink->control().has_callback()) continue;
      response.outcome.is_reader = false;
      Complete(response, wake);
    }
    wake.Wake();
    for (Response& response : responses_) {
      if (response.entry.sink != nullptr) Complete(response, wake);
    }
    responses_.clear();
    delay_.reset();
  }

 private:
  struct Response {
    Entry entry;
    Outcome outcome;
  };

  void Complete(Response& response, WakeBatch& wake) {
    auto& [entry, outcome] = response;
    // A server can answer before it has read the whole request.
    if (entry.borrows) connection_.sender().StopBorrowing(entry.ticket);
    // After an error the call may be retried, and its caller sleep on.
    CallControl& call = entry.sink->control();
    if (call.blocking() && responses_.size() > 1 && outcome.status.ok()) connection_.turn_.NoteWaking(call);
    connection_.Answer(entry, std::move(outcome), wake);
    entry.sink = nullptr;
  }

  // Bytes that were read and not parsed are gone, so any failure is the end of the connection.
  void Attempt(const auto& step) {
    try {
      failure_ = connection_.read_failure_.ok() ? step() : connection_.read_failure_;
    } catch (const std::bad_alloc&) {
      failure_ = OutOfMemory();
    }
    if (!failure_.ok()) connection_.read_failure_ = failure_;
  }

  Status Parse(std::string_view input) {
    FrameReader<wire::ResponseHeader>& frames = connection_.frames_;
    while (true) {
      const Result<FrameEvent> event = frames.Next(input);
      if (!event.ok()) return Status::NetworkError("the server sent a bad frame: " + event.status().message());
      if (*event != FrameEvent::kFrame && *event != FrameEvent::kTooLarge) return {};
      const wire::ResponseHeader& header = frames.header();
      if (header.has_stream_flags()) {
        PassToStream(*event);
        continue;
      }
      Outcome outcome{.is_answer = *event == FrameEvent::kFrame, .is_reader = true};
      if (outcome.is_answer) outcome.payload = frames.TakePayload();
      // The client finishes negotiating first. The server may then be stopping, or have yet to judge its certificate.
      if (header.call_id() == kNegotiationCallId && header.is_error() && !connection_.answered_any_) {
        return StatusOfRefusal(outcome.payload.message());
      }
      connection_.answered_any_ = true;
      if (header.call_id() == kGoAwayCallId) connection_.Retire();
      if (header.call_id() == kDrainingCallId && connection_.features_.answers_pings) connection_.NoteDraining();
      if (header.call_id() == kFarewellCallId && connection_.features_.answers_pings) {
        return {StatusCode::kNetworkError, "the server closed the connection", Execution::kNotRun};
      }
      if (!outcome.is_answer) {
        outcome.status = {StatusCode::kIOError, "the answer is too large for this client: " + frames.DescribeExcess(),
                          header.is_error() ? Execution::kMayHaveRun : Execution::kRan};
      } else if (header.is_error()) {
        outcome.status = StatusOfErrorBody(outcome.payload.message());
      }
      if (header.metadata_size() != 0) {
        outcome.metadata = MetadataOf(header);
        if (!CheckMetadata(outcome.metadata).ok()) return Status::NetworkError("the server sent too much metadata");
      }
      Keep(header.call_id(), std::move(outcome), input.size());
    }
  }

  void PassToStream(FrameEvent event) {
    FrameReader<wire::ResponseHeader>& frames = connection_.frames_;
    const wire::ResponseHeader& header = frames.header();
    Payload payload = event == FrameEvent::kFrame ? frames.TakePayload() : Payload();
    const std::shared_ptr<Stream> stream = connection_.FindStream(header.call_id());
    if (stream == nullptr) return;
    if (!stream->has_begun()) {
      stream->Begin({connection_.shared_from_this(), static_cast<StreamCarrier*>(&connection_)}, header.call_id());
    }
    if (event != FrameEvent::kFrame) {
      return stream->Fail(Status::IOError("a message is too large for this client: " + frames.DescribeExcess()));
    }
    woke_stream_reader_ |= stream->Receive({header.stream_flags(), header.stream_credit()}, std::move(payload));
  }

  void Keep(int32_t call_id, Outcome&& outcome, size_t bytes_left) {
    // First, as nothing may fail once the call has left the table.
    if (responses_.size() == responses_.capacity()) {
      const size_t likely = std::min(connection_.call_count(), bytes_left / (outcome.payload.size() + 8));
      responses_.reserve(1 + std::max(2 * responses_.size(), likely));
    }
    WakeBatch wake;
    const MutexLock lock(connection_.mutex_);
    std::optional<Entry> entry = connection_.TakeLocked(call_id, wake);
    if (!entry) return;  // It timed out or was cancelled.
    if (!delay_ && !entry->sink->control().blocking() && !EventLoop::OnAnyLoop()) delay_.emplace(connection_.client());
    responses_.push_back({std::move(*entry), std::move(outcome)});
  }

  ClientConnection& connection_;
  const std::span<char> scratch_;
  std::vector<Response, Recycling<Response>> responses_;
  Status failure_;
  bool woke_stream_reader_ = false;
  std::optional<ShutdownDelay> delay_;
};

std::shared_ptr<void> ClientConnection::Dial(Dialed dialed, std::function<void(Result<std::shared_ptr<Lane>>)> done) {
  const Peer& peer = *dialed.peer;
  const ClientCore& client = peer.client();
  const auto negotiation = std::make_shared<ClientNegotiation>(client.policy(), peer.server_name(), dialed.is_local,
                                                               peer.caller_id(), peer.tls_resumption(), peer.codec());
  auto on_handshake = [peer = dialed.peer, loop = dialed.loop, negotiation,
                       done = std::move(done)](Result<Handshake::Established> established) {
    if (!established.ok()) return done(established.status());
    const ServerFeatures features = negotiation->server_features();
    const Terms terms{.encrypted = established->stream->encrypted(),
                      .checks_required_features = features.checks_required_features,
                      .answers_pings = features.answers_pings,
                      .place = {negotiation->terms().server_id(), negotiation->terms().server_micros()},
                      .lifetime = negotiation->lifetime(),
                      .carries_streams = features.has_streams,
                      .codec = features.codec};
    done(std::shared_ptr<Lane>(
        std::make_shared<ClientConnection>(peer, loop, terms, std::move(*established), features)));
  };
  return std::make_shared<Handshake>(dialed.loop, client.authentication_pool(), std::move(dialed.socket), negotiation,
                                     dialed.permit, client.options().connect_timeout, std::move(on_handshake));
}

ClientConnection::ClientConnection(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, const Terms& terms,
                                   Handshake::Established established, ServerFeatures features)
    : Lane(std::move(peer), std::move(loop), terms),
      Connection(*this->loop(), client().buffers(), /*is_client=*/true),
      bytes_(std::move(established.stream)),
      features_(features),
      buffers_(std::make_shared<BufferPool>(SIZE_MAX, client().buffers())),
      turn_(*this->loop(), bytes_->socket(), client().loops().busy_poll(), [this] { LeaveToLoop(kWatchReads); }),
      frames_(client().options().max_frame_bytes, buffers_),
      surplus_(std::move(established.surplus)) {
  if (features_.takes_cancels) frames_.SkipLargeFrames();
  frames_.SetCodec(features_.codec);
  Attach(bytes_, features_.codec);
}

void ClientConnection::StartReading() {
  StartWatchingReads();
  Responses responses(*this, {});
  responses.Take(std::exchange(surplus_, {}));
  responses.Deliver();
}

Result<OutboundFrame> ClientConnection::Encode(int32_t call_id, const OutboundRequest& request) {
  const RequestHead& head = request.head;
  RequestFields header{
      call_id,        head.service, head.method, TimeoutOnWire(head.deadline, request.now), head.required_features,
      head.request_id};
  header.may_pad = features_.has_lanes;
  if (features_.takes_metadata) header.metadata = head.metadata;
  if (features_.gives_terms) header.earlier_attempt_micros = head.earlier_attempt_micros;
  header.streaming = head.streaming;
  header.codec = codec();
  return EncodeFrame(header, request.message, request.sidecars, client().options().max_frame_bytes, buffers_.get());
}

Ticket ClientConnection::EnqueueLocked(OutboundFrame&& frame, CallControl& call, WakeBatch& wake) {
  const Ticket ticket = sender().Enqueue(std::move(frame));
  turn_.Add(call, wake);
  return ticket;
}

void ClientConnection::SendQueued(bool is_blocking, bool is_alone, bool loop_writes) {
  if (loop_writes && !loop()->IsCurrent()) return FlushSoon();
  // Callbacks that all went in one batch would leave each end idle while the other worked.
  const bool is_callback = loop()->IsCurrent();
  if (sender().has_full_batch(is_callback ? calls_before_read_ : SIZE_MAX)) return Flush();
  if (is_blocking) {
    if (!turn_.has_callers_waking()) Flush();
    return;
  }
  // One made among others, or from a callback, is likely to have more right behind it.
  is_alone && !is_callback ? Flush() : FlushSoon();
}

void ClientConnection::OnCallerAwake() {
  if (turn_.NoteAwake()) Flush();
}

bool ClientConnection::HasServerGoneLocked() {
  mutex_.AssumeHeld();
  const TimePoint now = RealNow();
  return now - std::exchange(last_idle_at_, now) > kTooSoonToTell && bytes_->socket().PeerHasClosed();
}

bool ClientConnection::HasHeardFromServer() {
  const bool has_unread = bytes_->socket().unread_bytes() > 0;  // First, or a read in between would be missed.
  const uint64_t read = bytes_read_;
  return std::exchange(bytes_heard_, read) != read || has_unread;
}

void ClientConnection::SendPing() {
  sender().Enqueue(*EncodeFrame(RequestFields{.call_id = kPingCallId}, MessageRef("")));
  Flush();
}

bool ClientConnection::Withdraw(const Entry& entry, bool is_cancelled) {
  if (sender().Withdraw(entry.ticket)) return false;
  // A stream's handler would otherwise go on for as long as its server's clock allows.
  if ((is_cancelled || entry.sink->control().stream() != nullptr) && features_.takes_cancels) {
    RunLoggingExceptions("the runtime", [&] {
      sender().Enqueue(*EncodeFrame(RequestFields{.call_id = WireId(entry.id), .cancel = true}, MessageRef("")));
      FlushSoon();
    });
  }
  return true;
}

// Bytes that come later do not count, or a busy connection would never time a call out.
bool ClientConnection::HasReadAllUpTo(TimePoint now) {
  if (std::exchange(judging_at_, now) != now) {
    bytes_to_judge_by_ = bytes_read_;  // First, so that a read in between makes the sum too small, and not too large.
    bytes_to_judge_by_ += bytes_->socket().unread_bytes();
  }
  return bytes_read_ >= bytes_to_judge_by_;
}

void ClientConnection::OnReadable() {
  std::array<char, kReadBytesPerTurn> scratch;
  Responses responses(*this, scratch);
  calls_before_read_ = call_count();
  if (responses.Receive(Socket::Waiting::kNone) == ReadTurn::Received::kBytes &&
      responses.has_one_for_a_blocking_caller()) {
    RunLoggingExceptions("the runtime", [this] {
      if (turn_.Lend()) StopWatchingReads();
    });
  }
  responses.Deliver();
  calls_before_read_ = SIZE_MAX;
}

void ClientConnection::WaitFor(CallControl& call, bool was_offered_reading) {
  if (!was_offered_reading) return turn_.Wait(call);
  std::array<char, kReadBytesOnCaller> scratch;
  Responses responses(*this, scratch);
  turn_.Read(call, responses);
}

std::shared_ptr<Stream> ClientConnection::FindStream(int32_t call_id) {
  const MutexLock lock(mutex_);
  const Entry* const entry = calls_.Find(call_id);
  return entry != nullptr ? entry->sink->control().ShareStream() : nullptr;
}

// To the turn, a thread that waits for a stream is a blocking call, and a stream that is not attended is any other.
void ClientConnection::BeginWait(CallControl& thread) {
  thread.Attach(weak_from_this(), 0);
  WakeBatch wake;
  const MutexLock lock(mutex_);
  turn_.Add(thread, wake);
}

void ClientConnection::EndWait(CallControl& thread) {
  WakeBatch wake;
  const MutexLock lock(mutex_);
  turn_.Remove(thread, wake);
}

void ClientConnection::SetAttended(int32_t call_id, bool is_attended) {
  WakeBatch wake;
  const MutexLock lock(mutex_);
  Entry* const entry = calls_.Find(call_id);
  if (entry == nullptr) return;
  entry->is_attended = is_attended;
  is_attended ? turn_.Remove(entry->sink->control(), wake) : turn_.Add(entry->sink->control(), wake);
}

void ClientConnection::OnClosed() {
  Lane::OnClosed();
  bytes_->socket().ShutDown();  // Which also wakes a caller that is reading.
  sender().Close();
}

void ClientConnection::TearDown() {
  Lane::TearDown();
  turn_.Stop();
  Detach();
}

}  // namespace krpc::internal
