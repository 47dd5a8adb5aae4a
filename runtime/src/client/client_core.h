#pragma once

#include <krpc/address.h>
#include <krpc/client.h>
#include <krpc/proxy.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <unordered_set>

#include "client/call_meters.h"
#include "framing/buffer.h"
#include "loop/blocking_pool.h"
#include "loop/loop_group.h"
#include "negotiation/current_policy.h"
#include "negotiation/policy.h"

namespace krpc::internal {

class ClientConnection;
class Peer;

// The state of a Client that its proxies and calls keep alive. Any thread may call it.
class ClientCore : public std::enable_shared_from_this<ClientCore> {
 public:
  // An address as text, a plane and a server name.
  using PeerKey = std::tuple<std::string, std::string, std::string>;

  struct EndDelay {
    void operator()(ClientCore* client) const;
  };
  using ShutdownDelay = std::unique_ptr<ClientCore, EndDelay>;

  ClientCore(ClientOptions options, std::shared_ptr<LoopGroup> loops);

  const ClientOptions& options() const { return options_; }
  LoopGroup& loops() const { return *loops_; }
  BlockingPool& resolver_pool() const { return *resolver_pool_; }
  BlockingPool& authentication_pool() const { return *authentication_pool_; }
  // For connections, which exist only if it could be loaded.
  std::shared_ptr<const ClientPolicy> policy() const { return policy_.Get(); }
  const std::shared_ptr<BufferPool>& buffers() const { return buffers_; }
  RequestTracker& requests() { return requests_; }
  // Null unless metrics are collected.
  CallMeters* meters() const { return meters_.get(); }
  std::stop_token shutdown_token() const { return shutting_down_.get_token(); }
  const Diversion& diversion() const { return diversion_; }
  void set_diversion(Diversion diversion) { diversion_ = std::move(diversion); }

  std::shared_ptr<Peer> GetPeer(const Address& address, const ProxyOptions& options);
  void ForgetPeer(const PeerKey& key);

  // Owns the connection until ForgetConnection. Fails if the client is misconfigured or has shut down.
  Result<std::shared_ptr<ClientConnection>> OpenConnection(const std::shared_ptr<Peer>& peer);
  void ForgetConnection(const std::shared_ptr<ClientConnection>& connection);

  // A thread other than the loop holds this from taking a call out of its table until it has finished that call, so
  // that Shutdown can wait for the callback.
  ShutdownDelay DelayShutdown();

  ClientStats GetStats(size_t max_listed);
  Status ReloadCertificates(const TlsOptions* replacement) { return policy_.Reload(replacement); }
  void Shutdown();

 private:
  const ClientOptions options_;
  const std::shared_ptr<LoopGroup> loops_;
  CurrentPolicy<ClientPolicy> policy_;
  // Apart, so that a slow name server does not hold up authentication, nor a slow KDC names.
  const std::shared_ptr<BlockingPool> resolver_pool_ = std::make_shared<BlockingPool>("krpc-resolver");
  const std::shared_ptr<BlockingPool> authentication_pool_ = std::make_shared<BlockingPool>("krpc-auth");
  const std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
  const std::unique_ptr<CallMeters> meters_ = options_.collect_metrics ? std::make_unique<CallMeters>() : nullptr;
  Diversion diversion_;
  RequestTracker requests_;
  std::stop_source shutting_down_;
  std::atomic<int> shutdown_delays_ = 0;

  std::mutex mutex_;  // Guards what follows.
  Status unusable_;
  std::map<PeerKey, std::weak_ptr<Peer>> peers_;
  std::unordered_set<std::shared_ptr<ClientConnection>> connections_;
};

}  // namespace krpc::internal
