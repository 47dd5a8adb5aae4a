#include "relay.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/thread.h"
#include "io/simulated_network.h"

namespace krpc::testing::internal {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr uint32_t kEdges = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET;
constexpr uint64_t kDoorbellId = 0;

// Abstract names are shared by the whole machine.
std::string NewNamePrefix() {
  std::random_device random;
  return std::string(krpc::internal::kSimulatedNetworkPrefix) + std::to_string(uint64_t{random()} << 32 | random()) +
         "-";
}

void Ring(const std::shared_ptr<Doorbell>& doorbell) {
  if (doorbell != nullptr) doorbell->Ring();
}

}  // namespace

Relay::Relay(IoThreads& timers, size_t max_held_bytes)
    : timers_(timers), max_held_bytes_(max_held_bytes), name_prefix_(NewNamePrefix()), scratch_(kReadBytes) {
  const std::lock_guard lock(mutex_);
  status_ = Start();
  stopped_ = !status_.ok();
}

Status Relay::Start() {
  KRPC_RETURN_IF_ERROR(timers_.status());
  epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_.valid()) return LastError("start");
  Result<Doorbell> doorbell = Doorbell::Create();
  KRPC_RETURN_IF_ERROR(doorbell.status().Prepend("the test network"));
  doorbell_ = std::make_shared<Doorbell>(*std::move(doorbell));
  KRPC_RETURN_IF_ERROR(AddToEpoll(*doorbell_, kDoorbellId, Side::kCaller, EPOLLIN));
  Result<std::thread> thread = krpc::internal::StartThread("krpc-network", [this] { Run(); });
  KRPC_RETURN_IF_ERROR(thread.status().Prepend("the test network"));
  thread_ = *std::move(thread);
  return {};
}

void Relay::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  Ring(doorbell_);
  lock.unlock();
  if (thread_.joinable()) thread_.join();

  lock.lock();
  timer_.Cancel();
  connections_.clear();
  entrances_.clear();
  doorbell_ = nullptr;
  epoll_ = Descriptor();
  pumped_.notify_all();
}

Status Relay::status() const {
  const std::lock_guard lock(mutex_);
  return status_.ok() ? rules_.status() : status_;
}

Address Relay::ServerAddress(const Address& name) {
  const std::lock_guard lock(mutex_);
  return "unix:@" + SocketName(servers_.try_emplace(name.ToString(), ++last_id_).first->second);
}

Result<Address> Relay::EntranceAddress(const std::string& caller, const Address& name) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return status_.ok() ? Status::NetworkError("the test network is gone") : status_;
  const auto server = servers_.find(name.ToString());
  if (server == servers_.end()) return Status::NetworkError("the test network has no server at " + name.ToString());
  Id& id = entrance_ids_[{caller, server->second}];
  if (!entrances_.contains(id)) {
    id = ++last_id_;
    Result<Descriptor> listener = Watch(ListenAt(SocketName(id)), id, Side::kCaller, EPOLLIN);
    if (!listener.ok()) return listener.status();
    entrances_.emplace(id, Entrance{std::move(*listener), {caller, name.host()}, server->second});
  }
  return Address("unix:@" + SocketName(id));
}

std::shared_ptr<RuleState> Relay::Add(RuleState rule) {
  const std::lock_guard lock(mutex_);
  return rules_.Add(std::move(rule));
}

void Relay::Remove(RuleState& rule) {
  const std::lock_guard lock(mutex_);
  rules_.Remove(rule);
  WakeAllConnections();
}

void Relay::RemoveAll() {
  const std::lock_guard lock(mutex_);
  rules_.RemoveAll();
  WakeAllConnections();
}

void Relay::WakeAllConnections() {
  for (const auto& [id, connection] : connections_) ready_.insert(ready_.end(), id);
  Ring(doorbell_);
}

size_t Relay::HitsOf(const RuleState& rule) const {
  const std::lock_guard lock(mutex_);
  return rule.hits;
}

bool Relay::WaitForHits(const RuleState& rule, size_t count, Duration patience) {
  const TimePoint deadline = After(krpc::internal::RealNow(), patience);
  std::unique_lock lock(mutex_);
  pumped_.wait_until(lock, deadline, [&] { return stopped_ || rule.hits >= count; });
  return rule.hits >= count;
}

