#include "wire/krpc/connection.h"

#include <utility>

namespace krpc::internal {

Connection::Connection(EventLoop& loop, std::shared_ptr<BufferPool> budget)
    : sender_(std::move(budget)),
      chores_signal_(loop, [this] { OnSignal(); }),
      read_watcher_(loop, IoWatcher::kRead,
                    [this] {
                      const auto alive = Share();
                      OnReadable();
                    }),
      write_watcher_(loop, IoWatcher::kWrite, [this] {
        const auto alive = Share();
        OnWritable();
      }) {}

void Connection::Flush() {
  const FrameSender::Progress progress = sender_.Flush();
  if (progress != FrameSender::Progress::kDone)
    LeaveToLoop(progress == FrameSender::Progress::kMore ? kFlush : kWatchWrites);
  OnFlushed();
}

void Connection::OnSignal() {
  const uint32_t chores = chores_.exchange(0);
  if ((chores & kFlush) != 0) Flush();
  if ((chores & kWatchWrites) != 0 && stream_ != nullptr) {
    write_watcher_.Start(stream_->socket().fd());
    OnWritesBlocked(true);
  }
  if (chores >= kFirstFreeChore) DoChores(chores);
}

void Connection::OnWritable() {
  write_watcher_.Stop();
  sender_.Unblock();
  OnWritesBlocked(false);
  Flush();
}

void Connection::Attach(std::shared_ptr<ByteStream> stream) {
  stream_ = stream;
  sender_.Open(std::move(stream));
}

void Connection::Detach() {
  read_watcher_.Stop();
  write_watcher_.Stop();
  sender_.Close();
  stream_ = nullptr;
}

void Connection::StartWatchingReads() {
  if (stream_ != nullptr) read_watcher_.Start(stream_->socket().fd());
}

}  // namespace krpc::internal
