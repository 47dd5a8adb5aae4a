#pragma once

#include <krpc/balancing.h>
#include <krpc/stats.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/mutex.h"
#include "client/backoff.h"
#include "client/name_lookup.h"
#include "client/peer.h"

namespace krpc::internal {

// One server of an AddressGroup, with its health and its load. One with no peer stands for a name that has yet to be
// resolved, and to dial it is to resolve that.
class Backend final : public CandidateAddress {
 public:
  // Whether a call can go to the peer without overtaking one that waits in the group.
  enum class Gate { kHeld, kClosed, kOpen };

  // `name` is what the proxy was given. `address` is that too, unless the name has several. `lookup` is null for a
  // numeric one, and is used only on the loop.
  Backend(Address name, Address address, std::shared_ptr<Peer> peer, NameLookup* lookup);

  // Any thread may call these.

  const Address& address() const override { return address_; }
  const std::shared_ptr<Peer>& peer() const { return peer_; }
  bool Matches(const Address& wanted) const;

  size_t calls_in_flight() const override { return calls_in_flight_.load(std::memory_order_relaxed); }
  Duration latency() const override { return latency_.load(std::memory_order_relaxed); }
  bool IsLessLoadedThan(const Backend& other, TimePoint now) const;
  void AddCallsInFlight(int change) { calls_in_flight_.fetch_add(change, std::memory_order_relaxed); }
  void NoteLatency(Duration sample, TimePoint now);

  bool is_gate_open() const { return gate.load(std::memory_order_acquire) == Gate::kOpen; }

  bool is_aside() const { return is_aside_; }

  // It writes nothing while all is well.
  void NoteAnswer() {
    if (strikes_.load(std::memory_order_relaxed) != 0) strikes_ = 0;
    if (times_aside_.load(std::memory_order_relaxed) != 0) times_aside_ = 0;
  }
  // True if the server should now be set aside, which the next Look does.
  bool NoteFailedCall(const Status& failure);

  ClientStats::Destination Describe() const;

  std::atomic<Gate> gate = Gate::kClosed;

  // On the group's loop. `pass` counts the group's updates.

  // Takes in what has happened since the last time. True if that may matter to a waiting call.
  bool Look(TimePoint now, uint64_t pass);
  // Opens a connection, as soon as its pacing allows.
  void Dial(TimePoint now);
  // For the answer to its name's lookup. A failure ends a dial that waited for it.
  void NoteResolved(const Status& outcome, TimePoint now, uint64_t pass);

  bool is_open() const { return is_open_; }
  bool is_dialing() const { return dial_ != Dialing::kNo; }
  bool is_slow() const { return is_dialing() && slow_at_ == kNoDeadline; }
  // Its name has yet to be resolved for the first time, and is not slow about it. Calls wait for that, so that they do
  // not choose among only some of the addresses.
  bool is_awaited() const { return peer_ == nullptr && !is_aside_; }
  // It has been set aside for long enough to be dialed again.
  bool is_due(TimePoint now) const { return is_aside_ && !is_dialing() && due_at_ <= now; }
  Duration pause_left(TimePoint now) const { return dial_ > Dialing::kPausing ? Duration() : pacing_.PauseLeft(now); }
  bool HasFailedSince(uint64_t pass) const { return failed_in_ > pass; }
  const Status& dial_failure() const { return dial_failure_; }

  // When Look next has something to do, by the clock, and after what pause.
  TimePoint NextLook(TimePoint now) const;
  Duration NextPause(TimePoint now) const { return dial_ == Dialing::kPausing ? pacing_.PauseLeft(now) : kNoTimeout; }

 private:
  enum class Dialing { kNo, kPausing, kResolving, kConnecting };

  void BeginDial(TimePoint now);
  void Connect();
  void FailDial(const Status& cause, TimePoint now, uint64_t pass);
  void SetAside(TimePoint now);
  void Record(const Status& failure);
  bool HasFreshLatency(TimePoint now) const;

  const Address name_;
  const Address address_;
  const std::shared_ptr<Peer> peer_;
  NameLookup* const lookup_;
  std::atomic<int> strikes_ = 0;
  std::atomic<int> times_aside_ = 0;  // Since its last answer.

  alignas(64) std::atomic<size_t> calls_in_flight_ = 0;
  std::atomic<Duration> latency_{};
  std::atomic<TimePoint> measured_at_{};

  // They change on the loop, and any thread reads them.
  alignas(64) std::atomic<bool> is_open_ = false;
  std::atomic<bool> is_aside_ = false;
  std::atomic<Dialing> dial_ = Dialing::kNo;

  // On the loop.
  TimePoint slow_at_ = kNoDeadline;
  TimePoint due_at_ = kNoDeadline;
  bool was_dialed_since_resolved_ = false;
  Backoff pacing_;
  uint64_t failed_in_ = 0;
  Status dial_failure_;

  mutable Mutex mutex_;
  uint64_t failures_ KRPC_GUARDED_BY(mutex_) = 0;
  Status last_failure_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
