#include "client/backend.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/time.h"
#include "call/meters.h"

namespace krpc::internal {
namespace {

// How long an address has to connect before the next is tried beside it, as RFC 8305 advises.
constexpr Duration kHeadStart = std::chrono::milliseconds(250);

// A time-out or a full queue can be chance, so it takes this many in a row.
constexpr int kStrikesToSetAside = 3;
constexpr Duration kFirstTimeAside = std::chrono::milliseconds(250);
constexpr Duration kLongestTimeAside = std::chrono::seconds(5);

// A slow server that is never called would never be found to have mended. So its latency is measured afresh after so
// many times that latency, which keeps such calls well below one in a hundred.
constexpr int kLatenciesUntilStale = 100;
constexpr Duration kLongestUntilStale = std::chrono::seconds(10);
constexpr int kSamplesInAverage = 4;

}  // namespace

Backend::Backend(Address name, Address address, std::shared_ptr<Peer> peer, NameLookup* lookup)
    : name_(std::move(name)),
      address_(std::move(address)),
      peer_(std::move(peer)),
      lookup_(lookup),
      pacing_(Backoff::ForReconnecting()) {}

bool Backend::Matches(const Address& wanted) const {
  return wanted == name_ || (peer_ != nullptr && wanted == peer_->endpoint());
}

bool Backend::HasFreshLatency(TimePoint now) const {
  const Duration lifetime = std::min(latency(), kLongestUntilStale / kLatenciesUntilStale) * kLatenciesUntilStale;
  return latency() > Duration::zero() && now <= After(measured_at_.load(std::memory_order_relaxed), lifetime);
}

bool Backend::IsLessLoadedThan(const Backend& other, TimePoint now) const {
  const size_t ours = calls_in_flight();
  const size_t theirs = other.calls_in_flight();
  if (ours == 0 && !HasFreshLatency(now)) return true;
  if (theirs == 0 && !other.HasFreshLatency(now)) return false;
  if (latency() == Duration::zero() || other.latency() == Duration::zero()) return ours < theirs;
  return latency() * static_cast<double>(ours + 1) < other.latency() * static_cast<double>(theirs + 1);
}

// Two threads may lose one another's sample, which an average can bear.
void Backend::NoteLatency(Duration sample, TimePoint now) {
  const Duration average = HasFreshLatency(now) ? latency() + (sample - latency()) / kSamplesInAverage : sample;
  latency_.store(std::max(average, Duration(1)), std::memory_order_relaxed);
  measured_at_.store(now, std::memory_order_relaxed);
}

bool Backend::NoteFailedCall(const Status& failure) {
  Record(failure);
  const RemoteError* const error = failure.remote_error();
  const bool is_out_of_service = error != nullptr && error->code() != RpcErrorCode::kServerTooBusy;
  return (strikes_ += is_out_of_service ? kStrikesToSetAside : 1) >= kStrikesToSetAside;
}

void Backend::Record(const Status& failure) {
  const MutexLock lock(mutex_);
  ++failures_;
  last_failure_ = failure;
}

ClientStats::Destination Backend::Describe() const {
  using State = ClientStats::Destination::State;
  ClientStats::Destination stats{.address = address_};
  if (is_dialing()) stats.state = State::kConnecting;
  if (is_open_) stats.state = State::kConnected;
  if (is_aside_) stats.state = State::kSetAside;
  if (peer_ != nullptr) stats.calls_in_flight = peer_->CountCalls();
  const MutexLock lock(mutex_);
  stats.failures = failures_;
  if (!last_failure_.ok()) stats.last_error = ErrorText(last_failure_);
  return stats;
}

bool Backend::Look(TimePoint now, uint64_t pass) {
  const auto state = [this] { return std::tuple(is_open(), is_aside(), is_dialing(), is_slow()); };
  const auto before = state();
  if (dial_ == Dialing::kPausing && pacing_.PauseLeft(now) == Duration::zero()) BeginDial(now);
  if (dial_ == Dialing::kResolving) lookup_->Start();  // In case an answer was lost for want of memory.
  const Peer::Condition peer = peer_ != nullptr ? peer_->TakeCondition(now) : Peer::Condition();
  is_open_ = peer.is_open;
  if (is_open_ && is_dialing()) {
    dial_ = Dialing::kNo;
    pacing_.NoteSuccess();
    is_aside_ = false;
  } else if (dial_ == Dialing::kConnecting && !peer.is_opening) {
    FailDial(peer.failure, now, pass);
  } else if (is_dialing() && slow_at_ <= now) {
    slow_at_ = kNoDeadline;
    SetAside(now);
  }
  if (is_open_ && is_due(now)) is_aside_ = false;

  if (!peer.trouble.ok()) Record(peer.trouble);
  const bool has_struck_out = strikes_ >= kStrikesToSetAside && strikes_.exchange(0) != 0;
  if (!peer.trouble.ok() || (has_struck_out && !is_aside_)) SetAside(now);
  return state() != before;
}

void Backend::Dial(TimePoint now) {
  if (is_dialing() || is_open_) return;
  dial_ = Dialing::kPausing;
  slow_at_ = After(now, kHeadStart);
  if (pacing_.PauseLeft(now) == Duration::zero()) BeginDial(now);
}

// An address that is dialed a second time has lost its connection or never had one, so its server may have moved.
void Backend::BeginDial(TimePoint now) {
  if (lookup_ == nullptr || (peer_ != nullptr && !was_dialed_since_resolved_ && now < lookup_->expires_at())) {
    return Connect();
  }
  lookup_->Start();
  dial_ = Dialing::kResolving;
}

void Backend::Connect() {
  peer_->Connect();
  dial_ = Dialing::kConnecting;
  was_dialed_since_resolved_ = true;
}

void Backend::NoteResolved(const Status& outcome, TimePoint now, uint64_t pass) {
  if (outcome.ok()) was_dialed_since_resolved_ = false;
  if (dial_ == Dialing::kResolving) outcome.ok() ? Connect() : FailDial(outcome, now, pass);
}

// An OK `cause` is for a connection that opened, and was let go before it was used.
void Backend::FailDial(const Status& cause, TimePoint now, uint64_t pass) {
  const bool is_hidden = dial_ == Dialing::kConnecting && peer_->endpoint() != address_;
  dial_ = Dialing::kNo;
  pacing_.NoteFailure(now);
  if (cause.ok()) return;
  dial_failure_ = (is_hidden ? cause.Prepend("at " + peer_->endpoint().ToString()) : cause).WithAddress(address_);
  failed_in_ = pass;
  Record(dial_failure_);
  SetAside(now);
}

void Backend::SetAside(TimePoint now) {
  const int doublings = std::min(times_aside_.load(), 8);
  times_aside_ = doublings + 1;
  due_at_ = After(now, WithJitter(std::min(kFirstTimeAside * (1 << doublings), kLongestTimeAside)));
  is_aside_ = true;
}

TimePoint Backend::NextLook(TimePoint now) const {
  if (is_dialing()) return slow_at_;
  return is_aside_ && due_at_ > now ? due_at_ : kNoDeadline;
}

}  // namespace krpc::internal
