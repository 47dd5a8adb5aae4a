#pragma once

#include <krpc/continuation.h>
#include <krpc/export.h>
#include <krpc/io_threads.h>
#include <krpc/stream.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "base/wait_queue.h"
#include "call/stream_batch.h"
#include "call/stream_carrier.h"
#include "call/stream_window.h"
#include "io/event_loop.h"

namespace krpc::internal {

// What the streams of one session or proxy share.
struct StreamHome {
  std::shared_ptr<EventLoop> loop;  // For timers, and coroutines that have no executor. Null if there are no loops.
  std::shared_ptr<BufferPool> unsent;
  std::shared_ptr<BufferPool> windows;  // What they may grow by.
  WaitQueue& sleepers;
  const Clock& clock;
  size_t max_frame_bytes;
  // Bounds the messages whose writers wait. Null on a client, which decides for itself how many streams it has.
  std::shared_ptr<BufferPool> held{};
};

// What a stream fails with once StreamHome::held is spent.
KRPC_EXPORT Status NoRoomForWaitingMessages();

// The messages of one call, both ways, on either side of any wire. The call's request opens it and its answer ends it,
// so all that holds for a call holds for a stream. Any thread may call it, but one at a time may read and one write.
class KRPC_EXPORT Stream : public std::enable_shared_from_this<Stream> {
 public:
  enum Side { kReading, kWriting };
  enum class Written {
    kInBurst,  // It joined a batch that was about to be sent.
    kQueued,
    kHeld,  // The writer must wait, as for room, and then call EndHeldWrite.
  };

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  Streaming kind() const { return kind_; }
  // Until then the client sends nothing, so the call can go elsewhere.
  bool has_begun() const { return has_begun_; }
  // On a client: whether the handler has been heard from.
  bool has_heard() const { return has_heard_; }
  uint64_t messages_read() const { return messages_read_.load(std::memory_order_relaxed); }
  uint64_t messages_written() const { return messages_written_.load(std::memory_order_relaxed); }

  // For the application's ends.

  // The reader's. True if Read would not have to wait, as far as can be told without a lock.
  bool has_message_at_hand() const { return !unread_.empty(); }
  // The reader's. Whether Read would give a message.
  bool HasMessage() const;
  // Nothing if it must wait. Else true for a message, and false for the end.
  std::optional<Result<bool>> Read(google::protobuf::MessageLite* message, std::vector<Sidecar>* sidecars);
  // For a client that has read the end.
  virtual Status ReadResponse(google::protobuf::MessageLite* response);

  // A failure leaves `written` as it is.
  Status Write(MessageRef message, std::span<const Sidecar> sidecars, Written* written);
  Status EndHeldWrite();
  void Close();

  // Each waits until `side` can go on, or until Interrupt. The second is false if it need not, or its task is stopped.
  Status Block(Side side);
  bool Suspend(Side side, Continuation coroutine);
  void Interrupt(Side side);

  void Cancel(const Status& reason);
  void DropReader();
  void DropWriter();

  // For a wire.

  // On a client, before the first frame is received. A wire whose client speaks first has not heard from the handler.
  void Begin(std::shared_ptr<StreamCarrier> carrier, int32_t call_id, bool has_heard = true);
  // With no lock held. True if it woke a thread that was waiting to read.
  bool Receive(StreamSignals signals, Payload&& frame);
  // Queues a frame, for a stream that was in its carrier's line. True if it has more.
  bool TakeTurn();
  // Fails it on both sides, as for a frame that could not be taken in.
  void Fail(const Status& cause) { Fail(cause, /*tells_peer=*/true); }

 protected:
  // `home` must outlast End.
  Stream(const StreamHome* home, Streaming kind, bool is_client) : home_(*home), kind_(kind), is_client_(is_client) {}

  // Before the application has it. It fails at `deadline`, or once no message has moved for `idle_limit`.
  void SetLimits(TimePoint deadline, Duration idle_limit);

  // The call has ended. What has arrived can still be read, unless it `discards`.
  void End(const Status& outcome, bool discards);
  // For a server that is about to answer: sends all that was written, and ends. Gives any failure, which is then the
  // only honest answer.
  Status EndForAnswer();
  Status failure() const;

  // The stream has failed here or at the other side, and its call should end. Called once, with no lock held.
  virtual void OnFailed() = 0;
  // On the reader's thread, each time that it is given the end or a failure.
  virtual void OnEndRead() {}
  // What the text of the other side's failure means here.
  virtual Status PeersFailure(std::string_view text) const = 0;
  // Under the lock.
  virtual void CountBytes(size_t received, size_t sent) = 0;
  virtual Status Parse(std::string_view bytes, google::protobuf::MessageLite* message);
  // With no lock held. It never runs the coroutine within the call, unless the threads have stopped.
  virtual void Resume(Continuation coroutine);

 private:
  class Aftermath;

  struct Waiter {
    explicit operator bool() const { return thread != nullptr || coroutine; }

    std::shared_ptr<CallControl> thread{};
    Continuation coroutine{};
  };

  struct Limits {
    TimePoint deadline;
    Duration idle_limit;
    TimePoint last_active;
    Timer timer{};
  };

