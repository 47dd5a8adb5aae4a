#pragma once

#include <functional>
#include <memory>

#include "io/listening_socket.h"
#include "io/watchers.h"

namespace krpc::internal {

// Accepts connections on a loop. `on_accepted` also hears of each failure, after which the listener pauses.
class Listener : public std::enable_shared_from_this<Listener> {
 public:
  Listener(std::shared_ptr<EventLoop> loop, ListeningSocket socket, std::function<void(Result<Socket>)> on_accepted);

  // Any thread may call this.
  void Start();

  // Closes the socket, and returns when `on_accepted` will not be called again. Not for use on a loop.
  void Stop();

 private:
  void AcceptSome();

  const std::shared_ptr<EventLoop> loop_;
  const std::function<void(Result<Socket>)> on_accepted_;

  // On the loop.
  std::unique_ptr<ListeningSocket> socket_;
  IoWatcher watcher_;
  PacingTimer pause_timer_;
};

}  // namespace krpc::internal
