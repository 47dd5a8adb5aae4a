#include "client/client_core.h"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <tuple>
#include <vector>

#include "base/machine.h"
#include "base/scope_guard.h"
#include "client/balancing_transport.h"
#include "client/hedging_transport.h"
#include "client/peer.h"
#include "client/retrying_transport.h"
#include "io/socket_address.h"
#include "security/unix_user.h"

namespace krpc {
namespace internal {
namespace {

// Two for each new connection, so that the count falls, and found among so many that a search is cheap.
constexpr size_t kIdleLanesToClose = 2;
constexpr size_t kLanesToLookAt = 1024;

thread_local int shutdown_delays_of_this_thread = 0;

ClientOptions WithDefaults(ClientOptions options) {
  if (options.user.empty()) options.user = NameOfUnixUser(geteuid());
  if (options.resolver == nullptr) options.resolver = std::make_shared<Resolver>();
  options.io_threads = nullptr;  // A proxy that outlives the client must not keep the threads running.
  return options;
}

Result<std::shared_ptr<const ClientPolicy>> CheckAndLoad(const ClientOptions& options) {
  KRPC_RETURN_IF_ERROR(CheckFrameLimit(options.max_frame_bytes));
  if (std::min(options.connect_timeout, options.idle_timeout) <= Duration::zero()) {
    return Status::InvalidArgument("connect_timeout and idle_timeout must be positive");
  }
  if (std::min(options.ping_timeout, options.resolve_period) < std::chrono::milliseconds(1)) {
    return Status::InvalidArgument("ping_timeout and resolve_period must be at least 1 ms");
  }
  if (options.max_calls_per_connection == 0 || options.max_unsent_bytes_per_connection == 0) {
    return Status::InvalidArgument("max_calls_per_connection and max_unsent_bytes_per_connection must be positive");
  }
  return ClientPolicy::Load(options.user, options.security);
}

// Several lists can have one address, and the worst that any of them knows of it is shown.
void SortAndMerge(std::vector<ClientStats::Destination>& destinations) {
  std::map<std::pair<std::string, std::string>, ClientStats::Destination> merged;
  for (ClientStats::Destination& it : destinations) {
    const auto [place, is_new] = merged.try_emplace({it.address.ToString(), it.plane}, it);
    if (is_new) continue;
    ClientStats::Destination& all = place->second;
    if (all.last_error.empty() || (it.state > all.state && !it.last_error.empty())) all.last_error = it.last_error;
    all.state = std::max(all.state, it.state);
    all.calls_in_flight += it.calls_in_flight;
    all.failures += it.failures;
  }
  destinations.clear();
  for (auto& [key, it] : merged) destinations.push_back(std::move(it));
}

}  // namespace

std::string ServerName(const Address& address, const std::string& given) {
  std::string name = given;
  if (name.empty()) name = address.is_unix() ? "localhost" : address.host().substr(0, address.host().find('%'));
  // A final dot tells the resolver not to search. Certificates and principals have none. An empty name is not checked.
  if (name.size() > 1 && name.ends_with('.')) name.pop_back();
  return name;
}

ClientCore::ClientCore(ClientOptions options, std::shared_ptr<LoopGroup> loops, Dialer dialer)
    : options_(WithDefaults(std::move(options))),
      loops_(std::move(loops)),
      cores_(CoreCount()),
      dialer_(dialer),
      policy_(CheckAndLoad(options_)),
      unusable_(loops_->status().ok() ? policy_.status().Prepend("bad ClientOptions") : loops_->status()) {
  std::random_device random;
  next_caller_id_ = uint64_t{random()} << 32 | random();
  std::ignore = OutOfMemory();  // Made while there is memory.
}

Status ClientCore::usable() const {
  const MutexLock lock(mutex_);
  return unusable_;
}

std::shared_ptr<Transport> ClientCore::TransportFor(const Address& address, const ProxyOptions& options) {
  {
    const MutexLock lock(mutex_);
    if (replacement_ != nullptr) return replacement_;
  }
  const PeerKey key{address.status().ok() ? address.ToString() : address.status().message(), options.plane,
                    address.is_list() ? options.server_name : ServerName(address, options.server_name),
                    options.single_lane, options.compression};
  std::shared_ptr<Transport> transport;
  RetryBudget* budget = nullptr;
  if (const auto group = address.is_list() || HasHostName(address) ? JoinGroup(address, key) : nullptr) {
    const OnException leave([&] {
      if (transport == nullptr) group->Leave();
    });
    budget = &group->retry_budget();
    transport = std::make_shared<BalancingTransport>(group, options);
  } else {
    const std::shared_ptr<Peer> peer = PeerFor(address, key);
    budget = &peer->retry_budget();
    transport = peer;
  }
  if (options.hedge)
    transport = std::make_shared<HedgingTransport>(*this, *options.hedge, options.retry, *budget, transport);
  if (options.retry) transport = std::make_shared<RetryingTransport>(*this, *options.retry, *budget, transport);
  return transport;
}

std::shared_ptr<Peer> ClientCore::PeerFor(const Address& address, PeerKey key) {
  std::shared_ptr<Peer> peer;  // Its destructor takes the lock.
  const MutexLock lock(mutex_);
  std::weak_ptr<Peer>& known = peers_[key];
  peer = known.lock();
  if (peer == nullptr) known = peer = std::make_shared<Peer>(shared_from_this(), address, std::move(key), address);
  return peer;
}

std::shared_ptr<AddressGroup> ClientCore::JoinGroup(const Address& address, const PeerKey& key) {
  // A group's methods and its destructor take locks that come before ours.
  std::shared_ptr<AddressGroup> made;
  while (true) {
    std::shared_ptr<AddressGroup> known;
    MutexLock lock(mutex_);
    if (const auto found = groups_.find(key); found != groups_.end()) known = found->second.lock();
    if (made != nullptr && (known == nullptr || known->closed())) {
      groups_[key] = made;
      return made;
    }
    lock.Unlock();
    if (known != nullptr && known->Join()) {
      if (made != nullptr) made->Leave();
      return known;
    }
    if (made == nullptr) made = AddressGroup::Create(*this, address, key);
    if (made == nullptr) return nullptr;
  }
}

void ClientCore::ReplaceTransports(std::shared_ptr<Transport> transport) {
  const MutexLock lock(mutex_);
  replacement_ = std::move(transport);
}

void ClientCore::ForgetPeer(const PeerKey& key) {
  const MutexLock lock(mutex_);
  if (const auto known = peers_.find(key); known != peers_.end() && known->second.expired()) peers_.erase(known);
}

void ClientCore::ForgetGroup(const PeerKey& key) {
  const MutexLock lock(mutex_);
  if (const auto known = groups_.find(key); known != groups_.end() && known->second.expired()) groups_.erase(known);
}

Status ClientCore::Register(const std::shared_ptr<PendingCalls>& calls) {
  Registered added{calls};
  const MutexLock lock(mutex_);
  KRPC_RETURN_IF_ERROR(unusable_);
  places_.emplace(calls.get(), added.begin());
  registered_.splice(registered_.end(), added);
  return {};
}

void ClientCore::Forget(const PendingCalls& calls) {
  Registered forgotten;
  const MutexLock lock(mutex_);
  if (const auto place = places_.extract(&calls)) forgotten.splice(forgotten.end(), registered_, place.mapped());
}

bool ClientCore::OnNewSocket(const Result<Socket>& socket) {
  MutexLock lock(mutex_);
  if (!descriptors_.CallsForClosing(socket, registered_.size())) return false;
  size_t closed = 0;
  for (size_t left = std::min(registered_.size(), kLanesToLookAt);
       left > 0 && closed < kIdleLanesToClose && !registered_.empty(); --left) {
    registered_.splice(registered_.end(), registered_, registered_.begin());
    std::shared_ptr<PendingCalls> oldest = registered_.back();
    lock.Unlock();
    if (!oldest->closed() && oldest->CloseIfIdle()) ++closed;
    oldest = nullptr;
    lock.Lock();
  }
  return closed > 0;
}

ClientStats ClientCore::GetStats(size_t max_listed) {
  MutexLock lock(mutex_);
  const Registered all = registered_;
  const auto groups = groups_;
  lock.Unlock();

  ClientStats stats;
  for (const auto& [key, weak] : groups) {
    if (const std::shared_ptr<AddressGroup> group = weak.lock()) group->AddTo(stats);
  }
  SortAndMerge(stats.destinations);
  for (const std::shared_ptr<PendingCalls>& each : all) {
    if (std::optional<ClientStats::Connection> described = each->closed() ? std::nullopt : each->Describe()) {
      stats.calls_in_flight += stats.connections.emplace_back(std::move(*described)).calls_in_flight;
    }
  }
  stats.connection_count = stats.connections.size();
  std::ranges::sort(stats.connections, {}, [](const ClientStats::Connection& it) {
    return std::tuple(it.address.host(), it.address.port(), it.address.path(), it.plane);
  });
  if (stats.connections.size() > max_listed) stats.connections.resize(max_listed);
  if (meters_ != nullptr) stats.methods = meters_->Read();
  return stats;
}

ShutdownDelay::ShutdownDelay(ClientCore& client) : client_(client) {
  ++client_.shutdown_delays_;
  ++shutdown_delays_of_this_thread;
}

ShutdownDelay::~ShutdownDelay() {
  --shutdown_delays_of_this_thread;
  if (--client_.shutdown_delays_ == 0) client_.shutdown_delays_.notify_all();
}

void ClientCore::Shutdown(const Status& reason) {
  MutexLock lock(mutex_);
  if (!unusable_.IsAborted()) unusable_ = reason;
  const Registered all = registered_;
  const std::shared_ptr<Transport> replacement = std::move(replacement_);
  lock.Unlock();

  for (const std::shared_ptr<PendingCalls>& each : all) each->Close(reason);
  shutting_down_.request_stop();
  if (!EventLoop::OnAnyLoop()) {
    // A thread that is itself completing a call, and so is in an observer or a sidecar's release callback, waits for no
    // other. That one may be waiting for it.
    for (int delays = 0; shutdown_delays_of_this_thread == 0 && (delays = shutdown_delays_) > 0;) {
      shutdown_delays_.wait(delays);
    }
    // Twice, because a loop that is in the middle of timing calls out posts their callbacks behind the first wait.
    loops_->WaitForPostedTasks();
    loops_->WaitForPostedTasks();
  }
  resolver_pool_->Stop();
  authentication_pool_->Stop();
}

}  // namespace internal

Client::~Client() { Shutdown(); }

ClientStats Client::GetStats(size_t max_listed) const { return core_->GetStats(max_listed); }

Status Client::ReloadCertificates() { return core_->ReloadCertificates(nullptr); }

Status Client::ReplaceCertificates(const TlsOptions& tls) { return core_->ReloadCertificates(&tls); }

void Client::Shutdown() { core_->Shutdown(Status::Aborted("the client has shut down")); }

}  // namespace krpc
