#pragma once

#include <krpc/address.h>
#include <krpc/client.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <utility>

#include "client/resolver_pool.h"
#include "framing/buffer.h"
#include "loop/loop_group.h"

namespace krpc::internal {

class ClientConnection;
class Peer;

// The state of a Client that its proxies and calls keep alive. Any thread may call it.
class ClientCore : public std::enable_shared_from_this<ClientCore> {
 public:
  // An address as text, and a plane.
  using PeerKey = std::pair<std::string, std::string>;

  struct EndDelay {
    void operator()(ClientCore* client) const;
  };
  using ShutdownDelay = std::unique_ptr<ClientCore, EndDelay>;

  ClientCore(ClientOptions options, std::shared_ptr<LoopGroup> loops);

  const ClientOptions& options() const { return options_; }
  LoopGroup& loops() const { return *loops_; }
  ResolverPool& resolvers() const { return *resolvers_; }
  const std::shared_ptr<BufferPool>& buffers() const { return buffers_; }

  std::shared_ptr<Peer> GetPeer(const Address& address, const std::string& plane);
  void ForgetPeer(const PeerKey& key);

  // Owns the connection until ForgetConnection. Fails if the client is misconfigured or has shut down.
  Result<std::shared_ptr<ClientConnection>> OpenConnection(const std::shared_ptr<Peer>& peer);
  void ForgetConnection(const std::shared_ptr<ClientConnection>& connection);

  // A thread other than the loop holds this from taking a call out of its table until it has finished that call, so
  // that Shutdown can wait for the callback.
  ShutdownDelay DelayShutdown();

  void Shutdown();

 private:
  const ClientOptions options_;
  const std::shared_ptr<LoopGroup> loops_;
  const std::shared_ptr<ResolverPool> resolvers_;
  const std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
  std::atomic<int> shutdown_delays_ = 0;

  std::mutex mutex_;  // Guards what follows.
  Status unusable_;
  std::map<PeerKey, std::weak_ptr<Peer>> peers_;
  std::unordered_set<std::shared_ptr<ClientConnection>> connections_;
};

}  // namespace krpc::internal
