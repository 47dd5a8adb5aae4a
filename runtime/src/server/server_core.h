#pragma once

#include <krpc/server.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framing/buffer.h"
#include "krpc/wire.pb.h"
#include "loop/blocking_pool.h"
#include "loop/loop_group.h"
#include "negotiation/current_policy.h"
#include "negotiation/policy.h"
#include "server/listener.h"
#include "server/result_tracker.h"
#include "server/service_host.h"

namespace krpc::internal {

class ServerConnection;

// The state of a Server that its connections and calls keep alive. Any thread may call it.
class ServerCore : public std::enable_shared_from_this<ServerCore> {
 public:
  // Where a call goes, or else the answer that refuses it.
  struct Route {
    HostedMethod* method = nullptr;
    std::string error_body{};
  };

  ServerCore(ServerOptions options, std::shared_ptr<LoopGroup> loops);

  const ServerOptions& options() const { return options_; }
  const std::shared_ptr<BufferPool>& buffers() const { return buffers_; }
  BlockingPool& authentication_pool() const { return *authentication_pool_; }
  // For connections, which exist only if it could be loaded.
  std::shared_ptr<const ServerPolicy> policy() const { return policy_.Get(); }
  ResultTracker& results() { return results_; }

  // Setting up; see Server.
  void AddService(std::shared_ptr<Service> service, const ServiceOptions& options);
  Status CheckCanStart() const;
  Status Bind(const Address& address);
  Status Start();
  std::vector<Address> addresses() const;
  ServerState state() const { return state_; }
  std::vector<std::string> service_names() const;
  Status ReloadCertificates(const TlsOptions* replacement);

  // Serving. A call that gets a method counts as open until CallSettled.
  // `stopping_code` is what its client is told during a drain.
  Route AdmitCall(const wire::RequestHeader& header, RpcErrorCode stopping_code);
  void CallSettled();
  bool HasReservedRoom(const wire::RequestHeader& header, size_t bytes) const;
  // Abandoned calls leave the memory budget, but all together take no more than as much again. Gives `wanted`, or 0 if
  // there is no room for that, in place of the bytes that one call had `before`.
  size_t ReplaceBytesOffBudget(size_t before, size_t wanted);
  void ForgetConnection(const std::shared_ptr<ServerConnection>& connection);

  // Metrics; see server_stats.cc. A refusal is the answer to a call that never became an InboundCall.
  void MeasureRefusal(const wire::RequestHeader& header, size_t request_bytes, std::string_view error_body);
  ServerStats GetStats(size_t max_listed) const;

  // Stopping; see server_shutdown.cc.
  bool Shutdown(TimePoint deadline, IoThreads& io);
  // For the Server's destructor. It takes the threads, as it may have to finish later.
  void Destroy(std::shared_ptr<IoThreads> io);

 private:
  using State = ServerState;

  Status CheckCanStartLocked() const;
  Route FindRoute(const wire::RequestHeader& header, RpcErrorCode stopping_code) const;
  void OnAccepted(Socket socket);

  bool CanWaitHere() const;
  bool Drain(IoThreads& io);
  // False if the deadline came first. `done` runs under the lock.
  bool WaitForDrain(IoThreads& io, const std::function<bool()>& done);
  // Returns when the loops have carried it out.
  void ForEachConnection(void (ServerConnection::*action)());
  void EndServices();

  const ServerOptions options_;
  const std::shared_ptr<LoopGroup> loops_;
  CurrentPolicy<ServerPolicy> policy_;
  const Status unusable_;
  const std::shared_ptr<BlockingPool> authentication_pool_ = std::make_shared<BlockingPool>("krpc-auth");
  const std::shared_ptr<BufferPool> buffers_;
  ResultTracker results_;
  ServedMeter other_calls_;  // Those with no method here.

  std::atomic<size_t> open_calls_ = 0;
  std::atomic<size_t> bytes_off_budget_ = 0;
  std::atomic<std::thread::id> ending_thread_;  // The one that is running Service::Shutdown.

  mutable std::mutex mutex_;  // Guards what follows. `state_` is also read without it, and so is `hosts_` once fixed.
  std::atomic<State> state_ = State::kSettingUp;
  std::unordered_map<std::string, std::unique_ptr<ServiceHost>> hosts_;  // Fixed when set-up ends.
  Status first_mistake_;
  bool started_ = false;
  std::vector<Address> addresses_;
  std::vector<std::shared_ptr<Listener>> listeners_;
  std::unordered_set<std::shared_ptr<ServerConnection>> connections_;
  std::condition_variable drain_progress_;
  TimePoint drain_deadline_ = kNoDeadline;  // The earliest that was asked for.
  std::thread background_drain_;

  std::mutex drain_mutex_;  // Held while draining, before mutex_. Guards what follows.
  std::optional<bool> drained_;
  bool services_ended_ = false;
};

}  // namespace krpc::internal
