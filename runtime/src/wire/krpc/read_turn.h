#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <utility>

#include "base/mutex.h"
#include "call/sink.h"
#include "io/polling.h"
#include "io/socket.h"
#include "io/watchers.h"

namespace krpc::internal {

// Which thread reads a client's connection, and how its blocking callers wait.
//
// One thread at a time has the turn. That is the loop while there are asynchronous calls. While there are only blocking
// ones, the loop lends it to their callers, who pass it among themselves: a caller that reads its own response needs no
// other thread to wake it. A caller whose response is slow gives the turn back and sleeps, so it can always be woken to
// be cancelled, and an idle turn goes back too, so that the loop notices a close.
class ReadTurn {
 public:
  enum class Received { kNothing, kBytes, kFailure };

  // The connection, for one thread that has the turn.
  class Reader {
   public:
    virtual ~Reader() = default;

    // Reads the socket once, and keeps the responses. After a failure the connection is lost.
    virtual Received Receive(Socket::Waiting waiting) = 0;
    // Completes their calls.
    virtual void Deliver() = 0;
  };

  // `watch` must have the loop watch the socket again. It is called on any thread, and must not throw.
  ReadTurn(EventLoop& loop, const Socket& socket, std::optional<Duration> busy_poll, std::function<void()> watch)
      : loop_(loop), socket_(socket), busy_poll_(busy_poll), watch_(std::move(watch)), reclaim_timer_(loop) {}

  // Under the lane's lock, as a call enters its table or leaves it.
  void Add(CallControl& call, WakeBatch& wake);
  void Remove(CallControl& call, WakeBatch& wake);

  // On the loop, which has just read a response for a blocking caller. If this is true, it must stop watching.
  bool Lend();
  // On the loop, once the connection has closed.
  void Stop() { reclaim_timer_.Cancel(); }

  // See CallHolder::WaitFor. The first is for a caller that was not offered the turn.
  void Wait(CallControl& call);
  void Read(CallControl& call, Reader& reader);

  // Blocking callers that were answered together are likely to call again. So each leaves its frame for the last of
  // them to write, and one system call serves them all. NoteAwake is true for that last one.
  void NoteWaking(CallControl& call);
  bool NoteAwake() { return --callers_waking_ == 0; }
  bool has_callers_waking() const { return callers_waking_ > 0; }

 private:
  class Held;

  enum class State {
    kLoop,
    kFree,     // Lent, and there are no calls.
    kOffered,  // To `reader_`, whose thread has yet to take it.
    kTaken,
    kLost,  // The connection has failed, and nobody may read it.
  };

  bool Poll(const auto& found);
  Received Await(CallControl& call, Reader& reader);
  void PassLocked(WakeBatch& wake) KRPC_REQUIRES(mutex_);
  void ReturnToLoopLocked() KRPC_REQUIRES(mutex_);
  void SetReclaimTimer();

  EventLoop& loop_;
  const Socket& socket_;
  const std::optional<Duration> busy_poll_;
  const std::function<void()> watch_;
  LoopTimer reclaim_timer_;
  YieldingPoll poll_;
  SpinCredit spin_credit_;  // Goes with the turn.

  std::atomic<size_t> callers_waking_ = 0;
  // They change under the lane's lock.
  std::atomic<size_t> asynchronous_calls_ = 0;
  std::atomic<size_t> blocking_calls_ = 0;
  std::atomic<size_t> overtaking_ = 0;  // It rises when a blocking call ends before an older one, and else halves.

  Mutex mutex_;
  State state_ KRPC_GUARDED_BY(mutex_) = State::kLoop;
  CallControl* newest_blocking_ KRPC_GUARDED_BY(mutex_) = nullptr;
  int lendings_to_skip_ KRPC_GUARDED_BY(mutex_) = 0;
  std::optional<bool> socket_can_wait_ KRPC_GUARDED_BY(mutex_);
  std::atomic<const CallControl*> reader_ = nullptr;  // It changes under the lock. Null once that call has left.
};

}  // namespace krpc::internal
