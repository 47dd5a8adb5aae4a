// Sending answers, and what to do about a caller that is slow to take them or to send its calls.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "server/inbound_call.h"
#include "server/server_connection.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

// What a connection may leave unread while the server's memory budget is spent.
constexpr size_t kBacklogWhenSpent = size_t{64} << 10;

}  // namespace

void ServerConnection::Answer(int32_t call_id, const InboundCall* call, OutboundFrame&& frame, bool loop_writes) {
  const bool borrows = frame.borrows();
  // One step, so that a connection never looks idle while an answer has yet to be queued.
  std::unique_lock lock(mutex_);
  // An abandoned call has left already, and its id may have gone to another.
  if (const auto found = unanswered_.find(call_id); found != unanswered_.end() && found->second == call) {
    unanswered_.erase(found);
  }
  const FrameSender::Ticket ticket = sender().Enqueue(std::move(frame));
  lock.unlock();
  if (loop_writes && !sender().has_full_batch()) {
    FlushSoon();
  } else {
    Flush();
  }
  if (borrows) sender().StopBorrowing(ticket);
}

bool ServerConnection::backlogged() const {
  const size_t unsent = sender().unsent_bytes();
  const ServerOptions& options = server_->options();
  return unsent > std::min(options.max_unsent_bytes_per_connection, options.max_memory_bytes / 4) ||
         (unsent > kBacklogWhenSpent && server_->buffers()->nearly_spent());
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
    for (InboundCall* call : TakeParked()) call->method().host->Submit(call, *loop(), /*more_follow=*/true);
    return;
  }
  awaiting_flush_ = true;
  if (sender().unsent_bytes() > 0) return;
  // Closing a socket that has unread calls resets it, and the kernel then drops what it has not sent. So if there is
  // any such, wait for the peer to read it and close first.
  stream()->socket().HasUnsentBytes() ? stream()->socket().ShutDownWriting() : Close();
}

std::vector<InboundCall*> ServerConnection::TakeParked() {
  const std::lock_guard lock(mutex_);
  return std::exchange(parked_, {});
}

void ServerConnection::OnWritesBlocked(bool blocked) {
  // The kernel's limit would also end a live caller that is slow to read, which stall_timeout may allow more time.
  const ServerOptions& options = server_->options();
  if (options.stall_timeout > options.tcp_keepalive && stream() != nullptr) {
    stream()->socket().LimitUnacknowledgedTime(WholeSeconds(options.tcp_keepalive),
                                               blocked ? Duration(options.stall_timeout) : Duration());
  }
  writing_stalled_since_ = blocked ? loop()->Now() : kNoDeadline;
  WatchForStall();
}

TimePoint ServerConnection::StalledSince() const { return std::min(reading_stalled_since_, writing_stalled_since_); }

// Progress only ever moves the limit later, so a timer that is set can be left as it is.
void ServerConnection::WatchForStall() {
  if (StalledSince() == kNoDeadline || stall_timer_.is_set() || closed_) return;
  stall_timer_.Set(After(StalledSince(), server_->options().stall_timeout), [this] { Self()->OnStallTimer(); });
}

void ServerConnection::OnStallTimer() {
  const Duration timeout = server_->options().stall_timeout;
  if (After(StalledSince(), timeout) > loop()->Now()) return WatchForStall();
  const bool in_reading = reading_stalled_since_ <= writing_stalled_since_;
  CloseFor(Status::TimedOut(std::string(in_reading ? "it sent no more of a frame" : "it read no answers") + " for " +
                            DurationText(timeout) + " (ServerOptions::stall_timeout)"));
}

}  // namespace krpc::internal
