#include "client/peer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/machine.h"
#include "client/lane_opener.h"

namespace krpc::internal {
namespace {

using std::chrono::seconds;

// A blocking caller asks for another lane when it has found other calls on its own this often.
constexpr unsigned kMeetingsPerLook = 32;

struct ThreadState {
  unsigned meetings = 0;
  // A bit for each peer to which it has made an asynchronous call. Its blocking calls must not overtake those.
  uint64_t has_been_asynchronous = 0;
};
thread_local constinit ThreadState this_thread;

Traffic Opposite(Traffic traffic) { return traffic == kSmallCalls ? kBulkCalls : kSmallCalls; }

}  // namespace

Peer::Peer(std::shared_ptr<ClientCore> client, Address address, ClientCore::PeerKey key, Address endpoint,
           std::function<void()> on_change)
    : client_(std::move(client)),
      address_(std::move(address)),
      key_(std::move(key)),
      endpoint_(std::move(endpoint)),
      endpoint_id_(std::hash<std::string>()(endpoint_.ToString()) | 1),
      on_change_(std::move(on_change)),
      caller_id_(client_->NewCallerId()),
      most_lanes_(key_.single_lane ? 1 : std::min(client_->cores(), kMostLanes)),
      shortcuts_(most_lanes_),
      reconnecting_(Backoff::ForReconnecting()),
      growing_(/*free_failures=*/0, seconds(1), seconds(60)) {
  // So that a lane which has opened cannot then be lost for want of memory.
  for (Lanes& side : lanes_) side.reserve(most_lanes_ + 1);
}

Peer::~Peer() { client_->ForgetPeer(key_); }

void Peer::Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) {
  Place(sink, request, /*may_wait=*/true);
}

bool Peer::Place(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request, bool may_wait) {
  const bool blocking = sink->control().blocking();
  const uint64_t method_key = BulkMethods::KeyOf(request.head);
  const bool is_bulk = !key_.single_lane && (request.bytes >= kBulkBytes || bulk_methods_.Contains(method_key) ||
                                             request.head.streaming != Streaming::kNone);
  if (!is_bulk) {
    client_->small_calls().NoteCall();
    const std::shared_ptr<Lane> lane = TakeShortcut(blocking, request.now);
    if (lane != nullptr && lane->Start(sink, request, {method_key, kSmallCalls})) return true;
  }
  // Each further turn is for a lane or an opener that has closed or changed sides since it was chosen.
  while (true) {
    const Traffic traffic = is_bulk ? kBulkCalls : kSmallCalls;
    const Choice choice = Choose(traffic, request, blocking, may_wait);
    if (!choice.failure.ok()) sink->Fail(choice.failure, Execution::kNotRun);
    if (choice.lane == nullptr && choice.opener == nullptr) return !choice.failure.ok();
    const Lane::Placement placement{method_key, choice.stands_in ? std::nullopt : std::optional(traffic),
                                    is_bulk && !blocking && choice.is_one_of_several};
    if (choice.lane != nullptr ? choice.lane->Start(sink, request, placement) : choice.opener->Hold(sink, request)) {
      return true;
    }
  }
}

std::shared_ptr<Lane> Peer::TakeShortcut(bool blocking, TimePoint now) {
  const uint64_t own_bit = uint64_t{1} << caller_id_ % 64;
  if (!blocking) this_thread.has_been_asynchronous |= own_bit;
  const bool is_free_to_move = (this_thread.has_been_asynchronous & own_bit) == 0;
  const size_t count = shortcut_count_.load(std::memory_order_relaxed);
  Shortcut& shortcut = shortcuts_[is_free_to_move && count > 1 ? CurrentCore() % count : 0];
  MutexLock lock(shortcut.mutex);
  std::shared_ptr<Lane> lane = shortcut.lane;
  lock.Unlock();
  if (lane == nullptr || !lane->TakesCalls(now)) return nullptr;
  const bool could_use_more = is_free_to_move && count < most_lanes_ && lane->call_count() > 0;
  return could_use_more && ++this_thread.meetings % kMeetingsPerLook == 0 ? nullptr : lane;
}

