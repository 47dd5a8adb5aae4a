#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "client/membership.h"
#include "client/pending_calls.h"
#include "client/retry_budget.h"

namespace krpc::internal {

// A call that has no address to go to at the moment.
class UnplacedCall : public CallSink {
 public:
  // Neither means that the call is to wait.
  struct Verdict {
    std::optional<size_t> backend{};  // Which is open.
    Status failure{};
    TimePoint ask_again_at = kNoDeadline;
  };

  using CallSink::CallSink;

  virtual OutboundRequest request(TimePoint now) const = 0;

  // On the group's loop. It dials the backends that it waits for, and may be cancelled meanwhile.
  virtual Verdict Decide(const RosterView& view, TimePoint now, uint64_t pass) = 0;
  // As Peer::TryStart.
  virtual bool SendTo(const std::shared_ptr<const RosterView>& view, size_t backend, TimePoint now) = 0;
};

// The servers behind one name or list on one plane, which all its proxies share, and the calls that wait for one.
//
// Callers choose from a view, and go straight to a backend that is connected. All else happens on one loop, in Update:
// whatever changes only wakes that, and it compares how things are with how they should be. The group closes when it
// has neither proxies nor connections. Any thread may call it.
class AddressGroup final : public PendingCalls {
 public:
  static constexpr size_t kNoBackend = SIZE_MAX;

  // Null if the client is misconfigured or has shut down. The group has one user.
  static std::shared_ptr<AddressGroup> Create(ClientCore& client, const Address& address, ClientCore::PeerKey key);
  AddressGroup(ClientCore& client, std::shared_ptr<EventLoop> loop, ClientCore::PeerKey key);
  ~AddressGroup() override;

  using PendingCalls::client;

  // Counts its users. False if the group has closed.
  bool Join();
  void Leave();

  // While the addresses are those that the group first had: where in their roster a sticky call goes. That roster lasts
  // as long as the group, so most calls need neither a view nor a lock.
  size_t usual_backend() const { return usual_backend_.load(std::memory_order_acquire); }
  const Roster& first_roster() const { return *first_roster_; }

  std::shared_ptr<const RosterView> view();

  // Keeps `call` until its verdict. For one that has just chosen `backend` from `view`, or found none there, it is
  // false if that view is out of date.
  bool Hold(const std::shared_ptr<UnplacedCall>& call, TimePoint now, const RosterView* view = nullptr,
            Backend* backend = nullptr);

  // Has the backends that are due dialed. That waits for a caller who wants them, so an idle client does nothing.
  void ProbeIfDue() {
    if (!has_due_.load(std::memory_order_relaxed) || !has_due_.exchange(false)) return;
    wants_probe_ = true;
    Wake();
  }
  void Wake() {
    update_.Raise([this] { return shared_from_this(); });
  }

  uint64_t NextTurn() { return turns_.fetch_add(1, std::memory_order_relaxed); }
  RetryBudget& retry_budget() { return retry_budget_; }
  // For calls that move on from a server that is too busy.
  RetryBudget& overload_budget() { return overload_budget_; }

  void AddTo(ClientStats& stats);

 private:
  struct Waiting {
    std::shared_ptr<UnplacedCall> call;
    size_t bytes;
  };

  // A copy of the view with a count of its own, so that cores do not fight over one.
  struct alignas(64) Stripe {
    Mutex mutex;
    std::shared_ptr<const RosterView> view KRPC_GUARDED_BY(mutex);
  };

  bool HoldAs(uint64_t id, const std::shared_ptr<UnplacedCall>& call, TimePoint now, const RosterView* view,
              Backend* backend);

  // On the loop.
  void Update();
  // True if the view has changed.
  bool PublishView();
  size_t ChoosePreferred(const std::vector<size_t>& eligible);
  void SettleCalls(TimePoint now);
  // False if the backend turned out to have no connection, and the call is waiting again.
  bool Carry(uint64_t id, const std::shared_ptr<UnplacedCall>& call, const UnplacedCall::Verdict& verdict,
             TimePoint now);
  void SetGates();
  void SetTimers(TimePoint now);
  void CloseIfUnused();

  bool Withdraw(const Entry& entry, bool is_cancelled) override;
  void TearDown() override;

  const ClientCore::PeerKey key_;
  std::shared_ptr<const Roster> first_roster_;  // Set once, before the next announces it.
  std::atomic<size_t> usual_backend_ = kNoBackend;
  std::atomic<bool> has_due_ = false;
  std::atomic<bool> wants_probe_ = false;
  std::array<Stripe, 8> stripes_;
  alignas(64) std::atomic<uint64_t> turns_ = 0;
  alignas(64) RetryBudget retry_budget_;
  RetryBudget overload_budget_;

  LoopSignal update_;
  size_t users_ KRPC_GUARDED_BY(mutex_) = 1;
  bool has_connections_ KRPC_GUARDED_BY(mutex_) = false;
  std::map<uint64_t, Waiting> waiting_ KRPC_GUARDED_BY(mutex_);  // By id, and so in order.
  size_t waiting_bytes_ KRPC_GUARDED_BY(mutex_) = 0;
  uint64_t first_unseen_ KRPC_GUARDED_BY(mutex_) = 0;  // The calls before this have had a verdict.

  // On the loop.
  std::shared_ptr<const RosterView> view_;  // It changes under the lock.
  std::optional<Membership> members_;
  std::shared_ptr<Peer> preferred_;
  uint64_t pass_ = 0;
  TimePoint ask_again_at_ = kNoDeadline;
  LoopTimer timer_;
  PacingTimer pause_timer_;
};

}  // namespace krpc::internal
