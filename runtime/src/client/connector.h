#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/client_core.h"
#include "connection/handshake.h"
#include "negotiation/client_negotiation.h"

namespace krpc::internal {

// Opens one connection: resolves the name, and tries each of its addresses until one has negotiated.
// It lives on its loop, and destroying it gives up.
class Connector : public std::enable_shared_from_this<Connector> {
 public:
  struct Established {
    Socket socket;
    std::string surplus;  // Bytes read beyond the negotiation.
    bool server_checks_features = false;
  };
  // May destroy the connector.
  using Done = std::function<void(Result<Established>)>;

  Connector(ClientCore& client, std::shared_ptr<EventLoop> loop, Done done)
      : client_(client), loop_(std::move(loop)), done_(std::move(done)), resolve_timer_(*loop_) {}

  void Start(const Address& address);

 private:
  void Resolve(const Address& name);
  void OnResolved(const Result<std::vector<Address>>& addresses);
  void TryNextAddress();
  void OnHandshake(Result<std::string> surplus);
  void NoteFailure(const Status& cause);
  void Finish(Result<Established> outcome);

  ClientCore& client_;
  const std::shared_ptr<EventLoop> loop_;
  Done done_;

  std::shared_ptr<const ResolverPool::Query> query_;
  LoopTimer resolve_timer_;
  bool resolved_ = false;

  std::vector<Address> addresses_;
  size_t addresses_tried_ = 0;
  Status failure_;

  Socket socket_;
  std::optional<ClientNegotiation> negotiation_;
  std::optional<Handshake> handshake_;
};

}  // namespace krpc::internal
