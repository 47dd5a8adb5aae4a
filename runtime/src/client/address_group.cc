#include "client/address_group.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/scope_guard.h"
#include "base/thread.h"

namespace krpc::internal {
namespace {

// If all are set aside, those that are connected are better than none.
std::vector<size_t> EligibleIn(const Roster& roster) {
  std::vector<size_t> healthy;
  std::vector<size_t> connected;
  for (size_t index = 0; index < roster.size(); ++index) {
    if (roster[index].is_awaited()) return {};
    if (!roster[index].is_aside()) healthy.push_back(index);
    if (roster[index].is_open()) connected.push_back(index);
  }
  return healthy.empty() ? connected : healthy;
}

}  // namespace

std::shared_ptr<AddressGroup> AddressGroup::Create(ClientCore& client, const Address& address,
                                                   ClientCore::PeerKey key) {
  if (!client.usable().ok()) return nullptr;
  auto group = std::make_shared<AddressGroup>(client, client.loops().NextLoop(), key);
  group->members_.emplace(client, group->loop(), address, std::move(key), [weak = std::weak_ptr(group)] {
    if (const std::shared_ptr<AddressGroup> alive = weak.lock()) alive->Wake();
  });
  group->PublishView();
  return client.Register(group).ok() ? group : nullptr;
}

AddressGroup::AddressGroup(ClientCore& client, std::shared_ptr<EventLoop> loop, ClientCore::PeerKey key)
    : PendingCalls(client.shared_from_this(), std::move(loop)),
      key_(std::move(key)),
      update_(*this->loop(), [this] { Update(); }),
      timer_(*this->loop()),
      pause_timer_(*this->loop()) {}

AddressGroup::~AddressGroup() { client().ForgetGroup(key_); }

bool AddressGroup::Join() {
  const MutexLock lock(mutex_);
  if (!closed()) ++users_;
  return !closed();
}

void AddressGroup::Leave() {
  MutexLock lock(mutex_);
  // With a connection, the group is woken when that closes.
  const bool may_close = --users_ == 0 && !has_connections_;
  lock.Unlock();
  if (may_close) Wake();
}

std::shared_ptr<const RosterView> AddressGroup::view() {
  Stripe& stripe = stripes_[ThreadIndex() % stripes_.size()];
  const MutexLock lock(stripe.mutex);
  return stripe.view;
}

bool AddressGroup::Hold(const std::shared_ptr<UnplacedCall>& call, TimePoint now, const RosterView* view,
                        Backend* backend) {
  return HoldAs(NextCallId(), call, now, view, backend);
}

bool AddressGroup::HoldAs(uint64_t id, const std::shared_ptr<UnplacedCall>& call, TimePoint now, const RosterView* view,
                          Backend* backend) {
  const OutboundRequest request = call->request(now);
  decltype(waiting_) added{{id, {call, request.bytes}}};
  MutexLock lock(mutex_);
  if (view != nullptr && view != view_.get()) return false;
  const Status status = closed() ? client().usable() : AddLocked({call, id}, request, waiting_bytes_).status();
  if (status.ok() && !closed()) {
    waiting_.merge(added);
    waiting_bytes_ += request.bytes;
    first_unseen_ = std::min(first_unseen_, id);
    if (backend != nullptr) backend->gate = Backend::Gate::kHeld;
    lock.Unlock();
    Wake();
  } else {
    lock.Unlock();
    call->Fail(status.ok() ? close_reason() : status, Execution::kNotRun);
  }
  return true;
}

bool AddressGroup::Withdraw(const Entry& entry, bool /*is_cancelled*/) {
  const MutexLock lock(mutex_);
  if (const auto dropped = waiting_.extract(entry.id)) waiting_bytes_ -= dropped.mapped().bytes;
  return false;
}

void AddressGroup::Update() {
  if (closed()) return;
  // Without memory nothing can be promised of the next pass, and no call may be left waiting for it.
  const OnException fail([this] { FailAll(OutOfMemory()); });
  const TimePoint now = loop()->Now();
  ++pass_;
  bool has_news = members_->Update(now, pass_) || ask_again_at_ <= now;
  const bool is_wanted = call_count() > 0;
  const bool probes = wants_probe_.exchange(false);
  for (const std::shared_ptr<Backend>& backend : members_->roster()->backends()) {
    has_news |= backend->Look(now, pass_);
    if ((is_wanted && backend->is_awaited()) || (probes && backend->is_due(now))) backend->Dial(now);
  }
  has_news |= PublishView();
  {
    const MutexLock lock(mutex_);
    if (has_news) first_unseen_ = 0;
    for (const std::shared_ptr<Backend>& backend : view_->roster->backends()) {
      if (backend->gate == Backend::Gate::kHeld || !backend->is_open()) backend->gate = Backend::Gate::kClosed;
    }
  }
  if (has_news) ask_again_at_ = kNoDeadline;
  SettleCalls(now);
  SetGates();
  SetTimers(now);
  CloseIfUnused();
}

bool AddressGroup::PublishView() {
  const std::shared_ptr<const Roster>& roster = members_->roster();
  std::vector<size_t> eligible = EligibleIn(*roster);
  const size_t preferred = ChoosePreferred(eligible);
  if (view_ != nullptr && view_->roster == roster && view_->eligible == eligible && view_->preferred == preferred) {
    return false;
  }
  auto view = std::make_shared<const RosterView>(roster, std::move(eligible), preferred);
  std::vector<std::shared_ptr<const RosterView>> copies;  // Then the old ones, which go after the lock.
  while (copies.size() < stripes_.size()) {
    struct alignas(64) Owner {
      std::shared_ptr<const RosterView> view;
    };
    copies.emplace_back(std::make_shared<Owner>(Owner{view}), view.get());
  }
  if (first_roster_ == nullptr && !view->eligible.empty()) first_roster_ = roster;

  const MutexLock lock(mutex_);
  usual_backend_ = roster == first_roster_ && !view->eligible.empty() ? view->eligible[preferred] : kNoBackend;
  view_.swap(view);
  for (size_t i = 0; i < stripes_.size(); ++i) {
    Stripe& stripe = stripes_[i];
    const MutexLock stripe_lock(stripe.mutex);
    stripe.view.swap(copies[i]);
  }
  return true;
}

// One that is connected comes before one that is not, and among equals the last choice stands.
size_t AddressGroup::ChoosePreferred(const std::vector<size_t>& eligible) {
  if (eligible.empty()) return 0;
  const Roster& roster = *members_->roster();
  const auto best = std::ranges::max_element(eligible, {}, [&](size_t index) {
    return std::pair(roster[index].is_open(), roster[index].peer() == preferred_);
  });
  preferred_ = roster[*best].peer();
  return best - eligible.begin();
}

void AddressGroup::SettleCalls(TimePoint now) {
  std::vector<std::pair<uint64_t, std::shared_ptr<UnplacedCall>>> calls;
  MutexLock lock(mutex_);
  for (auto next = waiting_.lower_bound(first_unseen_); next != waiting_.end(); ++next) {
    calls.emplace_back(next->first, next->second.call);
  }
  first_unseen_ = UINT64_MAX;
  lock.Unlock();
  for (const auto& [id, call] : calls) {
    const UnplacedCall::Verdict verdict = call->Decide(*view_, now, pass_);
    ask_again_at_ = std::min(ask_again_at_, verdict.ask_again_at);
    // The rest come after that one in the next pass.
    if ((verdict.backend || !verdict.failure.ok()) && !Carry(id, call, verdict, now)) return;
  }
}

bool AddressGroup::Carry(uint64_t id, const std::shared_ptr<UnplacedCall>& call, const UnplacedCall::Verdict& verdict,
                         TimePoint now) {
  WakeBatch wake;
  MutexLock lock(mutex_);
  if (!waiting_.contains(id)) return true;
  const std::optional<Entry> entry = TakeLocked(WireId(id), wake);
  lock.Unlock();
  if (!entry) return true;  // It is being cancelled.
  Withdraw(*entry, /*is_cancelled=*/false);
  if (!verdict.backend) {
    call->Fail(verdict.failure, verdict.failure.execution());
    return true;
  }
  const OnException fail([&call] { call->Fail(OutOfMemory(), Execution::kNotRun); });
  if (call->SendTo(view_, *verdict.backend, loop()->Now())) return true;
  HoldAs(id, call, now, nullptr, &(*view_->roster)[*verdict.backend]);
  lock.Lock();
  first_unseen_ = 0;
  Wake();
  return false;
}

void AddressGroup::SetGates() {
  const MutexLock lock(mutex_);
  for (const std::shared_ptr<Backend>& backend : view_->roster->backends()) {
    if (backend->is_open() && backend->gate == Backend::Gate::kClosed) backend->gate = Backend::Gate::kOpen;
  }
}

void AddressGroup::SetTimers(TimePoint now) {
  TimePoint next = std::min(ask_again_at_, members_->NextUpdate());
  Duration pause = kNoTimeout;
  bool has_due = false;
  for (const std::shared_ptr<Backend>& backend : view_->roster->backends()) {
    next = std::min(next, backend->NextLook(now));
    pause = std::min(pause, backend->NextPause(now));
    has_due |= backend->is_due(now);
  }
  has_due_ = has_due;
  next == kNoDeadline ? timer_.Cancel() : timer_.Set(next, [this] { Wake(); });
  pause == kNoTimeout ? pause_timer_.Cancel() : pause_timer_.Set(pause, [this] { Wake(); });
}

void AddressGroup::CloseIfUnused() {
  MutexLock lock(mutex_);
  has_connections_ = std::ranges::any_of(
      view_->roster->backends(), [](const std::shared_ptr<Backend>& it) { return it->is_open() || it->is_dialing(); });
  if (has_connections_ || users_ > 0 || !SealIfEmptyLocked()) return;
  lock.Unlock();
  Close(Status::OK());
}

void AddressGroup::TearDown() {
  timer_.Cancel();
  pause_timer_.Cancel();
  members_->Stop();
}

void AddressGroup::AddTo(ClientStats& stats) {
  if (closed()) return;
  stats.calls_in_flight += call_count();
  const std::shared_ptr<const RosterView> present = view();
  for (const std::shared_ptr<Backend>& backend : present->roster->backends()) {
    stats.destinations.emplace_back(backend->Describe()).plane = key_.plane;
  }
}

}  // namespace krpc::internal
