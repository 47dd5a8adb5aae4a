#pragma once

#include <krpc/call_options.h>

#include <memory>
#include <mutex>
#include <string_view>

#include "client/client_core.h"
#include "client/outbound_call.h"

namespace krpc::internal {

// One address on one plane, and its current connection. Proxies, calls and the connection share it.
// Any thread may call it.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  Peer(std::shared_ptr<ClientCore> client, Address address, ClientCore::PeerKey key);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  ClientCore& client() const { return *client_; }
  const Address& address() const { return address_; }

  // The loop of all its connections and callbacks. Null if the I/O threads failed to start.
  const std::shared_ptr<EventLoop>& loop() const { return loop_; }

  // Puts `call` on its way, or fails it.
  void Send(const std::shared_ptr<OutboundCall>& call, std::string_view service,
            const google::protobuf::MessageLite& request, const CallOptions& options);

 private:
  Status TrySend(const std::shared_ptr<OutboundCall>& call, std::string_view service,
                 const google::protobuf::MessageLite& request, const CallOptions& options);
  Result<std::shared_ptr<ClientConnection>> OpenConnection();

  const std::shared_ptr<ClientCore> client_;
  const Address address_;
  const ClientCore::PeerKey key_;
  const std::shared_ptr<EventLoop> loop_;

  std::mutex mutex_;
  std::weak_ptr<ClientConnection> connection_;
};

}  // namespace krpc::internal
