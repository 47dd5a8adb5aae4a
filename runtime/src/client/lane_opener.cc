#include "client/lane_opener.h"

#include <algorithm>
#include <utility>

#include "base/scope_guard.h"
#include "base/time.h"

namespace krpc::internal {
namespace {

// How long calls wait for a further lane before they make do with one that is open. It is several round trips even
// between continents.
constexpr Duration kPatienceForFurtherLane = std::chrono::seconds(2);
constexpr Duration kSlownessCheckPeriod = std::chrono::milliseconds(20);

}  // namespace

Result<std::shared_ptr<LaneOpener>> LaneOpener::Start(const std::shared_ptr<Peer>& peer, Traffic traffic,
                                                      Duration pause) {
  ClientCore& client = peer->client();
  KRPC_RETURN_IF_ERROR(client.usable());
  auto opener = std::make_shared<LaneOpener>(peer, client.loops().LeaseLoop(), traffic);
  KRPC_RETURN_IF_ERROR(client.Register(opener));
  const OnException forget([&] { client.Forget(*opener); });
  opener->loop()->Post([opener, pause] {
    opener->Guarded([&] {
      if (opener->closed()) return;
      if (pause == Duration::zero()) return opener->Connect();
      opener->timer_.Set(pause, [self = opener.get()] { self->Guarded([self] { self->Connect(); }); });
    });
  });
  return opener;
}

LaneOpener::LaneOpener(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, Traffic traffic)
    : PendingCalls(peer->client().shared_from_this(), std::move(loop)),
      peer_(std::move(peer)),
      traffic_(traffic),
      timer_(*this->loop()) {}

void LaneOpener::Guarded(const auto& step) {
  const OnException fail([this] { Close(OutOfMemory()); });
  step();
}

bool LaneOpener::Hold(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) {
  const uint64_t id = NextCallId();
  Requests stored;
  stored.try_emplace(id, request, sink->control().blocking(), client().buffers());
  MutexLock lock(mutex_);
  if (closed() && close_reason_.ok()) return false;
  const Status added = closed() ? close_reason_ : AddLocked({.sink = sink, .id = id}, request, bytes_).status();
  if (added.ok()) {
    has_held_calls_ = true;
    requests_.merge(stored);
    bytes_ += request.bytes;
    return true;
  }
  lock.Unlock();
  stored.clear();
  sink->Fail(added, Execution::kNotRun);
  return true;
}

bool LaneOpener::Withdraw(const Entry& entry, bool /*is_cancelled*/) {
  Requests::node_type dropped;  // After the lock, since that runs the release callbacks of sidecars.
  const MutexLock lock(mutex_);
  dropped = requests_.extract(entry.id);
  if (dropped) bytes_ -= dropped.mapped().bytes();
  return false;
}

void LaneOpener::Connect() {
  const bool calls_can_leave = peer_->AnyLane() != nullptr || (has_held_calls_ && peer_->has_alternatives());
  if (calls_can_leave) WatchForSlowness(loop()->Now(), RealNow());
  connector_.emplace(peer_, loop(),
                     [this](const Result<std::shared_ptr<Lane>>& lane) { Guarded([&] { OnConnected(lane); }); });
  connector_->Start();
}

void LaneOpener::WatchForSlowness(TimePoint began, TimePoint really_began) {
  timer_.Set(kSlownessCheckPeriod, [=, this] {
    const TimePoint now = loop()->Now();
    const Duration waited = std::max(now - began, RealNow() - really_began);
    MutexLock lock(mutex_);
    // A call with little time gives half of it.
    const bool is_too_slow =
        !calls_.empty() && (waited >= kPatienceForFurtherLane || calls_.Earliest().first <= After(now, waited));
    lock.Unlock();
    Guarded([&] {
      const bool has_lane = peer_->AnyLane() != nullptr;
      if (is_too_slow && has_lane) return OnFailed(Status::TimedOut("a further connection was slow to open"));
      // With no lane left to make do with, the connection has its usual time. Calls that can go elsewhere do not wait.
      WatchForSlowness(began, really_began);
      if (!has_lane && peer_->has_alternatives()) FailAll(Status::NetworkError("the server's connections have closed"));
    });
  });
}

void LaneOpener::OnConnected(const Result<std::shared_ptr<Lane>>& lane) {
  if (!lane.ok()) return OnFailed(lane.status());
  TearDown();
  if (const Status registered = client().Register(*lane); !registered.ok()) return Close(registered);
  const OnException fail([&lane] { (*lane)->Close(OutOfMemory()); });
  (*lane)->Open();
  if (!peer_->Claim(traffic_, *lane)) {
    const Status cause = Status::NetworkError("a further connection led to another server");
    (*lane)->Close(cause);
    return OnFailed(cause);
  }
  PassCallsTo(*lane, /*is_new=*/true);
}

void LaneOpener::OnFailed(const Status& cause) {
  TearDown();
  const std::shared_ptr<Lane> other = peer_->NoteFailure(cause);
  other != nullptr ? PassCallsTo(other, /*is_new=*/false) : Close(cause);
}

// New calls keep coming here until the last has been passed on, so that none overtakes another.
void LaneOpener::PassCallsTo(const std::shared_ptr<Lane>& lane, bool is_new) {
  while (true) {
    WakeBatch wake;
    MutexLock lock(mutex_);
    if (requests_.empty()) {
      lock.Unlock();
      if (peer_->Adopt(*this, lane, is_new)) return Close(Status::OK());
      continue;
    }
    const Requests::node_type stored = requests_.extract(requests_.begin());
    bytes_ -= stored.mapped().bytes();
    const std::optional<Entry> entry = TakeLocked(WireId(stored.key()), wake);
    lock.Unlock();
    if (!entry) continue;  // It is being cancelled.
    const OnException fail([&entry] { entry->sink->Fail(OutOfMemory(), Execution::kNotRun); });
    const OutboundRequest request = stored.mapped().Get(loop()->Now());
    if (!lane->Start(entry->sink, request, {BulkMethods::KeyOf(request.head)})) {
      entry->sink->Fail(lane->close_reason(), Execution::kNotRun);
    }
  }
}

void LaneOpener::TearDown() {
  is_connecting_ = false;
  timer_.Cancel();
  connector_.reset();
}

std::optional<ClientStats::Connection> LaneOpener::Describe() {
  if (!is_connecting_) return std::nullopt;
  const MutexLock lock(mutex_);
  return ClientStats::Connection{
      .address = peer_->address(), .plane = peer_->plane(), .calls_in_flight = calls_.size(), .unsent_bytes = bytes_};
}

}  // namespace krpc::internal
