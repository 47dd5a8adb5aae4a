#pragma once

#include <functional>
#include <string>

#include "loop/watchers.h"
#include "negotiation/negotiation.h"
#include "net/socket.h"

namespace krpc::internal {

// Runs a Negotiation over a socket, on a loop. Destroying it abandons the negotiation.
class Handshake {
 public:
  // Gets the bytes that were read beyond the end of negotiation. It may destroy the handshake.
  using Done = std::function<void(Result<std::string> surplus)>;

  // The socket, which may still be connecting, and the negotiation must outlast this object. `done` is called later.
  Handshake(EventLoop& loop, const Socket& socket, Negotiation& negotiation, Duration timeout, Done done);

 private:
  void OnReadable();
  void SendOutput();
  Status WriteSome();
  void Finish(Result<std::string> outcome);

  const Socket& socket_;
  Negotiation& negotiation_;
  Done done_;
  std::string surplus_;
  IoWatcher read_watcher_;
  IoWatcher write_watcher_;
  LoopTimer timer_;
};

}  // namespace krpc::internal
