#include "connection/connection.h"

#include <utility>

namespace krpc::internal {

Connection::Connection(std::shared_ptr<EventLoop> loop)
    : loop_(std::move(loop)),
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
        if (socket_ != nullptr) write_watcher_.Start(socket_->fd());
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
  sender_.Unblock();
  Flush();
}

void Connection::Attach(std::shared_ptr<const Socket> socket) {
  socket_ = std::move(socket);
  sender_.Open(socket_);
}

void Connection::Detach() {
  read_watcher_.Stop();
  write_watcher_.Stop();
  sender_.Close();
  socket_ = nullptr;
}

void Connection::StartWatchingReads() {
  if (socket_ != nullptr) read_watcher_.Start(socket_->fd());
}

}  // namespace krpc::internal
