#include "client/client_core.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "client/client_connection.h"
#include "client/peer.h"
#include "security/unix_user.h"

namespace krpc {
namespace internal {
namespace {

thread_local int shutdown_delays_of_this_thread = 0;

std::string ServerName(const Address& address, const ProxyOptions& options) {
  std::string name = options.server_name;
  if (name.empty()) name = address.is_unix() ? "localhost" : address.host().substr(0, address.host().find('%'));
  // A final dot tells the resolver not to search. Certificates and principals have none. An empty name is not checked.
  if (name.size() > 1 && name.ends_with('.')) name.pop_back();
  return name;
}

ClientOptions WithDefaults(ClientOptions options) {
  if (options.user.empty()) options.user = NameOfUnixUser(geteuid());
  if (options.resolver == nullptr) options.resolver = std::make_shared<Resolver>();
  options.io_threads = nullptr;  // A proxy that outlives the client must not keep the threads running.
  return options;
}

Result<std::shared_ptr<const ClientPolicy>> CheckAndLoad(const ClientOptions& options) {
  KRPC_RETURN_IF_ERROR(CheckFrameLimit(options.max_frame_bytes));
  if (options.connect_timeout <= Duration::zero()) return Status::InvalidArgument("connect_timeout must be positive");
  if (options.max_calls_per_connection == 0 || options.max_unsent_bytes_per_connection == 0) {
    return Status::InvalidArgument("max_calls_per_connection and max_unsent_bytes_per_connection must be positive");
  }
  return ClientPolicy::Load(options.user, options.security);
}

}  // namespace

ClientCore::ClientCore(ClientOptions options, std::shared_ptr<LoopGroup> loops)
    : options_(WithDefaults(std::move(options))),
      loops_(std::move(loops)),
      policy_(CheckAndLoad(options_)),
      unusable_(loops_->status().ok() ? policy_.status().Prepend("bad ClientOptions") : loops_->status()) {}

std::shared_ptr<Peer> ClientCore::GetPeer(const Address& address, const ProxyOptions& options) {
  PeerKey key(address.status().ok() ? address.ToString() : address.status().message(), options.plane,
              ServerName(address, options));
  const std::lock_guard lock(mutex_);
  std::weak_ptr<Peer>& known = peers_[key];
  std::shared_ptr<Peer> peer = known.lock();
  if (peer == nullptr) known = peer = std::make_shared<Peer>(shared_from_this(), address, std::move(key));
  return peer;
}

void ClientCore::ForgetPeer(const PeerKey& key) {
  const std::lock_guard lock(mutex_);
  if (const auto known = peers_.find(key); known != peers_.end() && known->second.expired()) peers_.erase(known);
}

Result<std::shared_ptr<ClientConnection>> ClientCore::OpenConnection(const std::shared_ptr<Peer>& peer) {
  const std::lock_guard lock(mutex_);
  KRPC_RETURN_IF_ERROR(unusable_);
  auto connection = std::make_shared<ClientConnection>(peer);
  connections_.insert(connection);
  connection->Connect();
  return connection;
}

void ClientCore::ForgetConnection(const std::shared_ptr<ClientConnection>& connection) {
  const std::lock_guard lock(mutex_);
  connections_.erase(connection);
}

ClientStats ClientCore::GetStats(size_t max_listed) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<ClientConnection>> connections(connections_.begin(), connections_.end());
  lock.unlock();

  ClientStats stats{.connection_count = connections.size()};
  for (const std::shared_ptr<ClientConnection>& connection : connections) {
    stats.calls_in_flight += stats.connections.emplace_back(connection->Describe()).calls_in_flight;
  }
  std::ranges::sort(stats.connections, {}, [](const ClientStats::Connection& it) {
    return std::tuple(it.address.host(), it.address.port(), it.address.path(), it.plane);
  });
  if (stats.connections.size() > max_listed) stats.connections.resize(max_listed);
  if (meters_ != nullptr) stats.methods = meters_->Read();
  return stats;
}

ClientCore::ShutdownDelay ClientCore::DelayShutdown() {
  ++shutdown_delays_;
  ++shutdown_delays_of_this_thread;
  return ShutdownDelay(this);
}

void ClientCore::EndDelay::operator()(ClientCore* client) const {
  --shutdown_delays_of_this_thread;
  --client->shutdown_delays_;
  client->shutdown_delays_.notify_all();
}

void ClientCore::Shutdown() {
  const Status reason = Status::Aborted("the client has shut down");
  std::unique_lock lock(mutex_);
  unusable_ = reason;
  const auto connections = connections_;
  lock.unlock();

  for (const std::shared_ptr<ClientConnection>& connection : connections) connection->Close(reason);
  shutting_down_.request_stop();
  if (!EventLoop::OnAnyLoop()) {
    // An observer or a sidecar's release callback may shut the client down, and must not wait for itself.
    for (int delays = 0; (delays = shutdown_delays_) > shutdown_delays_of_this_thread;) shutdown_delays_.wait(delays);
    // Twice, because a loop that is in the middle of timing calls out posts their callbacks behind the first wait.
    loops_->WaitForPostedTasks();
    loops_->WaitForPostedTasks();
  }
  resolver_pool_->Stop();
  authentication_pool_->Stop();
}

}  // namespace internal

Client::Client(ClientOptions options)
    : io_threads_(options.io_threads != nullptr ? options.io_threads : std::make_shared<IoThreads>()),
      core_(std::make_shared<internal::ClientCore>(std::move(options), internal::LoopGroup::Of(*io_threads_))) {}

Client::Client() : Client(ClientOptions()) {}

Client::~Client() { Shutdown(); }

ClientStats Client::GetStats(size_t max_listed) const { return core_->GetStats(max_listed); }

Status Client::ReloadCertificates() { return core_->ReloadCertificates(nullptr); }

Status Client::ReplaceCertificates(const TlsOptions& tls) { return core_->ReloadCertificates(&tls); }

void Client::Shutdown() { core_->Shutdown(); }

}  // namespace krpc