  // Reading.
  std::optional<Result<bool>> TakeBatch();
  Status AcceptLocked(StreamSignals signals, Payload&& frame, Aftermath& after) KRPC_REQUIRES(mutex_);

  // Writing.
  Status WriteBatch(std::unique_ptr<OutboundBatch> batch, Written* written);
  // It takes `batch`, unless it fails.
  Status HoldLocked(std::unique_ptr<OutboundBatch>& batch) KRPC_REQUIRES(mutex_);
  std::unique_ptr<OutboundBatch> TakeHeldLocked() KRPC_REQUIRES(mutex_);
  Status CheckCanWriteLocked() const KRPC_REQUIRES(mutex_);
  bool HasRoomLocked() const KRPC_REQUIRES(mutex_);
  void QueueLocked(std::unique_ptr<OutboundBatch> batch) KRPC_REQUIRES(mutex_);
  // True if there was a held message, and room for it.
  bool AdmitHeldLocked(Aftermath& after) KRPC_REQUIRES(mutex_);
  bool HasFrameLocked() const KRPC_REQUIRES(mutex_);
  // True if it was not there already.
  bool JoinLineLocked() KRPC_REQUIRES(mutex_);
  void SendFrameLocked(Aftermath& after) KRPC_REQUIRES(mutex_);

  // Waiting.
  bool PrepareToWaitLocked(Side side, bool is_thread, Aftermath& after) KRPC_REQUIRES(mutex_);
  void CountBatchLocked() KRPC_REQUIRES(mutex_);
  void WakeLocked(Side side, Aftermath& after) KRPC_REQUIRES(mutex_);

  // Ending.
  void Fail(const Status& cause, bool tells_peer, bool discards = true);
  void DiscardLocked(Aftermath& after) KRPC_REQUIRES(mutex_);
  void EndLocked(Aftermath& after) KRPC_REQUIRES(mutex_);
  void NoteActivityLocked() KRPC_REQUIRES(mutex_);
  void SetTimerLocked() KRPC_REQUIRES(mutex_);
  void OnTimer();

  const StreamHome& home_;

  // The reader's.
  std::unique_ptr<InboundBatch> reading_;
  std::string_view unread_;
  std::atomic<uint64_t> messages_read_ = 0;

  mutable Mutex mutex_;
  std::shared_ptr<StreamCarrier> carrier_ KRPC_GUARDED_BY(mutex_);  // From Begin until the end.
  BatchQueue<InboundBatch> inbox_ KRPC_GUARDED_BY(mutex_);
  ReceiveWindow window_ KRPC_GUARDED_BY(mutex_);
  BatchQueue<OutboundBatch> outbox_ KRPC_GUARDED_BY(mutex_);  // Its credit has been spent.
  std::unique_ptr<OutboundBatch> held_ KRPC_GUARDED_BY(mutex_);
  int64_t credit_ KRPC_GUARDED_BY(mutex_) = kFirstWindow;
  TimePoint last_batch_at_ KRPC_GUARDED_BY(mutex_);  // In real time.
  std::atomic<uint64_t> messages_written_ = 0;       // It changes under the lock.
  std::array<Waiter, 2> waiters_ KRPC_GUARDED_BY(mutex_);
  std::unique_ptr<Limits> limits_ KRPC_GUARDED_BY(mutex_);
  Status failure_ KRPC_GUARDED_BY(mutex_);
  int32_t call_id_ KRPC_GUARDED_BY(mutex_) = 0;
  uint32_t outbox_bytes_ KRPC_GUARDED_BY(mutex_) = 0;
  uint32_t next_capacity_ KRPC_GUARDED_BY(mutex_) = 0;
  uint8_t batches_without_wait_ KRPC_GUARDED_BY(mutex_) = 0;
  uint8_t flags_to_send_ KRPC_GUARDED_BY(mutex_) = 0;
  uint8_t peers_flags_ KRPC_GUARDED_BY(mutex_) = 0;

  const Streaming kind_;
  const bool is_client_;
  bool has_idle_limit_ = false;
  std::atomic<bool> has_begun_ = false;
  std::atomic<bool> has_heard_ = false;
  std::atomic<bool> is_discarding_ = false;  // It changes under the lock.
  std::atomic<bool> is_caught_up_ = false;   // The reader has just read all of a batch, so a write is likely a reply.
  bool has_ended_ KRPC_GUARDED_BY(mutex_) = false;
  bool is_closed_ KRPC_GUARDED_BY(mutex_) = false;
  bool has_sent_ KRPC_GUARDED_BY(mutex_) = false;
  bool end_was_read_ KRPC_GUARDED_BY(mutex_) = false;
  bool held_was_lost_ KRPC_GUARDED_BY(mutex_) = false;
  bool is_in_line_ KRPC_GUARDED_BY(mutex_) = false;
  bool is_attended_ KRPC_GUARDED_BY(mutex_) = false;
  bool reader_may_read_socket_ KRPC_GUARDED_BY(mutex_) = false;  // Between the carrier's BeginWait and EndWait.
};

}  // namespace krpc::internal
