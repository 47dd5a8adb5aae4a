#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "call/codec.h"
#include "call/stream_carrier.h"
#include "io/byte_stream.h"
#include "io/watchers.h"
#include "wire/krpc/frame_sender.h"

namespace krpc::internal {

// What the connections of clients and servers share: a socket on a loop, and the sending of frames.
class Connection : public StreamCarrier {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

 protected:
  // What other threads can leave to the loop. A derived class may add more.
  enum Chore : uint32_t { kFlush = 1, kWatchWrites = 2, kFirstFreeChore = 4 };

  // Unsent frames count against `budget`.
  Connection(EventLoop& loop, std::shared_ptr<BufferPool> budget, bool is_client);

  // Any thread may call these, and none throws.

  FrameSender& sender() { return sender_; }
  const FrameSender& sender() const { return sender_; }

  // Null unless frames are compressed. It is fixed before the first call.
  const Codec* codec() const { return codec_; }

  // Writes on this thread, which is quickest for one frame.
  void Flush();

  // Leaves the writing to the loop, which is cheapest for many frames: one system call takes them all.
  void FlushSoon() { LeaveToLoop(kFlush); }

  void LeaveToLoop(uint32_t chore) {
    if ((chores_ & chore) == 0 && chores_.fetch_or(chore) == 0) chores_signal_.Raise([this] { return Share(); });
  }

  // On the loop.

  // Lets frames be sent and the socket be watched, until Detach.
  void Attach(std::shared_ptr<ByteStream> stream, const Codec* codec);
  void Detach();
  const std::shared_ptr<const ByteStream>& stream() const { return stream_; }

  void StartWatchingReads();
  void StopWatchingReads() { read_watcher_.Stop(); }

  // Keeps this object alive.
  virtual std::shared_ptr<const void> Share() = 0;
  virtual void OnReadable() = 0;
  // The derived class's own.
  virtual void DoChores(uint32_t chores) = 0;

  // The socket has become full, or has room again.
  virtual void OnWritesBlocked(bool /*blocked*/) {}

  // After a flush, on the thread that made it.
  virtual void OnFlushed() {}

 private:
  // StreamCarrier.
  void EnqueueForStream(int32_t call_id, StreamSignals signals, MessageRef messages,
                        std::span<const Sidecar> sidecars) final;
  void FlushStreams(bool on_this_thread) final { on_this_thread ? Flush() : FlushSoon(); }

  bool wants_more_from_streams() const;
  void TakeFromStreams();
  void AdjustBytesAhead(FrameSender::Progress progress);
  void OnSignal();
  void WatchWrites();
  void OnWritable();

  const bool is_client_;
  const Codec* codec_ = nullptr;
  std::atomic<size_t> bytes_ahead_;
  FrameSender sender_;
  std::atomic<uint32_t> chores_ = 0;
  LoopSignal chores_signal_;

  // On the loop.
  std::shared_ptr<const ByteStream> stream_;
  IoWatcher read_watcher_;
  std::unique_ptr<IoWatcher> write_watcher_;  // Null until the socket has been full.
};

}  // namespace krpc::internal