Peer::Choice Peer::Choose(Traffic traffic, const OutboundRequest& request, bool blocking, bool may_wait) {
  if (!address_.status().ok()) return {.failure = address_.status()};
  const MutexLock lock(mutex_);
  DropUnusableLocked(request.now);
  const Lanes& others = lanes_[Opposite(traffic)];
  if (!may_wait && lanes_[traffic].empty() && others.empty()) return {};
  // Calls that are waiting for an opener must not be overtaken.
  const bool must_wait =
      lanes_[traffic].empty() && openers_[traffic] != nullptr && (!makes_do_ || openers_[traffic]->has_held_calls());
  if (lanes_[traffic].empty() && !others.empty() && !must_wait) {
    const auto least_busy = std::ranges::min_element(others, {}, &Lane::call_count);
    if ((*least_busy)->AssignIfClear(traffic) || (makes_do_ && traffic == kSmallCalls)) {
      MoveLocked(*least_busy, traffic);
    } else if (makes_do_) {
      GrowLocked(traffic, request.now);
      return {.lane = *least_busy, .stands_in = true};
    }
  }
  if (!lanes_[traffic].empty()) return ChooseAmongOpenLocked(traffic, request.now, blocking);

  const Duration pause = reconnecting_.PauseLeft(request.now);
  if (pause > Duration::zero() && request.head.deadline - request.now <= pause) return {.failure = last_failure_};
  return openers_[traffic] != nullptr ? Choice{.opener = openers_[traffic]} : OpenLocked(traffic, pause);
}

Peer::Choice Peer::ChooseAmongOpenLocked(Traffic traffic, TimePoint now, bool blocking) {
  const bool is_small = traffic == kSmallCalls;
  // With bulk data on every core, a small call would wait for one.
  const bool leaves_a_core = !is_small && client_->small_calls().AreFrequent(RealNow());
  const size_t most = is_small ? SIZE_MAX : std::max<size_t>(client_->cores() - (leaves_a_core ? 1 : 0), 1);
  const std::span lanes = std::span(lanes_[traffic]).first(std::min(lanes_[traffic].size(), most));
  if (is_small && (!blocking || (this_thread.has_been_asynchronous >> caller_id_ % 64 & 1) != 0)) return {lanes[0]};
  // Among equals, a callback takes a lane that its own loop can write.
  const auto load = [](const auto& lane) { return 2 * lane->call_count() + (lane->loop()->IsCurrent() ? 0 : 1); };
  const size_t best =
      is_small ? CurrentCore() % lanes.size() : std::ranges::min_element(lanes, {}, load) - lanes.begin();
  if (lanes[best]->call_count() > 0 && lanes.size() < most) GrowLocked(traffic, now);
  return {.lane = lanes[best], .is_one_of_several = lanes.size() > 1};
}

void Peer::GrowLocked(Traffic traffic, TimePoint now) {
  if (lanes_[traffic].size() >= most_lanes_ || openers_[traffic] != nullptr) return;
  if (growing_.PauseLeft(now) == Duration::zero()) OpenLocked(traffic, Duration::zero());
}

Peer::Choice Peer::OpenLocked(Traffic traffic, Duration pause) {
  Result<std::shared_ptr<LaneOpener>> opener = LaneOpener::Start(shared_from_this(), traffic, pause);
  if (!opener.ok()) return {.failure = opener.status()};
  openers_[traffic] = *opener;
  return {.opener = std::move(*opener)};
}

void Peer::Connect() {
  const MutexLock lock(mutex_);
  last_failure_ = {};
  if (AnyLaneLocked(client_->loops().Now()) == nullptr && openers_[kSmallCalls] == nullptr &&
      openers_[kBulkCalls] == nullptr) {
    last_failure_ = OpenLocked(kSmallCalls, Duration::zero()).failure;
  }
  if (openers_[kSmallCalls] == nullptr) on_change_();
}

Peer::Condition Peer::TakeCondition(TimePoint now) {
  const MutexLock lock(mutex_);
  DropUnusableLocked(now);
  return {.is_open = !lanes_[kSmallCalls].empty() || !lanes_[kBulkCalls].empty(),
          .is_opening = openers_[kSmallCalls] != nullptr || openers_[kBulkCalls] != nullptr,
          .failure = last_failure_,
          .trouble = std::exchange(trouble_, {})};
}

void Peer::Retire() {
  const MutexLock lock(mutex_);
  is_retired_ = true;
  RetireLanesLocked();
}

void Peer::RetireLanesLocked() {
  for (const Lanes& side : lanes_) std::ranges::for_each(side, &Lane::Retire);
}

size_t Peer::CountCalls() {
  const MutexLock lock(mutex_);
  size_t calls = 0;
  for (const Lanes& side : lanes_) {
    for (const std::shared_ptr<Lane>& lane : side) calls += lane->call_count();
  }
  return calls;
}