size_t Relay::Disconnect(const Link& link) {
  const std::lock_guard lock(mutex_);
  return std::erase_if(connections_, [&](const auto& entry) {
    return link.Carries(entry.second.route().caller, entry.second.route().server);
  });
}

void Relay::Run() {
  std::array<epoll_event, 256> events{};
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    const int timeout = ready_.empty() ? -1 : 0;
    lock.unlock();
    const int count = epoll_wait(epoll_.fd(), events.data(), events.size(), timeout);
    lock.lock();
    for (int i = 0; i < count; ++i) OnEvents(events[i].data.u64, events[i].events);
    PumpConnections();
    pumped_.notify_all();
  }
}

void Relay::OnEvents(uint64_t token, uint32_t events) {
  const Id id = token / 2;
  if (id == kDoorbellId) {
    doorbell_->Clear();
  } else if (const auto connection = connections_.find(id); connection != connections_.end()) {
    connection->second.NoteEvents(static_cast<Side>(token % 2), events);
    ready_.insert(id);
  } else if (const auto entrance = entrances_.find(id); entrance != entrances_.end()) {
    Admit(id, entrance->second);
  }
}

void Relay::Admit(Id entrance_id, const Entrance& entrance) {
  const Id id = ++last_id_;
  Result<Descriptor> caller = Watch(AcceptFrom(entrance.listener), id, Side::kCaller, kEdges);
  if (!caller.ok()) {
    entrances_.erase(entrance_id);  // Which refuses the callers that wait, where trying again would spin.
  } else if (caller->valid()) {
    const auto dial = [this, id, server = entrance.server] { return Dial(id, server); };
    connections_.try_emplace(id, entrance.route, std::move(*caller), dial, rules_, max_held_bytes_);
  }
}

Descriptor Relay::Dial(Id connection, Id server) {
  Result<Descriptor> socket = Watch(ConnectTo(SocketName(server)), connection, Side::kServer, kEdges);
  return socket.ok() ? std::move(*socket) : Descriptor();
}

Status Relay::AddToEpoll(const Descriptor& descriptor, Id id, Side side, uint32_t events) const {
  epoll_event event{.events = events, .data = {.u64 = id * 2 + static_cast<uint64_t>(side)}};
  return epoll_ctl(epoll_.fd(), EPOLL_CTL_ADD, descriptor.fd(), &event) == 0 ? Status() : LastError("watch a socket");
}

// Gives `socket` back. Every socket comes through here, so this is also where the first failure is kept.
Result<Descriptor> Relay::Watch(Result<Descriptor> socket, Id id, Side side, uint32_t events) {
  if (socket.ok() && socket->valid()) {
    if (const Status added = AddToEpoll(*socket, id, side, events); !added.ok()) socket = added;
  }
  if (status_.ok()) status_ = socket.status();
  return socket;
}

void Relay::PumpConnections() {
  const TimePoint now = timers_.Now();
  for (const auto& [id, due] : waiting_) {
    if (due <= now) ready_.insert(id);
  }
  for (const Id id : std::exchange(ready_, {})) {
    waiting_.erase(id);
    const auto found = connections_.find(id);
    if (found == connections_.end()) continue;
    RelayedConnection& connection = found->second;
    if (connection.Pump(now, scratch_)) ready_.insert(id);
    if (connection.is_over()) {
      connections_.erase(found);
    } else if (const TimePoint due = connection.next_due(); due != kNoDeadline) {
      waiting_[id] = due;
    }
  }
  TimePoint earliest = kNoDeadline;
  for (const auto& [id, due] : waiting_) earliest = std::min(earliest, due);
  SetTimer(earliest);
}

void Relay::SetTimer(TimePoint due) {
  if (std::exchange(timer_due_, due) == due) return;
  timer_.Cancel();
  if (due != kNoDeadline) timer_ = timers_.RunAt(due, [doorbell = doorbell_] { Ring(doorbell); });
}

}  // namespace krpc::testing::internal
