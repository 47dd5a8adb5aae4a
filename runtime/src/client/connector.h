#pragma once

#include <functional>
#include <memory>

#include "client/lane.h"
#include "io/handshake_permit.h"

namespace krpc::internal {

// Makes one connection to a peer. It lives on its loop, and destroying it gives up.
class Connector {
 public:
  // May destroy the connector.
  using Done = std::function<void(const Result<std::shared_ptr<Lane>>&)>;

  Connector(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, Done done);

  void Start();

 private:
  void Connect();
  void Finish(const Result<std::shared_ptr<Lane>>& outcome);

  const std::shared_ptr<Peer> peer_;
  ClientCore& client_;
  const std::shared_ptr<EventLoop> loop_;
  Done done_;

  bool has_waited_for_descriptor_ = false;
  PacingTimer retry_timer_;
  HandshakePermit permit_;
  std::shared_ptr<void> handshake_;
};

}  // namespace krpc::internal
