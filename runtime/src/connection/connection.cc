#include "connection/connection.h"

#include <utility>

namespace krpc::internal {

Connection::Connection(std::shared_ptr<EventLoop> loop, std::shared_ptr<BufferPool> budget)
    : loop_(std::move(loop)),
      sender_(std::move(budget)),
      read_watcher_(*loop_, IoWatcher::kRead, [this] { shared_from_this()->OnReadable(); }),
      write_watcher_(*loop_, IoWatcher::kWrite, [this] { shared_from_this()->OnWritable(); }) {}

void Connection::Flush() {
  switch (sender_.Flush()) {
    case FrameSender::Progress::kDone:
      break;
    case FrameSender::Progress::kMore:
      FlushSoon();
      break;
    case FrameSender::Progress::kBlocked:
      Post([this] {
        if (stream_ == nullptr) return;
        write_watcher_.Start(stream_->socket().fd());
        OnWritesBlocked(true);
      });
      break;
  }
  OnFlushed();
}

void Connection::FlushSoon() {
  if (flush_posted_.exchange(true)) return;
  Post([this] {
    flush_posted_ = false;
    Flush();
  });
}

void Connection::OnWritable() {
  write_watcher_.Stop();
  OnWritesBlocked(false);
  sender_.Unblock();
  Flush();
}

void Connection::Attach(std::shared_ptr<Stream> stream) {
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
