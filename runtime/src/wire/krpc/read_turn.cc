#include "wire/krpc/read_turn.h"

#include <algorithm>

#include "base/time.h"

namespace krpc::internal {
namespace {

constexpr Duration kReclaimPeriod = std::chrono::milliseconds(250);

// A lone caller spins for about as long as it would cost to sleep and be woken, at both ends.
constexpr Duration kLongestSpin = std::chrono::microseconds(60);

// Fewer callers than this do better to sleep than to take turns at the cores.
constexpr size_t kCrowd = 3;

// Responses that keep passing older calls show that some callers are in for a long wait, and so are no crowd.
constexpr size_t kTooMuchOvertaking = 8;
constexpr size_t kMostOvertaking = 64;

// Closer than this to its deadline, a caller cannot leave its wait to the kernel's ticks.
constexpr Duration kLongestTick = std::chrono::milliseconds(20);
constexpr Duration kExactWait = std::chrono::milliseconds(4);

// After a slow response the next are likely to be slow too, and each loan would only be given back.
constexpr int kLendingsToSkip = 16;

void Change(std::atomic<size_t>& count, int by) {
  count.store(count.load(std::memory_order_relaxed) + by, std::memory_order_relaxed);
}

}  // namespace

// The turn, while a caller has it. However that caller leaves, the turn does not go with it.
class ReadTurn::Held {
 public:
  Held(ReadTurn& turn, const CallControl& call) : turn_(turn) {
    const MutexLock lock(turn_.mutex_);
    is_held_ = turn_.state_ == State::kOffered && turn_.reader_ == &call;
    if (is_held_) turn_.state_ = State::kTaken;
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { Release(Received::kFailure); }

  // False if the offer had been taken back.
  explicit operator bool() const { return is_held_; }

  void Release(Received last) {
    if (!std::exchange(is_held_, false)) return;
    WakeBatch wake;
    const MutexLock lock(turn_.mutex_);
    const bool was_slow = turn_.reader_.exchange(nullptr) != nullptr;
    if (last == Received::kFailure) {
      turn_.state_ = State::kLost;
      turn_.socket_.ShutDown();
      turn_.watch_();  // The loop then finds the end of the stream, and closes the connection if nobody else has.
    } else if (was_slow) {
      turn_.lendings_to_skip_ = kLendingsToSkip;
      turn_.ReturnToLoopLocked();
    } else {
      turn_.PassLocked(wake);
    }
  }

 private:
  ReadTurn& turn_;
  bool is_held_ = false;
};

void ReadTurn::Add(CallControl& call, WakeBatch& wake) {
  Change(call.blocking() ? blocking_calls_ : asynchronous_calls_, 1);
  if (!call.blocking() && asynchronous_calls_.load(std::memory_order_relaxed) > 1) return;
  const MutexLock lock(mutex_);
  if (call.blocking()) {
    call.previous = nullptr;
    call.next = std::exchange(newest_blocking_, &call);
    if (call.next != nullptr) call.next->previous = &call;
  }
  if (state_ == State::kFree) PassLocked(wake);
}

void ReadTurn::Remove(CallControl& call, WakeBatch& wake) {
  Change(call.blocking() ? blocking_calls_ : asynchronous_calls_, -1);
  if (!call.blocking()) return;
  const MutexLock lock(mutex_);
  const size_t overtaking = overtaking_.load(std::memory_order_relaxed);
  overtaking_.store(call.next == nullptr ? overtaking / 2 : std::min(overtaking + 1, kMostOvertaking),
                    std::memory_order_relaxed);
  (call.previous != nullptr ? call.previous->next : newest_blocking_) = call.next;
  if (call.next != nullptr) call.next->previous = call.previous;
  if (reader_ != &call) return;
  reader_ = nullptr;
  if (state_ == State::kOffered) PassLocked(wake);
}

bool ReadTurn::Lend() {
  WakeBatch wake;
  const MutexLock lock(mutex_);
  if (asynchronous_calls_ > 0 || state_ != State::kLoop) return false;
  if (lendings_to_skip_ > 0) {
    --lendings_to_skip_;
    return false;
  }
  if (!socket_can_wait_) socket_can_wait_ = socket_.AllowWaiting();
  if (!*socket_can_wait_) return false;  // The loop goes on reading, which is only slower.
  SetReclaimTimer();
  PassLocked(wake);
  return true;
}

void ReadTurn::PassLocked(WakeBatch& wake) {
  if (asynchronous_calls_ > 0) return ReturnToLoopLocked();
  state_ = newest_blocking_ != nullptr ? State::kOffered : State::kFree;
  reader_ = newest_blocking_;
  if (newest_blocking_ != nullptr) newest_blocking_->OfferReading(wake);
}

void ReadTurn::ReturnToLoopLocked() {
  state_ = State::kLoop;
  watch_();
}

void ReadTurn::SetReclaimTimer() {
  reclaim_timer_.Set(After(loop_.Now(), kReclaimPeriod), [this] {
    const MutexLock lock(mutex_);
    if (state_ == State::kFree) ReturnToLoopLocked();
    if (state_ == State::kOffered || state_ == State::kTaken) SetReclaimTimer();
  });
}

void ReadTurn::NoteWaking(CallControl& call) {
  ++callers_waking_;
  call.ReportWaking();
}

// By default only callers in a crowd take turns at the cores. A lone one spins instead.
bool ReadTurn::Poll(const auto& found) {
  if (busy_poll_) return *busy_poll_ > Duration::zero() && PollUntil(RealNow() + *busy_poll_, found);
  const size_t callers = blocking_calls_ + callers_waking_;
  return asynchronous_calls_ == 0 && callers >= kCrowd && overtaking_ < kTooMuchOvertaking && poll_.Try(callers, found);
}

void ReadTurn::Wait(CallControl& call) {
  if (!Poll([&call] { return call.has_news(); })) call.Sleep();
}

void ReadTurn::Read(CallControl& call, Reader& reader) {
  Held turn(*this, call);
  if (!turn) return;
  Received last = Received::kBytes;
  while (last == Received::kBytes && reader_ == &call) {
    reader.Deliver();  // Which may end a wait for a stream.
    if (reader_ == &call) last = Await(call, reader);
  }
  // Before the last responses are delivered, so that their callers' next calls find the turn free.
  turn.Release(last);
  reader.Deliver();
}

ReadTurn::Received ReadTurn::Await(CallControl& call, Reader& reader) {
  const Duration left = call.TimeLeft();
  if (left <= Duration::zero()) return Received::kNothing;
  Received received = Received::kNothing;
  // The call may leave by a time-out or a cancel.
  const auto found = [&] {
    return reader_ != &call || (received = reader.Receive(Socket::Waiting::kNone)) != Received::kNothing;
  };
  const bool is_alone = !busy_poll_ && blocking_calls_ + callers_waking_ == 1;
  if (is_alone ? spin_credit_.Spin(kLongestSpin, found) : Poll(found)) return received;
  if (left > kLongestTick) return reader.Receive(Socket::Waiting::kOneTick);
  return socket_.WaitReadable(std::min(left, kExactWait)) ? reader.Receive(Socket::Waiting::kNone) : Received::kNothing;
}

}  // namespace krpc::internal
