#pragma once

#include <krpc/export.h>
#include <krpc/server.h>

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "base/wait_queue.h"
#include "call/buffer.h"
#include "io/blocking_pool.h"
#include "io/descriptor_pressure.h"
#include "io/handshake_permit.h"
#include "io/loop_group.h"
#include "security/current_policy.h"
#include "security/policy.h"
#include "server/drain.h"
#include "server/listener.h"
#include "server/result_tracker.h"
#include "server/router.h"
#include "server/session.h"
#include "server/session_list.h"

namespace krpc::internal {

// The parts of a Server, which its sessions and calls keep alive, and its life from set-up to shutdown.
// Any thread may call it.
class KRPC_EXPORT ServerCore : public std::enable_shared_from_this<ServerCore> {
 public:
  static ServerCore& Of(const Server& server) { return *server.core_; }

  ServerCore(ServerOptions options, std::shared_ptr<LoopGroup> loops, Acceptor acceptor);

  const ServerOptions& options() const { return options_; }
  const LoopGroup& loops() const { return *loops_; }
  // Apart, so that a caller who does not read its answers keeps no other's requests out.
  const std::shared_ptr<BufferPool>& request_budget() const { return request_budget_; }
  const std::shared_ptr<BufferPool>& answer_budget() const { return answer_budget_; }
  // What the windows of streams may grow by.
  const std::shared_ptr<BufferPool>& window_budget() const { return window_budget_; }
  // For the messages of streams that wait for their readers. They count among the answers too.
  const std::shared_ptr<BufferPool>& held_budget() const { return held_budget_; }
  WaitQueue& sleepers() { return sleepers_; }
  BlockingPool& authentication_pool() const { return *authentication_pool_; }
  const std::shared_ptr<HandshakeLimit>& handshake_limit() const { return handshake_limit_; }
  // For connections, which exist only if it could be loaded.
  std::shared_ptr<const ServerPolicy> policy() const { return policy_.Get(); }
  ResultTracker& results() { return results_; }
  SessionList& sessions() { return sessions_; }
  Drain& drain() const { return *drain_; }
  // Of the calls that have no method here.
  const ServedMeter& other_calls() const { return other_calls_; }

  // Setting up; see Server.
  void AddService(std::shared_ptr<Service> service, const ServiceOptions& options);
  // Gives new connections to `front`, which may pass them on to own_acceptor().
  void PutInFront(Acceptor front) { acceptor_ = front; }
  Acceptor own_acceptor() const { return own_acceptor_; }
  Status CheckCanStart() const;
  Status Bind(const Address& address);
  Status BindToSocket(int descriptor);
  Status Start();
  std::vector<Address> addresses() const;
  ServerState state() const { return state_; }
  std::vector<std::string> service_names() const;
  std::vector<const HostedMethod*> methods() const;
  Status ReloadCertificates(const TlsOptions* replacement);

  // Serving. `stopping_code` is what the caller is told during a drain, and `likely` is as for Router::Resolve.
  bool is_stopping() const { return state_ == State::kStopping; }
  Router::Route Route(const RequestHead& head, RpcErrorCode stopping_code, HostedMethod* likely) const;
  // Null if there is none, or the server has not started.
  HostedMethod* FindMethod(const RequestHead& head) const;
  bool HasReservedRoom(const RequestHead& head, size_t bytes) const;
  // Whether requests have passed their budget by less than `method` may, not counting `bytes` of them.
  bool MayOverdraw(const HostedMethod& method, size_t bytes) const;
  // Abandoned calls leave the memory budget, but all together take no more than as much again. Gives `wanted`, or 0 if
  // there is no room for that, in place of the bytes that one call had `before`.
  size_t ReplaceBytesOffBudget(size_t before, size_t wanted);
  // For a call that never became an InboundCall.
  void MeasureRefusal(const RequestHead& head, size_t request_bytes, size_t response_bytes, const Error& error);
  // Starts a session, and owns it until Forget.
  void Adopt(const std::shared_ptr<Session>& session);
  void Forget(const Session& session);

  // Stopping.
  bool Shutdown(TimePoint deadline, IoThreads& io);
  // For the Server's destructor. It takes the threads, as it may have to finish later.
  void Destroy(std::shared_ptr<IoThreads> io);

 private:
  using State = ServerState;

  Status CheckCanStartLocked() const KRPC_REQUIRES(mutex_);
  Status AddListeners(std::span<ListeningSocket> sockets);
  void OnAccepted(Result<Socket> socket);

  bool CanWaitHere() const;
  bool Stop(IoThreads& io);
  // Returns when the loops have carried it out.
  void ForEachSession(void (Responder::*action)());
  void EndServicesLocked() KRPC_REQUIRES(stop_mutex_);

  const ServerOptions options_;
  const std::shared_ptr<LoopGroup> loops_;
  const Acceptor own_acceptor_;
  std::atomic<Acceptor> acceptor_{own_acceptor_};
  CurrentPolicy<ServerPolicy> policy_;
  const Status unusable_;
  const std::shared_ptr<BlockingPool> authentication_pool_ = std::make_shared<BlockingPool>("krpc-auth", 32);
  const std::shared_ptr<HandshakeLimit> handshake_limit_ = std::make_shared<HandshakeLimit>();
  const std::shared_ptr<BufferPool> request_budget_ = BufferPool::ForAllCores(options_.max_memory_bytes);
  const std::shared_ptr<BufferPool> answer_budget_ = BufferPool::ForAllCores(options_.max_memory_bytes);
  const std::shared_ptr<BufferPool> window_budget_ = std::make_shared<BufferPool>(options_.max_memory_bytes / 2);
  const std::shared_ptr<BufferPool> held_budget_ = std::make_shared<BufferPool>(options_.max_memory_bytes);
  const std::shared_ptr<Drain> drain_ = std::make_shared<Drain>();
  // They change under `mutex_`, and the router only during set-up.
  std::atomic<State> state_ = State::kSettingUp;
  Router router_{options_.max_memory_bytes / 8};

  ServedMeter other_calls_;
  WaitQueue sleepers_;
  ResultTracker results_;
  SessionList sessions_{options_.max_connections};
  DescriptorPressure descriptors_;
  std::atomic<size_t> bytes_off_budget_ = 0;
  std::atomic<std::thread::id> ending_thread_;  // The one that is running Service::Shutdown.
  std::atomic<bool> started_ = false;

  mutable Mutex mutex_;
  Status first_mistake_ KRPC_GUARDED_BY(mutex_);
  std::vector<Address> addresses_ KRPC_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Listener>> listeners_ KRPC_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Listener>> listeners_awaiting_start_ KRPC_GUARDED_BY(mutex_);
  std::thread background_stop_ KRPC_GUARDED_BY(mutex_);

  Mutex stop_mutex_;  // Held while stopping.
  std::optional<bool> drained_ KRPC_GUARDED_BY(stop_mutex_);
  bool services_ended_ KRPC_GUARDED_BY(stop_mutex_) = false;
};

}  // namespace krpc::internal
