#include "client/lane.h"

#include <algorithm>
#include <utility>

#include "base/scope_guard.h"
#include "base/text.h"
#include "base/time.h"
#include "call/codec.h"
#include "client/peer.h"

namespace krpc::internal {
namespace {

// How long before its credentials expire a lane gives way to another, so that its last calls arrive in time. One that
// is short-lived does not, or a token that is replaced only at its end would open one lane after another.
constexpr Duration kRetiresEarlyBy = std::chrono::minutes(1);
constexpr Duration kRetiredCheckPeriod = std::chrono::seconds(1);

// In each ping_timeout. The ping goes after the second look that finds nothing.
constexpr int kLooksForSilence = 8;
constexpr int kPatienceWithOnlyServer = 3;

}  // namespace

Lane::Lane(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, const Terms& terms)
    : PendingCalls(peer->client().shared_from_this(), std::move(loop)),
      peer_(std::move(peer)),
      terms_(terms),
      opened_at_(this->loop()->Now()),
      last_call_at_(opened_at_),
      retired_(*this->loop(), [this] { WatchForIdleness(); }),
      idle_timer_(*this->loop()),
      should_watch_for_silence_(terms_.answers_pings && client().options().ping_timeout != kNoTimeout),
      owed_an_answer_(*this->loop(), [this] { WatchForSilence(); }),
      silence_timer_(*this->loop()) {
  const Duration lifetime = terms_.lifetime;
  if (lifetime == kNoTimeout) return;
  retires_at_ = After(opened_at_, lifetime > 2 * kRetiresEarlyBy ? lifetime - kRetiresEarlyBy : lifetime);
}

void Lane::Open() {
  idle_timer_.Set(std::min(retires_at_.load(), After(opened_at_, client().options().idle_timeout)),
                  [this] { WatchForIdleness(); });
  StartReading();
}

void Lane::Assign(Traffic traffic) {
  const MutexLock lock(mutex_);
  traffic_ = traffic;
}

bool Lane::AssignIfClear(Traffic traffic) {
  const MutexLock lock(mutex_);
  const bool is_clear = calls_.empty() && unsent_bytes() == 0;
  if (is_clear) traffic_ = traffic;
  return is_clear;
}

bool Lane::Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request, const Placement& placement) {
  const bool is_blocking = sink->control().blocking();
  const RequestId* const id = request.head.request_id;
  const std::shared_ptr<RequestHistory> history = id != nullptr ? id->history : nullptr;
  std::optional<OutboundRequest> with_history;
  if (history != nullptr) {
    const uint64_t earlier = history->earlier_attempt_micros();
    if (earlier != 0 || id->attempt_no != 0) with_history.emplace(request).head.earlier_attempt_micros = earlier;
  }

  while (true) {
    const uint64_t call_id = NextCallId();
    Result<OutboundFrame> frame = Encode(WireId(call_id), with_history ? *with_history : request);
    if (!frame.ok()) {
      sink->Fail(frame.status().Prepend("bad request"), Execution::kNotRun);
      return true;
    }
    WakeBatch wake;
    MutexLock lock(mutex_);
    if (closed() || (placement.traffic && placement.traffic != traffic_)) return false;
    const bool is_alone = calls_.empty();
    // If the server went while the lane was idle, find out now, while the call can still go on a new one.
    if (is_alone && HasServerGoneLocked()) {
      const Status cause = PeerClosed();
      SealLocked(cause);  // Or another caller could slip in, and would have to be told that its call may have run.
      lock.Unlock();
      Close(cause);
      return false;
    }
    if (calls_.Find(WireId(call_id)) != nullptr) continue;  // The ids have come round to a call that is held.
    const Status added =
        AddAndEnqueueLocked({.sink = sink, .id = call_id, .method_key = placement.method_key, .history = history},
                            request, std::move(*frame), wake);
    lock.Unlock();
    if (added.ok()) {
      SendQueued(is_blocking, is_alone, placement.loop_writes);
    } else {
      sink->Fail(added, added.IsIncomplete() ? Execution::kMayHaveRun : Execution::kNotRun);
    }
    return true;
  }
}

