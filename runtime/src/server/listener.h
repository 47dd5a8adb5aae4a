#pragma once

#include <functional>
#include <memory>

#include "loop/watchers.h"
#include "net/listening_socket.h"

namespace krpc::internal {

// Accepts connections on a loop.
class Listener : public std::enable_shared_from_this<Listener> {
 public:
  Listener(std::shared_ptr<EventLoop> loop, ListeningSocket socket, std::function<void(Socket)> on_accepted);

  // Any thread may call this.
  void Start();

  // Closes the socket, and returns when `on_accepted` will not be called again. Not for use on a loop.
  void Stop();

 private:
  void AcceptSome();

  const std::shared_ptr<EventLoop> loop_;
  const std::function<void(Socket)> on_accepted_;

  // On the loop.
  std::unique_ptr<ListeningSocket> socket_;
  IoWatcher watcher_;
  LoopTimer pause_timer_;
};

}  // namespace krpc::internal
