#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "client/backoff.h"
#include "client/bulk_methods.h"
#include "client/client_core.h"
#include "client/lane.h"
#include "client/retry_budget.h"
#include "io/tls_resumption.h"

namespace krpc::internal {

class LaneOpener;

// One address on one plane, and the lanes to it. Any thread may call it.
//
// Each lane carries either small calls or bulk ones, so that the first never wait behind the second. One that is idle
// changes sides, so calls that are made one after another need no second lane. Each side grows to a lane for each core:
// bulk calls as soon as they overlap, and small ones when blocking callers keep meeting. A blocking caller takes the
// lane of the core that it is on, so that cores neither share a lane's memory nor wake each other. Small asynchronous
// calls all stay on the first lane, and so arrive in order. A call is also bulk if its method has lately given bulk
// responses. While the client's small calls are frequent, bulk ones leave a core to them.
class Peer final : public Transport, public std::enable_shared_from_this<Peer> {
 public:
  // `endpoint` is the numeric address that `address` stands for. A peer in an AddressGroup has `on_change`, which is
  // called on any thread when TakeCondition may have news.
  Peer(std::shared_ptr<ClientCore> client, Address address, ClientCore::PeerKey key, Address endpoint,
       std::function<void()> on_change = nullptr);
  ~Peer() override;

  ClientCore& client() const { return *client_; }
  const Address& address() const { return address_; }
  const Address& endpoint() const { return endpoint_; }
  // A hash of that, and never 0.
  uint64_t endpoint_id() const { return endpoint_id_; }
  const std::string& plane() const { return key_.plane; }
  const std::string& server_name() const { return key_.server_name; }
  const Codec* codec() const { return key_.codec; }
  // Random. By it a server knows the lanes for one caller's.
  uint64_t caller_id() const { return caller_id_; }

  BulkMethods& bulk_methods() { return bulk_methods_; }
  RetryBudget& retry_budget() { return retry_budget_; }
  const std::shared_ptr<TlsResumption>& tls_resumption() const { return tls_resumption_; }

  void Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) override;

  // For a group.

  struct Condition {
    bool is_open = false;
    bool is_opening = false;
    Status failure{};  // Of a connection, since Connect.
    Status trouble{};  // The server is draining or frozen. It is given once.
  };

  // As Start. False, with the call untouched, if no lane is open.
  bool TryStart(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) {
    return Place(sink, request, /*may_wait=*/false);
  }
  // Opens a lane, unless one is open or opening.
  void Connect();
  Condition TakeCondition(TimePoint now);
  // For an address that has gone. Its lanes, and those that have yet to open, close once their calls have ended.
  void Retire();
  size_t CountCalls();
  // Whether its calls could go to another peer.
  bool has_alternatives() const { return has_alternatives_; }
  void set_has_alternatives(bool has) { has_alternatives_ = has; }

  // For a lane or an opener that has closed.
  void NoteClosed(PendingCalls& closed);
  // For a lane whose server is draining or frozen. In a group, no lane takes further calls.
  void NoteTrouble(const Lane& lane, const Status& cause);

  // For an opener.

  // An open lane, or null. All must lead to one server, as a single connection would.
  std::shared_ptr<Lane> AnyLane();
  // Records a lane that has just opened. False if it leads to another server than the rest.
  bool Claim(Traffic traffic, const std::shared_ptr<Lane>& lane);
  // Gives a lane that can take the opener's calls in its place, or null.
  std::shared_ptr<Lane> NoteFailure(const Status& cause);
  // Puts `lane` to use once the opener has passed it all its calls. False if more have come.
  bool Adopt(LaneOpener& opener, const std::shared_ptr<Lane>& lane, bool is_new);

 private:
  static constexpr size_t kMostLanes = 8;  // On each side.

  using Lanes = std::vector<std::shared_ptr<Lane>>;

  // A copy of a lane for small calls, which their callers can get without the lock that all share.
  struct alignas(64) Shortcut {
    Mutex mutex;
    std::shared_ptr<Lane> lane KRPC_GUARDED_BY(mutex);
  };

  // One of the three, or none for a call that may not wait for the first lane.
  struct Choice {
    std::shared_ptr<Lane> lane{};
    std::shared_ptr<LaneOpener> opener{};
    Status failure{};
    bool is_one_of_several = false;
    bool stands_in = false;
  };

  bool Place(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request, bool may_wait);
  std::shared_ptr<Lane> TakeShortcut(bool blocking, TimePoint now);
  Choice Choose(Traffic traffic, const OutboundRequest& request, bool blocking, bool may_wait);
  Choice ChooseAmongOpenLocked(Traffic traffic, TimePoint now, bool blocking) KRPC_REQUIRES(mutex_);
  std::shared_ptr<Lane> AnyLaneLocked(TimePoint now) KRPC_REQUIRES(mutex_);
  Choice OpenLocked(Traffic traffic, Duration pause) KRPC_REQUIRES(mutex_);
  void GrowLocked(Traffic traffic, TimePoint now) KRPC_REQUIRES(mutex_);
  void DropUnusableLocked(TimePoint now) KRPC_REQUIRES(mutex_);
  void MoveLocked(std::shared_ptr<Lane> lane, Traffic to) KRPC_REQUIRES(mutex_);
  void RetireLanesLocked() KRPC_REQUIRES(mutex_);
  void UpdateShortcutsLocked() KRPC_REQUIRES(mutex_);

  const std::shared_ptr<ClientCore> client_;
  const Address address_;
  const ClientCore::PeerKey key_;
  const Address endpoint_;
  const uint64_t endpoint_id_;
  const std::function<void()> on_change_;
  std::atomic<bool> has_alternatives_ = false;
  const uint64_t caller_id_;
  const size_t most_lanes_;
  BulkMethods bulk_methods_;
  std::atomic<size_t> shortcut_count_ = 0;
  std::vector<Shortcut> shortcuts_;

  alignas(64) RetryBudget retry_budget_;
  const std::shared_ptr<TlsResumption> tls_resumption_ = std::make_shared<TlsResumption>();

  Mutex mutex_;
  std::array<Lanes, 2> lanes_ KRPC_GUARDED_BY(mutex_);  // By Traffic, as are the openers.
  std::array<std::shared_ptr<LaneOpener>, 2> openers_ KRPC_GUARDED_BY(mutex_);
  std::array<std::shared_ptr<Lane>, 2> claimed_ KRPC_GUARDED_BY(mutex_);  // What they have opened, until it is adopted.
  Backoff reconnecting_ KRPC_GUARDED_BY(mutex_);
  Status last_failure_ KRPC_GUARDED_BY(mutex_);
  Status trouble_ KRPC_GUARDED_BY(mutex_);
  Backoff growing_ KRPC_GUARDED_BY(mutex_);
  // The last try for a further lane failed, so until one succeeds no call waits for one.
  bool makes_do_ KRPC_GUARDED_BY(mutex_) = false;
  bool is_retired_ KRPC_GUARDED_BY(mutex_) = false;
};

}  // namespace krpc::internal
