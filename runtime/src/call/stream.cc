#include "call/stream.h"

#include <algorithm>
#include <new>
#include <string>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "base/user_code.h"
#include "base/utf8.h"
#include "io/timer.h"

namespace krpc::internal {
namespace {

using Signals = StreamSignals;

// In a burst, a writer that is this far ahead of the loop waits until half has gone. If it wrote too, the two threads
// would keep waking each other.
constexpr size_t kMostOutboxBytes = size_t{2} << 20;
// But one message of this size is worth a write of its own, at once.
constexpr size_t kLargeMessageBytes = size_t{1} << 20;

constexpr size_t kSmallestBatch = 256;
constexpr size_t kLargestSharingMessage = kLargestSharedBatch / 4;

// From here on, to share a batch with its frame is cheaper than to copy it.
constexpr size_t kLargestCopiedBatch = 4096;

// Batches that are begun closer together than this are a burst, whose writing is left to the loop.
constexpr Duration kBurstGap = std::chrono::microseconds(50);

// A connection that only its waiting threads read can go unread for a quarter of a second.
constexpr Duration kShortIdleLimit = std::chrono::seconds(1);

// A coroutine whose peer always keeps up lets others have its thread after this many.
constexpr uint8_t kMostBatchesWithoutWait = 255;

constexpr size_t kLongestReason = 800;

// It leaves room for any header.
constexpr size_t kLargestMessage = kLargestFrame - (size_t{1} << 20);

void Increment(std::atomic<uint64_t>& count) {
  count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

Status StreamHasEnded() { return Status::Aborted("the stream has ended"); }

}  // namespace

Status NoRoomForWaitingMessages() {
  return Status::ServiceUnavailable(
      "the server's memory, or this connection's share, is spent by messages that wait for their readers "
      "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)");
}

// What must wait until the lock is released. Batches are among that, as they run the release callbacks of sidecars.
class Stream::Aftermath {
 public:
  explicit Aftermath(Stream& stream) : stream_(stream) {}
  Aftermath(const Aftermath&) = delete;
  Aftermath& operator=(const Aftermath&) = delete;

  ~Aftermath() {
    RunLoggingExceptions("the runtime", [this] { timer.Cancel(); });
    if (carrier_ != nullptr) carrier_->FlushStreams(on_this_thread_);
    if (!woken[kReading] && !woken[kWriting]) return;
    const std::shared_ptr<Stream> alive = stream_.shared_from_this();
    WakeBatch wake;
    for (const Waiter& waiter : woken) {
      if (waiter.thread != nullptr) waiter.thread->Finish(wake);
      if (waiter.coroutine) stream_.Resume(waiter.coroutine);
    }
  }

  void Flush(const std::shared_ptr<StreamCarrier>& carrier, bool on_this_thread) {
    carrier_ = carrier;
    on_this_thread_ |= on_this_thread;
  }

  std::array<Waiter, 2> woken;
  BatchQueue<InboundBatch> unread;
  BatchQueue<OutboundBatch> unsent;
  std::shared_ptr<StreamCarrier> released;
  Timer timer;  // To cancel.