Status Lane::AddAndEnqueueLocked(Entry&& entry, const OutboundRequest& request, OutboundFrame&& frame,
                                 WakeBatch& wake) {
  if (!request.head.required_features.empty() && !terms_.checks_required_features) {
    return Status::NotSupported("the call requires features, and the server cannot check them");
  }
  if (request.head.streaming != Streaming::kNone && !terms_.carries_streams) {
    return Status::NotSupported("the method is streaming, and the server has no streams: it is Kudu's, or of KRPC 0.1");
  }
  entry.borrows = frame.borrows();
  const Result<Entry*> added = AddLocked(std::move(entry), request, unsent_bytes());
  if (!added.ok()) return added.status();
  Entry& call = **added;
  if (call.history != nullptr && !NoteSending(*call.history, request.now)) {
    RemoveLocked(call);
    return Status::Incomplete(
        "an earlier attempt may have run, and this server cannot know: it has restarted since, or is another");
  }
  try {
    call.ticket = EnqueueLocked(std::move(frame), call.sink->control(), wake);
  } catch (...) {
    if (call.history != nullptr) call.history->NoteOutcome(OutOfMemory());
    RemoveLocked(call);
    throw;
  }
  last_call_at_ = request.now;
  if (should_watch_for_silence_) {
    should_watch_for_silence_ = false;
    owed_an_answer_.Raise([this] { return shared_from_this(); });
  }
  return {};
}

// False if an exactly-once call must not go to this server.
bool Lane::NoteSending(RequestHistory& history, TimePoint now) const {
  RequestHistory::Place place = terms_.place;
  place.endpoint_id = peer_->endpoint_id();
  // Too early a time is safe, and too late is not. Clocks differ in speed by less than a thousandth.
  const int64_t micros_open = (std::max(now, opened_at_) - opened_at_) / std::chrono::microseconds(1);
  if (place.server_id != 0) place.server_micros += micros_open - micros_open / 1000;
  return history.NoteSending(place);
}

void Lane::Answer(Entry& entry, Outcome&& outcome, WakeBatch& wake) {
  if (outcome.status.ok()) peer_->bulk_methods().NoteResponse(entry.method_key, outcome.payload.size());
  Complete(entry, std::move(outcome), wake);
}

void Lane::Retire() {
  retires_at_ = TimePoint::min();
  retired_.Raise([this] { return shared_from_this(); });
}

void Lane::NoteDraining() { peer_->NoteTrouble(*this, Status::ServiceUnavailable("the server is draining")); }

// It goes on after the calls have timed out, or callers with little time would never find the server frozen.
void Lane::WatchForSilence() {
  if (closed()) return;
  const OnException fail([this] { Close(OutOfMemory()); });  // Or it would never be watched again.
  const TimePoint now = loop()->Now();
  const Duration timeout = client().options().ping_timeout;
  const Duration period = timeout / kLooksForSilence;
  if (HasHeardFromServer() || !silence_) {
    const MutexLock lock(mutex_);
    should_watch_for_silence_ = silence_ && calls_.empty();
    if (should_watch_for_silence_) return silence_.reset();
    silence_.emplace(now, RealNow());
    has_pinged_ = false;
  } else if (const Duration silence = silence_->Add(now, RealNow(), period); !has_pinged_) {
    has_pinged_ = silence >= 2 * period;
    if (has_pinged_) SendPing();
  } else if (silence / (peer_->has_alternatives() ? 1 : kPatienceWithOnlyServer) >= timeout) {
    const Status cause = Status::NetworkError("the server has been silent for " + DurationText(silence) +
                                              ", and has not answered a ping (ClientOptions::ping_timeout)");
    peer_->NoteTrouble(*this, cause);
    return Close(cause);
  }
  silence_timer_.SetInRealTime(period, [this] { WatchForSilence(); });
}

// A client closes its own idle lanes, as only it can be sure that no call is setting out.
void Lane::WatchForIdleness() {
  if (closed()) return;
  const TimePoint now = loop()->Now();
  const Duration timeout = client().options().idle_timeout;
  MutexLock lock(mutex_);
  TimePoint due = std::min(retires_at_.load(), After(last_call_at_, timeout));
  lock.Unlock();
  if (due <= now) {
    if (CloseIfIdle()) return;
    due = TakesCalls(now) ? std::min(retires_at_.load(), After(now, timeout)) : After(now, kRetiredCheckPeriod);
  }
  idle_timer_.Set(due, [this] { WatchForIdleness(); });
}

bool Lane::CloseIfIdle() {
  MutexLock lock(mutex_);
  const bool is_in_use = traffic_.has_value();  // Until then, calls are waiting to be passed to it.
  lock.Unlock();
  if (!is_in_use || !SealIfEmpty()) return false;
  Close(Status::OK());
  return true;
}

void Lane::OnClosed() { peer_->NoteClosed(*this); }

void Lane::TearDown() {
  idle_timer_.Cancel();
  silence_timer_.Cancel();
}

std::optional<ClientStats::Connection> Lane::Describe() {
  return ClientStats::Connection{.address = peer_->address(),
                                 .plane = peer_->plane(),
                                 .established = true,
                                 .encrypted = terms_.encrypted,
                                 .calls_in_flight = call_count(),
                                 .unsent_bytes = unsent_bytes(),
                                 .compression = std::string(terms_.codec != nullptr ? terms_.codec->name : "")};
}

}  // namespace krpc::internal
