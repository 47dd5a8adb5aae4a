#pragma once

#include <krpc/address.h>
#include <krpc/client.h>
#include <krpc/proxy.h>

#include <atomic>
#include <compare>
#include <list>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <unordered_map>

#include "base/mutex.h"
#include "base/wait_queue.h"
#include "call/buffer.h"
#include "client/call_meters.h"
#include "client/lane.h"
#include "client/small_call_meter.h"
#include "io/blocking_pool.h"
#include "io/descriptor_pressure.h"
#include "io/handshake_permit.h"
#include "io/loop_group.h"
#include "security/current_policy.h"
#include "security/policy.h"

namespace krpc::internal {

class AddressGroup;
class Peer;

// The name that a server at `address` must prove to have, unless `given` is one.
std::string ServerName(const Address& address, const std::string& given);

// The state of a Client that its proxies and calls keep alive. Any thread may call it.
class ClientCore : public std::enable_shared_from_this<ClientCore> {
 public:
  struct PeerKey {
    auto operator<=>(const PeerKey&) const = default;

    std::string address;
    std::string plane;
    std::string server_name;
    bool single_lane;
    const Codec* codec;
  };

  static ClientCore& Of(const Client& client) { return *client.core_; }

  ClientCore(ClientOptions options, std::shared_ptr<LoopGroup> loops, Dialer dialer);

  const ClientOptions& options() const { return options_; }
  LoopGroup& loops() const { return *loops_; }
  size_t cores() const { return cores_; }
  // Null if the client has no wire for that.
  Dialer dialer(Address::Scheme scheme) const {
    return scheme == Address::Scheme::kNone ? dialer_ : grpc_dialer_.load();
  }
  void set_grpc_dialer(Dialer dialer) { grpc_dialer_ = dialer; }
  BlockingPool& resolver_pool() const { return *resolver_pool_; }
  BlockingPool& authentication_pool() const { return *authentication_pool_; }
  const std::shared_ptr<HandshakeLimit>& handshake_limit() const { return handshake_limit_; }
  // For connections, which exist only if it could be loaded.
  std::shared_ptr<const ClientPolicy> policy() const { return policy_.Get(); }
  const std::shared_ptr<BufferPool>& buffers() const { return buffers_; }
  const std::shared_ptr<BufferPool>& stream_windows() const { return stream_windows_; }
  WaitQueue& sleepers() { return sleepers_; }
  SmallCallMeter& small_calls() { return small_calls_; }
  RequestTracker& requests() { return requests_; }
  // Null unless metrics are collected.
  CallMeters* meters() const { return meters_.get(); }
  std::stop_token shutdown_token() const { return shutting_down_.get_token(); }
  uint64_t NewCallerId() { return next_caller_id_.fetch_add(1, std::memory_order_relaxed); }

  // A failure if the client is misconfigured or has shut down.
  Status usable() const;

  // The way to `address`, with all that `options` ask for.
  std::shared_ptr<Transport> TransportFor(const Address& address, const ProxyOptions& options);
  // Before there is a proxy: sends all calls there instead. The client keeps it until Shutdown.
  void ReplaceTransports(std::shared_ptr<Transport> transport);
  void ForgetPeer(const PeerKey& key);
  void ForgetGroup(const PeerKey& key);

  // Owns `calls` until Forget, and closes it on Shutdown. Fails as usable() does.
  Status Register(const std::shared_ptr<PendingCalls>& calls);
  void Forget(const PendingCalls& calls);
  // Closes some idle lanes if descriptors are running out. True if it did.
  bool OnNewSocket(const Result<Socket>& socket);

  ClientStats GetStats(size_t max_listed);
  Status ReloadCertificates(const TlsOptions* replacement) { return policy_.Reload(replacement); }
  // Calls fail with the first `reason` that is given.
  void Shutdown(const Status& reason);

 private:
  friend class ShutdownDelay;

  using Registered = std::list<std::shared_ptr<PendingCalls>>;

  std::shared_ptr<Peer> PeerFor(const Address& address, PeerKey key);
  // With one more user. Null if the client is misconfigured or has shut down.
  std::shared_ptr<AddressGroup> JoinGroup(const Address& address, const PeerKey& key);

  const ClientOptions options_;
  const std::shared_ptr<LoopGroup> loops_;
  const size_t cores_;
  const Dialer dialer_;
  std::atomic<Dialer> grpc_dialer_ = nullptr;
  CurrentPolicy<ClientPolicy> policy_;
  // Apart, so that a slow name server does not hold up authentication, nor a slow KDC names.
  const std::shared_ptr<BlockingPool> resolver_pool_ = std::make_shared<BlockingPool>("krpc-resolver", 256);
  const std::shared_ptr<BlockingPool> authentication_pool_ = std::make_shared<BlockingPool>("krpc-auth", 32);
  const std::shared_ptr<HandshakeLimit> handshake_limit_ = std::make_shared<HandshakeLimit>();
  const std::shared_ptr<BufferPool> buffers_ = BufferPool::ForAllCores(SIZE_MAX);
  const std::shared_ptr<BufferPool> stream_windows_ = std::make_shared<BufferPool>(size_t{512} << 20);
  const std::unique_ptr<CallMeters> meters_ = options_.collect_metrics ? std::make_unique<CallMeters>() : nullptr;
  std::stop_source shutting_down_;
  SmallCallMeter small_calls_;

  alignas(64) WaitQueue sleepers_;
  RequestTracker requests_;
  DescriptorPressure descriptors_;
  std::atomic<uint64_t> next_caller_id_;
  std::atomic<int> shutdown_delays_ = 0;

  mutable Mutex mutex_;
  Status unusable_ KRPC_GUARDED_BY(mutex_);
  std::shared_ptr<Transport> replacement_ KRPC_GUARDED_BY(mutex_);
  std::map<PeerKey, std::weak_ptr<Peer>> peers_ KRPC_GUARDED_BY(mutex_);
  std::map<PeerKey, std::weak_ptr<AddressGroup>> groups_ KRPC_GUARDED_BY(mutex_);
  Registered registered_ KRPC_GUARDED_BY(mutex_);  // Those that were looked at longest ago are first.
  std::unordered_map<const PendingCalls*, Registered::iterator> places_ KRPC_GUARDED_BY(mutex_);
};

// A thread off the loops holds this from taking a call out of its table until it has completed that call, so that
// Shutdown can wait for the callback.
class ShutdownDelay {
 public:
  explicit ShutdownDelay(ClientCore& client);
  ShutdownDelay(const ShutdownDelay&) = delete;
  ShutdownDelay& operator=(const ShutdownDelay&) = delete;
  ~ShutdownDelay();

 private:
  ClientCore& client_;
};

}  // namespace krpc::internal
