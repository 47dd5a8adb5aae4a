#include "server/session.h"

#include <algorithm>
#include <stop_token>
#include <utility>
#include <vector>

#include "base/time.h"
#include "base/user_code.h"
#include "io/subnets.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

// How long a handler that has returned may take to answer a call whose caller has gone.
constexpr Duration kTimeToAnswerNobody = std::chrono::milliseconds(500);

// What a connection may leave unread while the server's unsent answers have nearly spent their budget.
constexpr size_t kBacklogUnderPressure = size_t{64} << 10;

// A connection that has been silent this long is unlikely to have a call on its way.
constexpr Duration kIdleEnoughToEvict = std::chrono::seconds(1);

// Longer than a round trip, so a peer that was asked to leave has by then either heard that or been heard from.
constexpr Duration kTimeToLeave = std::chrono::seconds(2);

Status ReusedId(int32_t call_id) {
  return Status::Corruption("call id " + std::to_string(call_id) + " was reused before it was answered");
}

void RequestStop(std::stop_source& listeners) {
  if (!listeners.stop_possible()) return;
  const ApplicationCode running("a callback on a call's stop_token()");
  listeners.request_stop();
}

}  // namespace

Session::Session(const Accepted& accepted)
    : server_(accepted.server),
      loop_(accepted.loop),
      opened_(loop_->Now()),
      remote_address_(accepted.socket.PeerAddress()),
      local_address_(server_->sessions().ShareLocalAddress(accepted.socket.LocalAddress())),
      budget_(std::make_shared<BufferPool>(
          std::min(server_->options().max_memory_bytes_per_connection, server_->options().max_memory_bytes / 2 + 1),
          server_->request_budget())),
      last_active_(opened_),
      abandon_timer_(loop_, kTimeToAnswerNobody, [this] { return SweepAbandonedCalls(); }),
      idle_timer_(*loop_),
      unanswered_(/*bucket_count=*/2) {
  accepted.socket.ConfigureTcp(WholeSeconds(server_->options().tcp_keepalive));
  accepted.socket.LimitUnacknowledgedTime(WholeSeconds(server_->options().tcp_keepalive));
  if (IsWithinOneMachine(*local_address_, remote_address_)) accepted.socket.StopPacing();
}

void Session::Open(Identity identity) {
  user_ = std::move(identity.user);
  encrypted_ = identity.encrypted;
  stopping_code_ = identity.stopping_code;
  room_.emplace(*server_, *budget_, server_->sessions().JoinCaller(user().username(), identity.caller_id, budget_));
  if (identity.lifetime != kNoTimeout) {
    expiry_ = std::make_unique<CredentialExpiry>(
        loop_, server_->authentication_pool(), [this] { return IsIdle(); }, [this] { CloseWhenFlushed(); });
    identity.knows_lifetime ? expiry_->StartForToldClient(identity.lifetime)
                            : expiry_->Start(identity.lifetime, std::move(identity.recheck));
  }
  NoteActivity(loop_->Now());
  is_open_ = true;
  if (can_be_asked_to_leave()) WatchForIdleness();
}

Status Session::Dispatch(int32_t call_id, const RequestHead& head, Payload&& payload, TimePoint now, bool more_follow) {
  loop_->AssertCurrent();
  const auto refuse = [&](RpcErrorCode code, const char* why) {
    return Refuse(call_id, head, payload.size(), MakeError(code, Status::ServiceUnavailable(why)));
  };
  if (unanswered_count_.load(std::memory_order_relaxed) >= server_->options().max_calls_per_connection) {
    return refuse(RpcErrorCode::kServerTooBusy,
                  "the connection has too many unanswered calls (ServerOptions::max_calls_per_connection)");
  }
  if (expiry_ != nullptr && !expiry_->Admits(now)) {
    return refuse(RpcErrorCode::kUnavailable, "the connection's credentials have expired; open another");
  }

  // Counted before the server's state is read, so that a drain either sees this call or is seen by it.
  OpenCall counted = server_->drain().CountCall(loop_->index());
  const Router::Route route = server_->Route(head, stopping_code(), last_method_);
  if (route.method == nullptr) return Refuse(call_id, head, payload.size(), route.refusal);
  last_method_ = route.method;

  MutexLock lock(mutex_);
  const auto [place, is_new] = unanswered_.try_emplace(call_id);
  if (!is_new) return ReusedId(call_id);
  InboundCall* call = nullptr;
  try {
    call = InboundCall::Create(shared_from_this(), *route.method, call_id, head, std::move(payload), now,
                               std::move(counted));
  } catch (...) {
    unanswered_.erase(place);
    throw;
  }
  place->second = call;
  unanswered_count_.store(unanswered_.size(), std::memory_order_relaxed);
  ++calls_accepted_;
  lock.Unlock();
  const ServiceHost& host = *route.method->host;
  if (host.queue_hooks() == nullptr || call->PassQueueHook()) host.Submit(call, *loop_, more_follow);
  return {};
}

