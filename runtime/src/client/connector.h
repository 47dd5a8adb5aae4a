#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/request_history.h"
#include "client/peer.h"
#include "connection/handshake.h"
#include "negotiation/client_negotiation.h"

namespace krpc::internal {

// Opens one connection: resolves the name, and tries each of its addresses until one has negotiated.
// It lives on the peer's loop, and destroying it gives up.
class Connector {
 public:
  struct Established : Handshake::Established {
    ServerFeatures server_features;
    RequestHistory::Place place;  // As of a moment before.
    Duration lifetime;            // Of the credentials.
  };
  // May destroy the connector.
  using Done = std::function<void(Result<Established>)>;

  Connector(const Peer& peer, Done done)
      : peer_(peer), client_(peer.client()), done_(std::move(done)), resolve_timer_(*peer.loop()) {}

  void Start();

 private:
  void OnResolved(const Result<std::vector<Address>>& addresses);
  void TryNextAddress();
  void NoteFailure(const Status& cause);
  void Finish(Result<Established> outcome);

  const Peer& peer_;
  ClientCore& client_;
  Done done_;

  BlockingPool::Interest resolving_;
  LoopTimer resolve_timer_;

  std::vector<Address> addresses_;
  size_t addresses_tried_ = 0;
  Status failure_;
  std::optional<Handshake> handshake_;
};

}  // namespace krpc::internal
