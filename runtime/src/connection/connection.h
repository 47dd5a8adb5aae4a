#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string_view>

#include "connection/frame_sender.h"
#include "framing/frame_reader.h"
#include "loop/watchers.h"

namespace krpc::internal {

// How much a loop reads from one connection before it turns to the next.
inline constexpr size_t kReadBytesPerTurn = size_t{64} << 10;

// Reads once: into the frame that `reader` is in the middle of, and what follows that into `scratch`.
// Gives the part of `scratch` that was filled, for FrameReader::Next.
template <typename Header>
Result<std::string_view> ReadInto(const Socket& socket, FrameReader<Header>& reader, std::span<char> scratch) {
  const std::span<char> body = reader.body_space();
  if (reader.expects_large_frame()) scratch = scratch.first(std::min<size_t>(scratch.size(), 4096));
  std::array<iovec, 2> pieces{{{body.data(), body.size()}, {scratch.data(), scratch.size()}}};
  const Result<size_t> read = socket.Read(std::span(pieces).subspan(body.empty() ? 1 : 0));
  if (!read.ok()) return read.status();
  const size_t into_body = std::min(*read, body.size());
  reader.Filled(into_body);
  return std::string_view(scratch.data(), *read - into_body);
}

// What the connections of clients and servers share: a socket on a loop, and the sending of frames.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  const std::shared_ptr<EventLoop>& loop() const { return loop_; }

 protected:
  explicit Connection(std::shared_ptr<EventLoop> loop);

  // Any thread may call these.

  FrameSender& sender() { return sender_; }
  const FrameSender& sender() const { return sender_; }

  // Writes on this thread, which is quickest for one frame.
  void Flush();

  // Leaves the writing to the loop, which is cheapest for many frames: one system call takes them all.
  void FlushSoon();

  // Runs `task` on the loop, and keeps this connection alive until then.
  template <typename Task>
  void Post(Task task) {
    loop_->Post([self = shared_from_this(), task = std::move(task)] { task(); });
  }

  // On the loop.

  // Lets frames be sent and the socket be watched, until Detach.
  void Attach(std::shared_ptr<const Socket> socket);
  void Detach();
  const std::shared_ptr<const Socket>& socket() const { return socket_; }

  void StartWatchingReads();
  void StopWatchingReads() { read_watcher_.Stop(); }

  virtual void OnReadable() = 0;

  // After a flush, on the thread that made it.
  virtual void OnFlushed() {}

 private:
  void OnWritable();

  const std::shared_ptr<EventLoop> loop_;
  FrameSender sender_;
  std::atomic<bool> flush_posted_ = false;

  // On the loop.
  std::shared_ptr<const Socket> socket_;
  IoWatcher read_watcher_;
  IoWatcher write_watcher_;
};

}  // namespace krpc::internal