Status Session::Refuse(int32_t call_id, const RequestHead& head, size_t request_bytes, const Error& error) {
  MutexLock lock(mutex_);
  if (unanswered_.contains(call_id)) return ReusedId(call_id);
  lock.Unlock();
  if (server_->is_stopping()) AnnounceDrain();
  Result<OutboundFrame> frame = Encode(call_id, {.error = error});
  if (!frame.ok()) frame = Encode(call_id, {.error = MakeError(error->code(), frame.status())});
  server_->MeasureRefusal(head, request_bytes, frame->body_size, error);
  Send(call_id, nullptr, std::move(*frame), /*more_follow=*/true);
  return {};
}

void Session::Cancel(int32_t call_id) {
  MutexLock lock(mutex_);
  const auto found = unanswered_.find(call_id);
  if (found == unanswered_.end()) return;  // Its answer is on its way.
  std::stop_source listeners = found->second->caller().Depart(CallerWatch::Departure::kCancelled, loop_->Now());
  const std::shared_ptr<ServerStream> stream = found->second->stream();
  lock.Unlock();
  if (stream != nullptr) stream->Abandon(CallerWatch::StatusOf(CallerWatch::Departure::kCancelled));
  RequestStop(listeners);
  WatchForAbandonedCalls();
}

const StreamHome& Session::stream_home() {
  loop_->AssertCurrent();
  if (stream_home_ == nullptr) {
    stream_home_ = std::make_unique<const StreamHome>(StreamHome{
        loop_, server_->answer_budget(), std::make_shared<BufferPool>(budget_->budget() / 4, server_->window_budget()),
        server_->sleepers(), server_->loops().clock(), server_->options().max_frame_bytes,
        std::make_shared<BufferPool>(budget_->budget(), server_->held_budget())});
  }
  return *stream_home_;
}

std::shared_ptr<ServerStream> Session::FindStream(int32_t call_id) {
  const MutexLock lock(mutex_);
  const auto found = unanswered_.find(call_id);
  return found != unanswered_.end() ? found->second->stream() : nullptr;
}

Status Session::CheckRoomForStream(size_t bytes, size_t counted) const {
  if (!budget_->budget_spent(bytes, counted)) return {};
  return Status::ServiceUnavailable(
      "the server's memory, or this connection's share, is spent by messages that are unread or kept "
      "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)");
}

// An abandoned call has left already, and its id may have gone to another.
void Session::EraseLocked(int32_t call_id, const InboundCall* call) {
  const auto found = unanswered_.find(call_id);
  if (found == unanswered_.end() || found->second != call) return;
  unanswered_.erase(found);
  if (unanswered_.empty()) NoteActivity(loop_->Now());
}

void Session::Send(int32_t call_id, const InboundCall* call, OutboundFrame&& frame, bool more_follow) {
  const bool borrows = frame.borrows();
  MutexLock lock(mutex_);
  EraseLocked(call_id, call);
  const Ticket ticket = Enqueue(std::move(frame));
  if (call != nullptr) ++calls_answered_;
  // Only now, so that a connection never looks idle while an answer has yet to be queued.
  unanswered_count_.store(unanswered_.size(), std::memory_order_release);
  lock.Unlock();
  SendQueued(more_follow);
  if (borrows) StopBorrowing(ticket);
}

void Session::Abort(int32_t call_id, const InboundCall* call) {
  {
    const MutexLock lock(mutex_);
    EraseLocked(call_id, call);
  }
  CloseNow();
  if (call->stream() != nullptr) call->stream()->Abandon(OutOfMemory());
}

bool Session::HasAnsweredAll() {
  const MutexLock lock(mutex_);
  return calls_answered_ == calls_accepted_;
}

bool Session::backlogged() const {
  const size_t unsent = unsent_bytes();
  const ServerOptions& options = server_->options();
  return unsent > std::min(options.max_unsent_bytes_per_connection, options.max_memory_bytes / 4) ||
         (unsent > kBacklogUnderPressure && server_->answer_budget()->nearly_spent());
}

bool Session::ParkIfBacklogged(InboundCall* call) {
  if (!parking_.is_in_use() && !backlogged()) return false;
  // Once it is parked, the call may end, and this session with it.
  const std::shared_ptr<Session> self = shared_from_this();
  MutexLock lock(mutex_);
  if (closed_) return false;
  const bool is_parked = parking_.Arrive(call, backlogged());
  const bool awaits_release = parking_.awaits_release();
  lock.Unlock();
  if (awaits_release) AwaitBacklog();
  return is_parked;
}