void Peer::NoteClosed(PendingCalls& closed) {
  const Status failure = on_change_ ? closed.failure() : Status();
  MutexLock lock(mutex_);
  if (!failure.ok()) last_failure_ = failure;
  DropUnusableLocked(TimePoint::min());
  lock.Unlock();
  if (on_change_) on_change_();
}

// The news of a lane that has retired may be of a server that has since been replaced.
void Peer::NoteTrouble(const Lane& lane, const Status& cause) {
  if (!on_change_ || !lane.TakesCalls(client_->loops().Now())) return;
  {
    const MutexLock lock(mutex_);
    trouble_ = cause;
    RetireLanesLocked();
  }
  on_change_();
}

void Peer::DropUnusableLocked(TimePoint now) {
  const auto is_unusable = [now](const std::shared_ptr<Lane>& lane) { return !lane->TakesCalls(now); };
  if (std::erase_if(lanes_[kSmallCalls], is_unusable) > 0) UpdateShortcutsLocked();
  std::erase_if(lanes_[kBulkCalls], is_unusable);
  if (lanes_[kSmallCalls].empty() && lanes_[kBulkCalls].empty()) makes_do_ = false;
  for (const Traffic traffic : {kSmallCalls, kBulkCalls}) {
    if (openers_[traffic] != nullptr && openers_[traffic]->closed()) openers_[traffic] = nullptr;
    if (openers_[traffic] == nullptr) claimed_[traffic] = nullptr;
  }
}

void Peer::MoveLocked(std::shared_ptr<Lane> lane, Traffic to) {
  for (Lanes& side : lanes_) std::erase(side, lane);
  lane->Assign(to);
  lanes_[to].push_back(std::move(lane));
  UpdateShortcutsLocked();
}

void Peer::UpdateShortcutsLocked() {
  const Lanes& lanes = lanes_[kSmallCalls];
  for (size_t i = 0; i < shortcuts_.size(); ++i) {
    Shortcut& shortcut = shortcuts_[i];
    const MutexLock lock(shortcut.mutex);
    shortcut.lane = i < lanes.size() ? lanes[i] : nullptr;
  }
  shortcut_count_.store(std::min(lanes.size(), shortcuts_.size()), std::memory_order_relaxed);
}

std::shared_ptr<Lane> Peer::AnyLane() {
  const MutexLock lock(mutex_);
  return AnyLaneLocked(client_->loops().Now());
}

std::shared_ptr<Lane> Peer::AnyLaneLocked(TimePoint now) {
  DropUnusableLocked(now);
  for (const Lanes& side : lanes_) {
    if (!side.empty()) return side.front();
  }
  for (const std::shared_ptr<Lane>& lane : claimed_) {
    if (lane != nullptr && !lane->closed()) return lane;
  }
  return nullptr;
}

bool Peer::Claim(Traffic traffic, const std::shared_ptr<Lane>& lane) {
  const MutexLock lock(mutex_);
  const std::shared_ptr<Lane> other = AnyLaneLocked(client_->loops().Now());
  if (other != nullptr && other->terms().place.server_id != lane->terms().place.server_id) {
    return false;
  }
  if (openers_[traffic] != nullptr) claimed_[traffic] = lane;
  return true;
}

std::shared_ptr<Lane> Peer::NoteFailure(const Status& cause) {
  const TimePoint now = client_->loops().Now();
  const MutexLock lock(mutex_);
  std::shared_ptr<Lane> other = AnyLaneLocked(now);
  (other != nullptr ? growing_ : reconnecting_).NoteFailure(now);
  last_failure_ = cause;
  return other;
}

bool Peer::Adopt(LaneOpener& opener, const std::shared_ptr<Lane>& lane, bool is_new) {
  const MutexLock lock(mutex_);
  if (!opener.SealIfEmpty()) return false;
  makes_do_ = !is_new;
  if (is_new) {
    reconnecting_.NoteSuccess();
    growing_.NoteSuccess();
  }
  // A lane that stands in is now the place of small calls, or it stays as it was.
  const Traffic traffic = opener.traffic();
  if (is_new || (traffic == kSmallCalls && lanes_[traffic].empty())) MoveLocked(lane, traffic);
  if (is_retired_) RetireLanesLocked();
  DropUnusableLocked(TimePoint::min());
  return true;
}

}  // namespace krpc::internal
