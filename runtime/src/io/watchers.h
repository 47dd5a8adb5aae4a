// What an EventLoop waits for. Use these on their loop only, and stop them there before another thread destroys them.
// A callback may destroy its own watcher or timer.
#pragma once

#include <krpc/export.h>

#include <ev.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "io/event_loop.h"

namespace krpc::internal {

class KRPC_EXPORT IoWatcher {
 public:
  enum Direction { kRead = EV_READ, kWrite = EV_WRITE };

  IoWatcher(EventLoop& loop, Direction direction, std::function<void()> on_ready);
  IoWatcher(const IoWatcher&) = delete;
  IoWatcher& operator=(const IoWatcher&) = delete;
  ~IoWatcher() { Stop(); }

  // A watcher serves one descriptor all its life. Each of these may be repeated.
  void Start(int fd);
  void Stop();

 private:
  EventLoop& loop_;
  const int direction_;
  const std::function<void()> on_ready_;
  ev_io watcher_{};
};

class KRPC_EXPORT LoopTimer {
 public:
  explicit LoopTimer(EventLoop& loop) : loop_(loop) {}
  LoopTimer(const LoopTimer&) = delete;
  LoopTimer& operator=(const LoopTimer&) = delete;
  ~LoopTimer() { Cancel(); }

  // Runs `on_due` once, in place of whatever was set before. A loop that stops drops it.
  void Set(TimePoint when, std::function<void()> on_due);
  void Cancel() { Take(); }
  bool is_set() const { return on_due_ != nullptr; }

 private:
  friend class EventLoop;

  std::function<void()> Take();

  EventLoop& loop_;
  std::function<void()> on_due_;  // Empty unless the timer is set.
  std::multimap<TimePoint, LoopTimer*>::iterator position_;
};

// A pause between tries, which ends by the loop's clock or in real time, whichever is first. So nothing waits for ever
// on a test's clock that stands still, nor longer than it must on one that jumps.
class KRPC_EXPORT PacingTimer {
 public:
  explicit PacingTimer(EventLoop& loop);
  ~PacingTimer() { Cancel(); }

  // Runs `on_due` once, in place of whatever was set before.
  void Set(Duration pause, std::function<void()> on_due);
  // The same, but the loop's clock cannot end the pause.
  void SetInRealTime(Duration pause, std::function<void()> on_due);
  void Cancel();

 private:
  void Fire();

  EventLoop& loop_;
  LoopTimer by_clock_;
  ev_timer in_real_time_{};
  std::function<void()> on_due_;
};

// A task that is always the same. To raise it allocates nothing, and so cannot fail.
class KRPC_EXPORT LoopSignal {
 public:
  LoopSignal(EventLoop& loop, std::function<void()> task) : loop_(loop), task_(std::move(task)) {}

  // Any thread may call this. The task runs once for all the times that it was raised meanwhile, unless the loop has
  // stopped. `share_owner` gives what keeps this object alive until then.
  void Raise(const auto& share_owner) {
    if (raised_ || raised_.exchange(true)) return;
    owner_ = share_owner();
    if (!loop_.Push(*this)) owner_ = nullptr;
  }

 private:
  friend class EventLoop;

  void Run();

  EventLoop& loop_;
  const std::function<void()> task_;
  std::atomic<bool> raised_ = false;
  std::shared_ptr<const void> owner_;
  LoopSignal* next_ = nullptr;
};

}  // namespace krpc::internal