void Session::NoteRefused(InboundCall* call) {
  MutexLock lock(mutex_);
  parking_.NoteRefused(call);
  const bool awaits_release = parking_.awaits_release();
  lock.Unlock();
  if (awaits_release) AwaitBacklog();
}

void Session::OnBacklogShrunk() {
  MutexLock lock(mutex_);
  CallList calls = parking_.ReleaseSome();
  lock.Unlock();
  while (!calls.empty()) {
    InboundCall* const call = calls.Pop();
    // A call is still queued after a failure.
    RunLoggingExceptions("the runtime", [&] { call->method().host->Submit(call, *loop_, /*more_follow=*/true); });
  }
}

void Session::OnClosed() {
  loop_->AssertCurrent();
  std::vector<std::stop_source> listeners;
  std::vector<std::shared_ptr<ServerStream>> streams;
  const TimePoint now = loop_->Now();
  {
    const MutexLock lock(mutex_);
    closed_ = true;
    listeners.reserve(unanswered_.size());
    for (const auto& [id, call] : unanswered_) {
      listeners.push_back(call->caller().Depart(CallerWatch::Departure::kDisconnected, now));
      if (call->stream() != nullptr) streams.push_back(call->stream());
    }
  }
  if (expiry_ != nullptr) expiry_->Stop();
  idle_timer_.Cancel();
  for (const auto& stream : streams) stream->Abandon(CallerWatch::StatusOf(CallerWatch::Departure::kDisconnected));
  std::ranges::for_each(listeners, &RequestStop);
  MutexLock lock(mutex_);
  CallList parked = parking_.TakeAll();
  lock.Unlock();
  while (!parked.empty()) parked.Pop()->Run(now, /*more_follow=*/true);  // Which refuses it.
  if (!listeners.empty()) WatchForAbandonedCalls();
}

bool Session::IsIdle() const { return unanswered_count_.load(std::memory_order_acquire) == 0 && !in_mid_request(); }

void Session::WatchForIdleness() {
  const TimePoint now = loop_->Now();
  const Duration timeout = server_->options().idle_timeout;
  const TimePoint due = After(last_active_.load(std::memory_order_relaxed), timeout);
  if (due <= now && IsIdle() && unsent_bytes() == 0) return Dismiss();
  idle_timer_.Set(due <= now ? After(now, timeout) : due, [this] { WatchForIdleness(); });
}

bool Session::EvictIfIdle(TimePoint now) {
  if (!is_open_ || unanswered_count_ > 0 || unsent_bytes() > 0) return false;
  if (After(last_active_.load(std::memory_order_relaxed), kIdleEnoughToEvict) > now) return false;
  if (is_leaving_.exchange(true)) return false;
  loop_->Post([self = shared_from_this()] { self->Dismiss(); });
  return true;
}

// Only the peer knows that no call is setting out. So one that can be asked closes by itself.
void Session::Dismiss() {
  if (closed_) return;
  const auto close_unless_heard_from = [this, since = last_active_.load(std::memory_order_relaxed)] {
    if (IsIdle() && unsent_bytes() == 0 && last_active_.load(std::memory_order_relaxed) == since)
      return CloseWhenFlushed();
    is_leaving_ = false;
    if (can_be_asked_to_leave()) WatchForIdleness();
  };
  if (!can_be_asked_to_leave()) return close_unless_heard_from();
  is_leaving_ = true;
  AskToLeave();
  idle_timer_.Set(After(loop_->Now(), kTimeToLeave), close_unless_heard_from);
}

TimePoint Session::SweepAbandonedCalls() {
  const TimePoint now = loop_->Now();
  TimePoint next = kNoDeadline;
  std::vector<OpenCall> no_longer_open;  // Released after the lock.
  const MutexLock lock(mutex_);
  no_longer_open.reserve(unanswered_.size());
  std::erase_if(unanswered_, [&](const auto& entry) {
    const TimePoint due = After(entry.second->UnwantedSince(), kTimeToAnswerNobody);
    if (due > now) next = std::min(next, due);
    if (due <= now) no_longer_open.push_back(entry.second->Abandon(now));
    return due <= now;
  });
  unanswered_count_.store(unanswered_.size(), std::memory_order_relaxed);
  return next;
}

ServerStats::Connection Session::Describe() {
  ServerStats::Connection stats{.remote_address = remote_address_, .opened = opened_};
  if (!is_open_) return stats;
  stats.user = user();
  stats.encrypted = encrypted();
  stats.unsent_bytes = unsent_bytes();
  const MutexLock lock(mutex_);
  stats.calls = calls_accepted_;
  stats.calls_in_flight = unanswered_.size();
  return stats;
}

void Session::ForEachCall(const std::function<void(const InboundCall&)>& visit) {
  const MutexLock lock(mutex_);
  for (const auto& [id, call] : unanswered_) visit(*call);
}

}  // namespace krpc::internal
