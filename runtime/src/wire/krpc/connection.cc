#include "wire/krpc/connection.h"

#include <algorithm>
#include <new>
#include <utility>

#include "wire/krpc/frame_writer.h"

namespace krpc::internal {
namespace {

// Streams add no frame behind so much, so that a call or a cancel waits for no more. Large writes are half again as
// fast, so the amount grows while the socket takes all that it is given, and then nothing waits for long.
constexpr size_t kFewestBytesAhead = size_t{128} << 10;
constexpr size_t kMostBytesAhead = size_t{1} << 20;

}  // namespace

Connection::Connection(EventLoop& loop, std::shared_ptr<BufferPool> budget, bool is_client)
    : is_client_(is_client),
      bytes_ahead_(kFewestBytesAhead),
      sender_(std::move(budget)),
      chores_signal_(loop, [this] { OnSignal(); }),
      read_watcher_(loop, IoWatcher::kRead, [this] {
        const auto alive = Share();
        OnReadable();
      }) {}

void Connection::Flush() {
  const bool has_streams = has_line();
  if (has_streams) TakeFromStreams();
  const FrameSender::Progress progress = sender_.Flush();
  if (has_streams) AdjustBytesAhead(progress);
  if (progress != FrameSender::Progress::kDone)
    LeaveToLoop(progress == FrameSender::Progress::kMore ? kFlush : kWatchWrites);
  // Otherwise whoever writes what is queued comes here after it.
  if (wants_more_from_streams()) FlushSoon();
  OnFlushed();
}

bool Connection::wants_more_from_streams() const { return has_line() && sender_.unsent_bytes() < bytes_ahead_; }

void Connection::AdjustBytesAhead(FrameSender::Progress progress) {
  if (progress == FrameSender::Progress::kBlocked) {
    bytes_ahead_ = std::max(bytes_ahead_ / 2, kFewestBytesAhead);
  } else if (has_line() && sender_.unsent_bytes() == 0) {
    bytes_ahead_ = std::min(bytes_ahead_ + kFewestBytesAhead, kMostBytesAhead);
  }
}

void Connection::TakeFromStreams() try {
  // With a bound, as another thread may be writing as fast as this one takes.
  for (int frames = 0; frames < 256 && wants_more_from_streams() && ServeLine(); ++frames) {
  }
} catch (const std::bad_alloc&) {
  sender_.Break();
}

void Connection::EnqueueForStream(int32_t call_id, StreamSignals signals, MessageRef messages,
                                  std::span<const Sidecar> sidecars) try {
  sender_.Enqueue(
      *EncodeFrame(StreamFields{.is_from_client = is_client_, .call_id = call_id, .signals = signals, .codec = codec_},
                   messages, sidecars));
} catch (const std::bad_alloc&) {
  sender_.ShutDownSocket();
}

void Connection::OnSignal() {
  const uint32_t chores = chores_.exchange(0);
  if ((chores & kFlush) != 0) Flush();
  if ((chores & kWatchWrites) != 0 && stream_ != nullptr) WatchWrites();
  if (chores >= kFirstFreeChore) DoChores(chores);
}

void Connection::WatchWrites() try {
  if (write_watcher_ == nullptr) {
    write_watcher_ = std::make_unique<IoWatcher>(*EventLoop::Current(), IoWatcher::kWrite, [this] {
      const auto alive = Share();
      OnWritable();
    });
  }
  write_watcher_->Start(stream_->socket().fd());
  OnWritesBlocked(true);
} catch (const std::bad_alloc&) {
  sender_.Break();
  OnFlushed();
}

void Connection::OnWritable() {
  write_watcher_->Stop();
  sender_.Unblock();
  OnWritesBlocked(false);
  Flush();
}

void Connection::Attach(std::shared_ptr<ByteStream> stream, const Codec* codec) {
  codec_ = codec;
  stream_ = stream;
  sender_.Open(std::move(stream));
}

void Connection::Detach() {
  read_watcher_.Stop();
  if (write_watcher_ != nullptr) write_watcher_->Stop();
  sender_.Close();
  stream_ = nullptr;
  // Streams that are in line keep this object alive.
  while (ServeLine()) {
  }
}

void Connection::StartWatchingReads() {
  if (stream_ != nullptr) read_watcher_.Start(stream_->socket().fd());
}

}  // namespace krpc::internal
