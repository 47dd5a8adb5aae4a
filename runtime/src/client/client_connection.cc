// Opening and closing, and starting and giving up calls. client_connection_reading.cc has the responses.
#include "client/client_connection.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "client/peer.h"

namespace krpc::internal {
namespace {

// A lone caller spins instead, without yielding.
constexpr size_t kCallersWorthPolling = 2;

// So soon after the start of a call that was answered, a close is as likely to be on its way as to have come, and is
// not worth a system call.
constexpr Duration kTooSoonToTell = std::chrono::microseconds(60);

// How long before its credentials expire a connection gives way to another, so that its last calls arrive in time.
// One that is short-lived does not, or a token that is replaced only at its end would open one connection after
// another.
constexpr Duration kRetiresEarlyBy = std::chrono::minutes(1);
constexpr Duration kIdleCheckPeriod = std::chrono::seconds(1);

Status Cancelled(const SentCall& /*sent*/) { return Status::Aborted("the call was cancelled"); }

Status TimedOut(const SentCall& sent) { return Status::TimedOut("no answer in " + DurationText(sent.timeout)); }

Status FeaturesUnchecked(const SentCall& /*sent*/) {
  return Status::NotSupported("the call requires features, and the server cannot check them");
}

Status AnotherServer(const SentCall& /*sent*/) {
  return Status::Incomplete(
      "an earlier attempt may have run, and this server cannot know: it has restarted since, or is another");
}

}  // namespace

ClientConnection::ClientConnection(std::shared_ptr<Peer> peer)
    : Connection(peer->loop(), peer->client().buffers()),
      peer_(std::move(peer)),
      frames_(peer_->client().options().max_frame_bytes, peer_->client().buffers()),
      deadline_timer_(*loop()),
      reclaim_timer_(*loop()),
      retire_timer_(*loop()) {}

void ClientConnection::Connect() {
  Post([this] {
    if (closed_) return;
    connector_.emplace(*peer_, [this](Result<Connector::Established> outcome) { OnConnected(std::move(outcome)); })
        .Start();
  });
}

void ClientConnection::OnConnected(Result<Connector::Established> established) {
  connector_.reset();
  if (!established.ok()) return Close(established.status());

  std::unique_lock lock(mutex_);
  if (closed_) return;
  open_stream_ = established->stream;
  server_features_ = established->server_features;
  place_when_opened_ = established->place;
  opened_at_ = loop()->Now();
  const Duration lifetime = established->lifetime;
  if (lifetime != kNoTimeout) {
    retires_at_ = After(opened_at_, lifetime > 2 * kRetiresEarlyBy ? lifetime - kRetiresEarlyBy : lifetime);
    CloseWhenIdle(retires_at_);
  }
  if (server_features_.takes_cancels) frames_.SkipLargeFrames();
  if (!server_features_.gives_terms) sender().DropAdditions(server_features_.takes_metadata);
  const std::vector<SentCall> unchecked = calls_.TakeIf(
      [this](const SentCall& sent) { return sent.requires_features && !server_features_.checks_required_features; });
  const std::vector<SentCall> misplaced =
      calls_.TakeIf([this](const SentCall& sent) { return !MaySendLocked(*sent.call); });
  GiveUp(lock, unchecked, &FeaturesUnchecked);
  lock.lock();
  GiveUp(lock, misplaced, &AnotherServer);

  Attach(established->stream);
  StartWatchingReads();
  Flush();
  std::vector<Response> responses;
  const Status parsed = Parse(established->surplus, responses);
  Deliver(responses, parsed);
}

void ClientConnection::Close(const Status& reason) {
  const auto delay = peer_->client().DelayShutdown();
  std::unique_lock lock(mutex_);
  const bool first = !closed_.exchange(true);
  if (first) close_reason_ = reason;
  const std::shared_ptr<const Stream> stream = std::move(open_stream_);
  const std::vector<SentCall> calls = calls_.TakeIf([](const SentCall& /*sent*/) { return true; });
  reading_call_ = nullptr;
  lock.unlock();

  if (stream != nullptr) stream->socket().ShutDown();  // Which also wakes a caller that is reading.
  sender().Close();
  for (const SentCall& sent : calls) {
    sent.call->Fail(reason, sender().WasSent(sent.ticket) ? reason.execution() : Execution::kNotRun);
  }
  // Even if this was not the first, so that a client which closes all its connections can then stop their loops.
  Post([this] { TearDown(); });
}

void ClientConnection::TearDown() {
  connector_.reset();
  deadline_timer_.Cancel();
  reclaim_timer_.Cancel();
  retire_timer_.Cancel();
  Detach();
  peer_->client().ForgetConnection(Self());
}

void ClientConnection::CloseWhenIdle(TimePoint from) {
  retire_timer_.Set(from, [this] {
    const Status reason = Status::NetworkError("the connection's credentials have expired");
    std::unique_lock lock(mutex_);
    if (closed_) return;
    if (!calls_.empty()) return CloseWhenIdle(After(loop()->Now(), kIdleCheckPeriod));
    // Under this lock, so that a call which is just starting finds it closed, and goes on a new connection.
    closed_ = true;
    close_reason_ = reason;
    lock.unlock();
    Close(reason);
  });
}

bool ClientConnection::MaySendLocked(OutboundCall& call) const {
  if (!call.has_history() || open_stream_ == nullptr) return true;
  RequestHistory::Place place = place_when_opened_;
  // Too early a time is safe, and too late is not. Clocks differ in speed by less than a thousandth.
  const int64_t micros_open = (loop()->Now() - opened_at_) / std::chrono::microseconds(1);
  if (place.server_id != 0) place.server_micros += micros_open - micros_open / 1000;
  return call.NoteSending(place);
}

Status ClientConnection::Start(int32_t call_id, TimePoint deadline, SentCall&& sent, OutboundFrame&& frame) {
  OutboundCall& call = *sent.call;
  std::unique_lock lock(mutex_);
  // If the server went while the connection was idle, find out now, while the call can still go on a new one.
  if (ClosedWhileIdleLocked()) {
    lock.unlock();
    Close(Status::NetworkError("the peer closed the connection"));
    lock.lock();
  }
  KRPC_RETURN_IF_ERROR(AdmitLocked(call_id, sent));
  if (!call.Attach(*this, call_id)) return Cancelled(sent);
  if (!MaySendLocked(call)) return AnotherServer(sent);

  const bool is_alone = calls_.empty();
  if (!server_features_.gives_terms) frame.DropAdditions(server_features_.takes_metadata);
  sent.ticket = sender().Enqueue(std::move(frame));
  calls_.Add(call_id, deadline, std::move(sent));
  if (call.blocking() && !calls_.has_asynchronous_calls() && calls_.size() + callers_waking_ >= kCallersWorthPolling) {
    call.PollBeforeSleeping();
  }
  if (deadline < deadline_timer_at_) {
    deadline_timer_at_ = deadline;
    Post([this] { SetDeadlineTimer(); });
  }
  if (reader_ == Reader::kNobody && call.blocking()) {
    reader_ = Reader::kCaller;
    reading_call_ = &call;
    Dormitory::Alarm unneeded(peer_->dormitory());
    call.GrantReading(unneeded);
  } else if (reader_ == Reader::kNobody) {
    ReturnToLoopLocked();
  }
  lock.unlock();

  if (sender().has_full_batch()) {
    Flush();
  } else if (call.blocking()) {
    if (callers_waking_ == 0) Flush();
  } else {
    // One made among others, or from a callback, is likely to have more right behind it.
    is_alone && !loop()->IsCurrent() ? Flush() : FlushSoon();
  }
  return {};
}

void ClientConnection::OnCallerAwake() {
  if (--callers_waking_ == 0) Flush();
}

ClientStats::Connection ClientConnection::Describe() {
  const std::lock_guard lock(mutex_);
  return {.address = peer_->address(),
          .plane = peer_->plane(),
          .established = open_stream_ != nullptr,
          .encrypted = open_stream_ != nullptr && open_stream_->encrypted(),
          .calls_in_flight = calls_.size(),
          .unsent_bytes = sender().unsent_bytes()};
}

bool ClientConnection::ClosedWhileIdleLocked() {
  if (!calls_.empty() || open_stream_ == nullptr) return false;
  const TimePoint now = std::chrono::steady_clock::now();
  return now - std::exchange(last_idle_at_, now) > kTooSoonToTell && open_stream_->socket().PeerHasClosed();
}

Status ClientConnection::AdmitLocked(int32_t call_id, const SentCall& sent) const {
  if (closed_) return close_reason_;
  const ClientOptions& options = peer_->client().options();
  if (calls_.size() >= options.max_calls_per_connection) {
    return Status::ServiceUnavailable("the connection has " + std::to_string(calls_.size()) +
                                      " calls in flight (ClientOptions::max_calls_per_connection)");
  }
  if (const size_t unsent = sender().unsent_bytes(); unsent >= options.max_unsent_bytes_per_connection) {
    return Status::ServiceUnavailable("the connection has " + std::to_string(unsent) +
                                      " bytes unsent (ClientOptions::max_unsent_bytes_per_connection)");
  }
  if (sent.requires_features && !server_features_.checks_required_features) return FeaturesUnchecked(sent);
  if (calls_.Find(call_id) != nullptr) return Status::AlreadyPresent("the call's id is still in use");
  return {};
}

void ClientConnection::Cancel(int32_t call_id, const OutboundCall& call) {
  const auto delay = peer_->client().DelayShutdown();
  std::unique_lock lock(mutex_);
  if (calls_.Find(call_id) != &call) return;
  const bool tell_server = open_stream_ != nullptr && server_features_.takes_cancels;
  if (GiveUp(lock, {*calls_.Take(call_id)}, &Cancelled) && tell_server) {
    sender().Enqueue(*EncodeFrame(RequestFields{.call_id = call_id, .cancel = true}, MessageRef("")));
    FlushSoon();
  }
}

// The timer moves only for a call that is due before it. So a steady stream of calls sets it once in each timeout.
void ClientConnection::SetDeadlineTimer() {
  const std::lock_guard lock(mutex_);
  if (!closed_ && deadline_timer_at_ != kNoDeadline) deadline_timer_.Set(deadline_timer_at_, [this] { OnDeadline(); });
}

void ClientConnection::OnDeadline() {
  const TimePoint now = loop()->Now();
  std::unique_lock lock(mutex_);
  const std::vector<SentCall> expired = calls_.TakeExpired(now);
  deadline_timer_at_ = calls_.EarliestDeadline();
  GiveUp(lock, expired, &TimedOut);
  SetDeadlineTimer();
}

bool ClientConnection::GiveUp(std::unique_lock<std::mutex>& lock, const std::vector<SentCall>& calls,
                              Status (*reason)(const SentCall&)) {
  for (const SentCall& sent : calls) {
    if (reading_call_ != sent.call.get()) continue;
    reading_call_ = nullptr;
    reader_doorbell_->Ring();
  }
  lock.unlock();
  bool any_sent = false;
  for (const SentCall& sent : calls) {
    const bool never_sent = sender().Withdraw(sent.ticket);
    any_sent |= !never_sent;
    sent.call->Fail(reason(sent), never_sent ? Execution::kNotRun : Execution::kMayHaveRun);
  }
  return any_sent;
}

}  // namespace krpc::internal
