#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/blocking_pool.h"
#include "io/byte_stream.h"
#include "io/handshake_permit.h"
#include "io/watchers.h"
#include "wire/krpc/negotiation.h"

namespace krpc::internal {

// Runs a Negotiation over a socket, on a loop. Destroying it abandons the negotiation and closes the socket.
class Handshake {
 public:
  struct Established {
    std::shared_ptr<ByteStream> stream;
    std::string surplus;  // What was read beyond the negotiation.
  };
  // It may destroy the handshake.
  using Done = std::function<void(Result<Established>)>;

  // The socket may still be connecting. `pool` runs the steps that may block. `done` is called later.
  // A client has acquired `permit`. A server does so before it answers the offer, so a silent peer takes none.
  Handshake(std::shared_ptr<EventLoop> loop, BlockingPool& pool, Socket socket,
            std::shared_ptr<Negotiation> negotiation, HandshakePermit& permit, Duration timeout, Done done);

  // Ends it with the failure that `refuse` gives, and sends what that has added to the negotiation's output. A blocking
  // step that is under way ends first.
  void Interrupt(std::function<Status()> refuse);

 private:
  void SetTimer();
  void OnReadable();
  void Continue(const Status& so_far);
  Status WriteSome();
  void StopWaiting();
  void Finish(Result<Established> outcome);

  const std::shared_ptr<EventLoop> loop_;
  BlockingPool& pool_;
  Socket socket_;
  const std::shared_ptr<Negotiation> negotiation_;  // The pool's alone while a blocking step runs.
  HandshakePermit& permit_;
  bool has_asked_for_permit_;
  const Duration timeout_;
  Done done_;
  Status write_failure_;
  std::function<Status()> interruption_;
  BlockingPool::Interest blocking_step_;
  IoWatcher read_watcher_;
  IoWatcher write_watcher_;
  LoopTimer timer_;
};

}  // namespace krpc::internal