 private:
  Stream& stream_;
  std::shared_ptr<StreamCarrier> carrier_;
  bool on_this_thread_ = false;
};

void Stream::Begin(std::shared_ptr<StreamCarrier> carrier, int32_t call_id, bool has_heard) {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (has_ended_) return;
  has_begun_ = true;
  has_heard_ = has_heard;
  carrier_ = std::move(carrier);
  call_id_ = call_id;
  if (HasFrameLocked() && JoinLineLocked()) after.Flush(carrier_, /*on_this_thread=*/true);
}

// Reading.

bool Stream::Receive(StreamSignals signals, Payload&& frame) {
  if ((signals.flags & Signals::kFailed) != 0) {
    Fail(PeersFailure(Abridged(frame.message(), kLongestReason)), /*tells_peer=*/false, /*discards=*/!is_client_);
    return false;
  }
  Status accepted;
  bool woke_thread = false;
  {
    Aftermath after(*this);
    const MutexLock lock(mutex_);
    if (has_ended_ || !failure_.ok()) return false;
    accepted = AcceptLocked(signals, std::move(frame), after);
    woke_thread = after.woken[kReading].thread != nullptr;
  }
  if (!accepted.ok()) Fail(accepted);
  return woke_thread;
}

Status Stream::AcceptLocked(StreamSignals signals, Payload&& frame, Aftermath& after) {
  if (frame.size() > 0 || !frame.sidecars().empty()) {
    if (!Includes(kind_, is_client_ ? Streaming::kResponses : Streaming::kRequests) ||
        (peers_flags_ & Signals::kEnd) != 0) {
      return Status::Corruption("the peer sent a message where none can come");
    }
    // Checked here, so that batches which are joined cannot make a message between them.
    size_t count = 0;
    for (std::string_view rest = frame.message(); !rest.empty() || count == 0; ++count) {
      const std::optional<std::string_view> message = TakeMessage(rest);
      if (!message) return Status::Corruption("the peer sent a frame that is not a row of whole messages");
      const size_t size = message->size() + frame.size() - frame.message().size();
      if (size > home_.max_frame_bytes) return OverFrameLimit(size, home_.max_frame_bytes);
    }
    if (count > 1 && !frame.sidecars().empty()) return Status::Corruption("the peer gave sidecars to several messages");
    if (!window_.NoteArrival(CostOfBatch(frame.size(), frame.sidecars().size()),
                             (signals.flags & Signals::kOutOfCredit) != 0, *home_.windows)) {
      return Status::Corruption("the peer sent messages that it had no credit for");
    }
    has_heard_.store(true, std::memory_order_relaxed);
    CountBytes(frame.size() - count * kMessagePrefixBytes, 0);
    NoteActivityLocked();
    if (!is_discarding_ && (inbox_.empty() || !inbox_.newest()->TryJoin(frame))) {
      inbox_.Push(std::make_unique<InboundBatch>(std::move(frame)));
    }
  }
  peers_flags_ |= signals.flags & (is_client_ ? Signals::kNotReading : Signals::kEnd);
  if (!inbox_.empty() || (peers_flags_ & Signals::kEnd) != 0) WakeLocked(kReading, after);

  credit_ = std::min<int64_t>(credit_ + signals.credit, kLargestWindow);
  if (held_ != nullptr && (peers_flags_ & Signals::kNotReading) != 0) {
    held_was_lost_ = true;
    after.unsent.Push(TakeHeldLocked());
    WakeLocked(kWriting, after);
  }
  if (AdmitHeldLocked(after)) after.Flush(carrier_, /*on_this_thread=*/true);
  return {};
}

bool Stream::HasMessage() const {
  const MutexLock lock(mutex_);
  return !is_discarding_ && (!unread_.empty() || !inbox_.empty());
}

std::optional<Result<bool>> Stream::Read(google::protobuf::MessageLite* message, std::vector<Sidecar>* sidecars) {
  if (unread_.empty() || is_discarding_.load(std::memory_order_relaxed)) {
    std::optional<Result<bool>> taken = TakeBatch();
    if (taken && unread_.empty()) OnEndRead();
    if (unread_.empty()) return taken;
  } else if (has_idle_limit_) {  // A slow reader may spend longer than that on one batch.
    const MutexLock lock(mutex_);
    if (!has_ended_) NoteActivityLocked();
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the batch was checked as it arrived.
  const Status parsed = Parse(*TakeMessage(unread_), message);
  if (!parsed.ok()) {
    Fail(parsed.Prepend("bad message"));
    return TakeBatch();
  }
  if (sidecars != nullptr) *sidecars = reading_->sidecars();
  Increment(messages_read_);
  is_caught_up_.store(unread_.empty(), std::memory_order_relaxed);
  if (unread_.empty()) reading_ = nullptr;
  return true;
}

std::optional<Result<bool>> Stream::TakeBatch() {
  unread_ = {};
  reading_ = nullptr;
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (inbox_.empty()) {
    if (!failure_.ok() && (has_ended_ || is_discarding_)) return failure_;
    if (is_discarding_) return StreamHasEnded();
    end_was_read_ = is_client_ ? has_ended_ : (peers_flags_ & Signals::kEnd) != 0;
    return end_was_read_ ? std::optional<Result<bool>>(false) : std::nullopt;
  }
  reading_ = inbox_.Pop();
  unread_ = reading_->messages();
  CountBatchLocked();
  if (carrier_ == nullptr) return true;
  NoteActivityLocked();
  if (const uint32_t credit = window_.NoteRead(reading_->cost()); credit > 0 && (peers_flags_ & Signals::kEnd) == 0) {
    carrier_->EnqueueForStream(call_id_, {.credit = credit}, MessageRef(std::string_view()), {});
    after.Flush(carrier_, /*on_this_thread=*/true);
  }
  return true;
}

Status Stream::Parse(std::string_view bytes, google::protobuf::MessageLite* message) {
  return ParseMessage(bytes, message);
}

Status Stream::ReadResponse(google::protobuf::MessageLite* /*response*/) {
  return Status::IllegalState("only a caller has a response to read");
}

void Stream::DropReader() {
  if (is_client_) return Fail(Status::Aborted("the stream's reader was dropped"), /*tells_peer=*/false);
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (has_ended_ || end_was_read_) return;
  DiscardLocked(after);
  WakeLocked(kReading, after);
  // By way of the loop, so that an answer which follows at once comes in its place and says more.
  flags_to_send_ |= Signals::kNotReading;
  if (JoinLineLocked()) after.Flush(carrier_, /*on_this_thread=*/false);
}

// Writing.

Status Stream::Write(MessageRef message, std::span<const Sidecar> sidecars, Written* written) {
  if (const Result<size_t> size = MeasurePayload(message, sidecars, std::min(home_.max_frame_bytes, kLargestMessage));
      !size.ok()) {
    Fail(size.status().Prepend("bad message"));
    return size.status().Prepend("bad message");
  }
  const size_t bytes = kMessagePrefixBytes + *message.size;
  size_t capacity = bytes;
  if (sidecars.empty() && bytes <= kLargestSharingMessage) {
    const MutexLock lock(mutex_);
    OutboundBatch* const open = outbox_.newest();
    if (open != nullptr && open->room() >= bytes && credit_ > 0 && held_ == nullptr && CheckCanWriteLocked().ok()) {
      open->Add(message);
      credit_ -= static_cast<int64_t>(bytes);
      outbox_bytes_ += bytes;
      Increment(messages_written_);
      *written = Written::kInBurst;
      return {};
    }
    // One that must wait gets no room to spare, as very many streams may be stalled.
    const size_t wanted = std::max<size_t>(open != nullptr ? 4 * open->capacity() : 0, next_capacity_);
    if (HasRoomLocked()) capacity = std::max(bytes, std::clamp(wanted, kSmallestBatch, kLargestSharedBatch));
  }
  auto batch = std::make_unique<OutboundBatch>(home_.unsent, capacity, sidecars);
  batch->Add(message);
  return WriteBatch(std::move(batch), written);
}

Status Stream::WriteBatch(std::unique_ptr<OutboundBatch> batch, Written* written) {
  const TimePoint now = RealNow();
  MutexLock lock(mutex_);
  KRPC_RETURN_IF_ERROR(CheckCanWriteLocked());
  if (held_ != nullptr || !HasRoomLocked()) {
    const Status status = HoldLocked(batch);
    lock.Unlock();
    if (status.ok()) *written = Written::kHeld;
    if (!status.ok()) Fail(status);
    return status;
  }
  const bool follows_pause = now - std::exchange(last_batch_at_, now) > kBurstGap && outbox_.empty();
  const bool is_large = batch->size() >= kLargeMessageBytes;
  QueueLocked(std::move(batch));
  CountBatchLocked();
  *written = batches_without_wait_ == kMostBatchesWithoutWait ? Written::kHeld : Written::kQueued;
  const bool is_reply = is_caught_up_.exchange(false, std::memory_order_relaxed);
  const std::shared_ptr<StreamCarrier> carrier = carrier_;
  lock.Unlock();

  if (carrier == nullptr) return {};
  carrier->FlushStreams(/*on_this_thread=*/follows_pause || is_reply || is_large);
  if (follows_pause) {  // Or a slow write would make a pause of its own, and each message would have one.
    lock.Lock();
    last_batch_at_ = RealNow();
  }
  return {};
}

Status Stream::HoldLocked(std::unique_ptr<OutboundBatch>& batch) {
  if (held_ != nullptr) return Status::IllegalState("a write began before the one before it had ended");
  if (home_.held != nullptr) {
    if (home_.held->budget_spent(batch->size())) return NoRoomForWaitingMessages();
    home_.held->Charge(static_cast<ptrdiff_t>(batch->size()));
  }
  held_ = std::move(batch);
  return {};
}

std::unique_ptr<OutboundBatch> Stream::TakeHeldLocked() {
  if (home_.held != nullptr) home_.held->Charge(-static_cast<ptrdiff_t>(held_->size()));
  return std::move(held_);
}

Status Stream::CheckCanWriteLocked() const {
  if (!failure_.ok()) return failure_;
  if (is_closed_) return Status::IllegalState("the stream's writer has been closed");
  if (has_ended_) return StreamHasEnded();
  if ((peers_flags_ & Signals::kNotReading) != 0) return Status::Aborted("the handler has stopped reading");
  return {};
}

bool Stream::HasRoomLocked() const {
  return credit_ > 0 && (outbox_.empty() || (outbox_bytes_ < kMostOutboxBytes && !home_.unsent->nearly_spent()));
}

void Stream::QueueLocked(std::unique_ptr<OutboundBatch> batch) {
  JoinLineLocked();
  credit_ -= static_cast<int64_t>(batch->cost());
  outbox_bytes_ += batch->size();
  outbox_.Push(std::move(batch));
  Increment(messages_written_);
}

bool Stream::AdmitHeldLocked(Aftermath& after) {
  if (held_ == nullptr || !HasRoomLocked() || outbox_bytes_ > kMostOutboxBytes / 2) return false;
  JoinLineLocked();  // First, so that the message is not lost if it throws.
  QueueLocked(TakeHeldLocked());
  WakeLocked(kWriting, after);
  return true;
}

Status Stream::EndHeldWrite() {
  MutexLock lock(mutex_);
  if (held_was_lost_) return CheckCanWriteLocked();
  if (held_ == nullptr) return {};
  lock.Unlock();
  // Later messages must not follow a gap.
  Cancel(TaskStopped());
  return TaskStopped();
}

void Stream::Close() {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (std::exchange(is_closed_, true) || !is_client_ || has_ended_) return;
  flags_to_send_ |= Signals::kEnd;
  JoinLineLocked();
  if (carrier_ != nullptr) after.Flush(carrier_, /*on_this_thread=*/true);
}

void Stream::DropWriter() {
  MutexLock lock(mutex_);
  if (!is_client_ || is_closed_ || has_ended_ || (peers_flags_ & Signals::kNotReading) != 0) return;
  lock.Unlock();
  Fail(Status::Aborted("the stream's writer was dropped without Close"), /*tells_peer=*/false);
}

bool Stream::HasFrameLocked() const {
  return !outbox_.empty() || (flags_to_send_ != 0 && (held_ == nullptr || !is_client_));
}

bool Stream::JoinLineLocked() {
  if (carrier_ == nullptr || is_in_line_) return false;
  carrier_->AddToLine(shared_from_this());
  return is_in_line_ = true;
}

bool Stream::TakeTurn() {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (carrier_ != nullptr && failure_.ok() && HasFrameLocked()) {
    SendFrameLocked(after);
    AdmitHeldLocked(after);
    is_in_line_ = HasFrameLocked();
  } else {
    is_in_line_ = false;
  }
  return is_in_line_;
}

void Stream::SendFrameLocked(Aftermath& after) {
  has_sent_ = true;
  if (outbox_.empty()) {
    return carrier_->EnqueueForStream(call_id_, {std::exchange(flags_to_send_, 0)}, MessageRef(std::string_view()), {});
  }
  OutboundBatch& batch = *outbox_.oldest();
  const std::string_view messages = batch.messages();
  // First, as it may fail.
  const Sidecar shared = messages.size() > kLargestCopiedBatch ? batch.ShareMessages() : Sidecar();
  after.unsent.Push(outbox_.Pop());
  outbox_bytes_ -= batch.size();
  batch.StopCounting();
  next_capacity_ = std::max<size_t>(next_capacity_ / 2, std::min(2 * messages.size(), kLargestSharedBatch));
  CountBytes(0, batch.size() - batch.count() * kMessagePrefixBytes);
  NoteActivityLocked();

  Signals signals;
  if (outbox_.empty() && held_ == nullptr) signals.flags = std::exchange(flags_to_send_, 0);
  if (outbox_.empty() && credit_ <= 0) signals.flags |= Signals::kOutOfCredit;
  carrier_->EnqueueForStream(call_id_, signals, shared.empty() ? MessageRef(messages) : MessageRef(shared),
                             batch.sidecars());
}

// Waiting.

bool Stream::PrepareToWaitLocked(Side side, bool is_thread, Aftermath& after) {
  const bool can_go_on = side == kWriting
                             ? held_ == nullptr
                             : !inbox_.empty() || has_ended_ || is_discarding_ || (peers_flags_ & Signals::kEnd) != 0;
  if (can_go_on || waiters_[side]) return false;
  batches_without_wait_ = 0;
  if (carrier_ == nullptr) return true;
  if (side == kReading) window_.NoteReaderWaits();
  if (!is_client_) {
    if (side == kReading && !std::exchange(has_sent_, true)) {  // The client is waiting to hear that it may send.
      carrier_->EnqueueForStream(call_id_, {}, MessageRef(std::string_view()), {});
      after.Flush(carrier_, /*on_this_thread=*/true);
    }
    return true;
  }
  // A writer is also woken by the loop, when the socket has room, so it must not be blocked in a read.
  const bool is_attended = side == kReading && is_thread && !waiters_[kWriting] &&
                           (limits_ == nullptr || limits_->idle_limit >= kShortIdleLimit);
  if (std::exchange(is_attended_, is_attended) != is_attended) carrier_->SetAttended(call_id_, is_attended);
  return true;
}

Status Stream::Block(Side side) {
  const auto thread = std::allocate_shared<CallControl>(Recycling<CallControl>(), home_.sleepers, home_.clock,
                                                        /*blocking=*/true);
  {
    Aftermath after(*this);
    const MutexLock lock(mutex_);
    if (waiters_[side]) return Status::IllegalState("another thread or coroutine is waiting at this end of the stream");
    batches_without_wait_ = 0;
    if (!PrepareToWaitLocked(side, /*is_thread=*/!EventLoop::OnAnyLoop(), after)) return {};
    if (EventLoop::OnAnyLoop()) return Status::IllegalState("an I/O thread may not wait for a stream; use co_await");
    waiters_[side].thread = thread;
    if (side == kReading && carrier_ != nullptr) {
      reader_may_read_socket_ = true;
      carrier_->BeginWait(*thread);
    }
  }
  thread->Wait();
  return {};
}

bool Stream::Suspend(Side side, Continuation coroutine) {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (coroutine.stop_token().stop_requested()) return false;
  if (PrepareToWaitLocked(side, /*is_thread=*/false, after)) {
    waiters_[side].coroutine = coroutine;
    return true;
  }
  if (batches_without_wait_ < kMostBatchesWithoutWait) return false;
  batches_without_wait_ = 0;
  after.woken[side].coroutine = coroutine;
  return true;
}

void Stream::CountBatchLocked() { batches_without_wait_ += batches_without_wait_ < kMostBatchesWithoutWait ? 1 : 0; }

void Stream::Interrupt(Side side) {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  WakeLocked(side, after);
}

void Stream::WakeLocked(Side side, Aftermath& after) {
  if (!waiters_[side]) return;
  if (side == kReading && std::exchange(reader_may_read_socket_, false)) carrier_->EndWait(*waiters_[side].thread);
  after.woken[side] = std::exchange(waiters_[side], {});
}

void Stream::Resume(Continuation coroutine) {
  try {
    EventLoop* const loop = EventLoop::OnAnyLoop() ? EventLoop::Current() : home_.loop.get();
    if (!coroutine.has_executor() && loop != nullptr && loop->Post([coroutine] { coroutine.Resume(); })) return;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): to run it here is better than to lose it.
  }
  coroutine.Resume();
}

// Ending.

void Stream::Cancel(const Status& reason) {
  Fail(reason.ok() ? Status::Aborted("the stream was cancelled") : reason, /*tells_peer=*/!reason.ok() || !is_client_);
}

void Stream::Fail(const Status& cause, bool tells_peer, bool discards) {
  const std::string text = tells_peer ? Abridged(cause.ToString(), kLongestReason) : std::string();
  {
    Aftermath after(*this);
    const MutexLock lock(mutex_);
    if (has_ended_ && (end_was_read_ || is_discarding_)) return;
    if (discards) DiscardLocked(after);
    if (!failure_.ok()) return;
    failure_ = WithExecution(cause, is_client_ && has_heard_ ? Execution::kRan : Execution::kMayHaveRun);
    if (has_ended_) return;
    if (tells_peer && carrier_ != nullptr) {
      carrier_->EnqueueForStream(call_id_, {Signals::kFailed}, MessageRef(text), {});
      after.Flush(carrier_, /*on_this_thread=*/false);
    }
  }
  OnFailed();
}

Status Stream::failure() const {
  const MutexLock lock(mutex_);
  return failure_;
}

void Stream::End(const Status& outcome, bool discards) {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (has_ended_) return;
  if (!outcome.ok()) failure_ = outcome;
  if (discards) DiscardLocked(after);
  EndLocked(after);
}

Status Stream::EndForAnswer() {
  Aftermath after(*this);
  const MutexLock lock(mutex_);
  if (has_ended_) return failure_;
  if (held_ != nullptr && failure_.ok()) failure_ = Status::IllegalState("the handler ended while a write was waiting");
  flags_to_send_ = 0;
  while (!outbox_.empty()) SendFrameLocked(after);
  DiscardLocked(after);
  EndLocked(after);
  return failure_;
}

void Stream::DiscardLocked(Aftermath& after) {
  is_discarding_ = true;
  inbox_.MoveTo(after.unread);
}

void Stream::EndLocked(Aftermath& after) {
  has_ended_ = true;
  outbox_.MoveTo(after.unsent);
  held_was_lost_ |= held_ != nullptr;
  if (held_ != nullptr) after.unsent.Push(TakeHeldLocked());
  WakeLocked(kReading, after);
  WakeLocked(kWriting, after);
  after.released = std::move(carrier_);
  window_.Release(*home_.windows);
  if (limits_ != nullptr) after.timer = limits_->timer;
}

void Stream::SetLimits(TimePoint deadline, Duration idle_limit) {
  if (deadline == kNoDeadline && idle_limit == kNoTimeout) return;
  const MutexLock lock(mutex_);
  if (has_ended_ || home_.loop == nullptr) return;
  has_idle_limit_ = idle_limit != kNoTimeout;
  limits_ = std::make_unique<Limits>(Limits{deadline, idle_limit, home_.clock.Now()});
  SetTimerLocked();
}

void Stream::NoteActivityLocked() {
  if (limits_ != nullptr) limits_->last_active = home_.clock.Now();
}

// Activity only ever moves the limit later, so a timer that is set can be left as it is.
void Stream::SetTimerLocked() {
  const TimePoint due = std::min(limits_->deadline, After(limits_->last_active, limits_->idle_limit));
  limits_->timer = TimerState::Start(home_.loop, due, [weak = weak_from_this()] {
    if (const std::shared_ptr<Stream> self = weak.lock()) self->OnTimer();
  });
}

void Stream::OnTimer() {
  MutexLock lock(mutex_);
  if (has_ended_) return;
  const TimePoint now = home_.clock.Now();
  const Limits limits = *limits_;
  if (now < limits.deadline && now < After(limits.last_active, limits.idle_limit)) return SetTimerLocked();
  lock.Unlock();
  if (now >= limits.deadline) return Fail(Status::TimedOut("the caller's deadline has passed"), /*tells_peer=*/false);
  Fail(Status::TimedOut("no message moved for " + DurationText(limits.idle_limit) + " (idle_timeout)"),
       /*tells_peer=*/true, /*discards=*/!is_client_);
}

}  // namespace krpc::internal
