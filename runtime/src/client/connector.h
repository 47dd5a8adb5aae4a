#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "client/lane.h"
#include "io/blocking_pool.h"
#include "io/handshake_permit.h"

namespace krpc::internal {

// Makes one connection: resolves the name, and tries each of its addresses until one has negotiated.
// It lives on its loop, and destroying it gives up.
class Connector {
 public:
  // May destroy the connector.
  using Done = std::function<void(const Result<std::shared_ptr<Lane>>&)>;

  Connector(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, Done done);

  void Start(const Address& address);

 private:
  void OnResolved(const Result<std::vector<Address>>& addresses);
  void TryNextAddress();
  void NoteFailure(const Status& cause);
  void Finish(const Result<std::shared_ptr<Lane>>& outcome);

  const std::shared_ptr<Peer> peer_;
  ClientCore& client_;
  const std::shared_ptr<EventLoop> loop_;
  Done done_;

  BlockingPool::Interest resolving_;
  LoopTimer resolve_timer_;

  std::vector<Address> addresses_;
  size_t addresses_tried_ = 0;
  Status failure_;
  bool has_waited_for_descriptor_ = false;
  PacingTimer retry_timer_;
  HandshakePermit permit_;
  std::shared_ptr<void> handshake_;
};

}  // namespace krpc::internal
