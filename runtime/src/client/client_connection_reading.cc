// Reading responses, and deciding which thread does.
#include <algorithm>
#include <array>
#include <utility>

#include "base/time.h"
#include "client/client_connection.h"
#include "client/peer.h"

namespace krpc::internal {
namespace {

// The loop takes back a socket that nobody is reading, so as to notice its close and drop late responses.
constexpr Duration kReclaimPeriod = std::chrono::milliseconds(250);

// Less than a loop's, because this goes on the application's stack.
constexpr size_t kReadBytesOnCaller = size_t{16} << 10;

}  // namespace

void ClientConnection::OnReadable() {
  std::array<char, kReadBytesPerTurn> scratch;
  std::vector<Response> responses;
  const Status status = Receive(*stream(), scratch, responses);
  if (status.ok() && std::ranges::any_of(responses, [](const Response& it) { return it.sent.call->blocking(); })) {
    LendIfOnlyCallersWait();
  }
  Deliver(responses, status);
}

void ClientConnection::ReadOnThisThread(const OutboundCall& call) {
  std::array<char, kReadBytesOnCaller> scratch;
  std::vector<Response> responses;
  Status status;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Stream> stream = open_stream_;
  const bool is_alone = calls_.size() == 1 && callers_waking_ == 0;
  lock.unlock();
  // True if there is something to do. The call may have left the table by a time-out or a cancel.
  const auto receive = [&] {
    if (reading_call_ != &call) return true;
    status = Receive(*stream, scratch, responses);
    return !status.ok() || !responses.empty();
  };
  if (is_alone && !peer_->client().loops().busy_poll()) lone_spin_.Try(receive);
  while (status.ok() && reading_call_ == &call) {
    Deliver(responses, status);
    if (peer_->Poll(call, receive)) continue;
    if (stream->socket().WaitReadable(*reader_doorbell_)) receive();
  }
  // Before the last responses are delivered, so that their callers' next calls find the socket free.
  if (status.ok()) {
    lock.lock();
    PassReading(lock);
  }
  Deliver(responses, status);
}

Status ClientConnection::Receive(const Stream& stream, std::span<char> scratch, std::vector<Response>& responses) {
  return stream.Receive(frames_, scratch, [&](std::string_view input) { return Parse(input, responses); });
}

Status ClientConnection::Parse(std::string_view input, std::vector<Response>& responses) {
  while (true) {
    const Result<FrameEvent> event = frames_.Next(input);
    if (!event.ok()) return Status::NetworkError("the server sent a bad frame: " + event.status().message());
    const bool too_large = *event == FrameEvent::kTooLarge;
    if (*event != FrameEvent::kFrame && !too_large) return {};
    Payload payload = too_large ? Payload() : frames_.TakePayload();
    // A server that gives no terms judges a client's certificate after the client has finished negotiating.
    if (frames_.header().call_id() == kNegotiationCallId && frames_.header().is_error() && !answered_any_) {
      return StatusOfRefusal(payload.message());
    }
    answered_any_ = true;
    const std::lock_guard lock(mutex_);
    std::optional<SentCall> sent = calls_.Take(frames_.header().call_id());
    if (!sent) continue;  // It timed out or was cancelled.
    if (reading_call_ == sent->call.get()) reading_call_ = nullptr;
    if (responses.empty()) responses.reserve(1 + std::min(calls_.size(), input.size() / (payload.size() + 8)));
    responses.emplace_back(std::move(*sent), frames_.header().is_error(), std::move(payload));
    if (too_large)
      responses.back().failure =
          Status::IOError("the answer is too large for this client: " + frames_.DescribeExcess());
    if (!responses.back().sent.call->blocking() && !loop()->IsCurrent()) {
      responses.back().shutdown_delay = peer_->client().DelayShutdown();
    }
  }
}

void ClientConnection::Deliver(std::vector<Response>& responses, const Status& read_status) {
  // First, so that a callback which calls again gets a new connection.
  if (!read_status.ok()) Close(read_status);
  {
    Dormitory::Alarm alarm(peer_->dormitory());
    for (Response& response : responses) {
      OutboundCall& call = *response.sent.call;
      // A server can answer before it has read the whole request.
      if (response.sent.borrows) sender().StopBorrowing(response.sent.ticket);
      if (call.blocking() && responses.size() > 1) {
        ++callers_waking_;
        call.ReportWaking();
      }
      if (response.failure.ok()) {
        call.Answer(response.is_error, std::move(response.payload), alarm);
      } else {
        call.Fail(response.failure, response.is_error ? Execution::kMayHaveRun : Execution::kRan);
      }
    }
  }
  responses.clear();
}

void ClientConnection::LendIfOnlyCallersWait() {
  std::unique_lock lock(mutex_);
  if (closed_ || calls_.has_asynchronous_calls()) return;
  if (reader_doorbell_ == nullptr) {
    Result<Doorbell> doorbell = Doorbell::Create();
    if (!doorbell.ok()) return;  // The loop goes on reading, which is only slower.
    reader_doorbell_ = std::make_shared<const Doorbell>(std::move(*doorbell));
  }
  StopWatchingReads();
  SetReclaimTimer();
  PassReading(lock);
}

void ClientConnection::PassReading(std::unique_lock<std::mutex>& lock) {
  Dormitory::Alarm alarm(peer_->dormitory());  // It rings once the lock is released.
  if (calls_.empty()) {
    reader_ = Reader::kNobody;
  } else if (calls_.has_asynchronous_calls()) {
    ReturnToLoopLocked();
  } else {
    OutboundCall& next = *calls_.AnyCall();
    reader_ = Reader::kCaller;
    reading_call_ = &next;
    next.GrantReading(alarm);
  }
  lock.unlock();
}

void ClientConnection::ReturnToLoopLocked() {
  reader_ = Reader::kLoop;
  Post([this] { StartWatchingReads(); });
}

void ClientConnection::SetReclaimTimer() {
  reclaim_timer_.Set(After(loop()->Now(), kReclaimPeriod), [this] {
    const std::lock_guard lock(mutex_);
    if (reader_ == Reader::kNobody) ReturnToLoopLocked();
    if (reader_ == Reader::kCaller) SetReclaimTimer();
  });
}

}  // namespace krpc::internal
