#pragma once

#include <ev.h>
#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/result.h>

#include <atomic>
#include <cassert>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "io/descriptor.h"
#include "io/polling.h"
#include "io/stall_record.h"

namespace krpc::internal {

class LoopSignal;
class LoopTimer;

// Work that is usually quick but may block. The thread that drives a loop steps away from it to do this, which is
// cheaper than waking another thread. See LoopGroup for what happens if it stays away.
class OffLoopWork : public std::enable_shared_from_this<OffLoopWork> {
 public:
  virtual ~OffLoopWork() = default;

  // Does as much as is quick, off the loop. True if it wants another turn.
  virtual bool RunBriefly() = 0;

  // Hands all that is left to other threads. RunBriefly may still be running.
  virtual void HandOver() = 0;
};

// A libev loop with a queue of tasks and timers on our clock. One thread at a time drives it, and code is "on the loop"
// while it runs on that thread. Watchers, timers and off-loop work may be touched only there.
class KRPC_EXPORT EventLoop {
 public:
  using Task = std::function<void()>;

  struct Settings {
    size_t index = 0;
    std::shared_ptr<Clock> clock;
    std::optional<Duration> busy_poll;    // See IoOptions.
    std::function<void()> wake_watchdog;  // See StallRecord.
  };

  static Result<std::shared_ptr<EventLoop>> Create(Settings settings);
  EventLoop(struct ev_loop* loop, Doorbell doorbell, Settings settings);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  // Any thread may call these.

  // Null off the loops.
  static EventLoop* Current() { return current; }
  static bool OnAnyLoop() { return current != nullptr; }
  bool IsCurrent() const { return current == this; }
  void AssertCurrent() const { assert(IsCurrent()); }

  // Its place in its group.
  size_t index() const { return index_; }
  TimePoint Now() const { return clock_->Now(); }
  StallRecord& stall_record() { return stall_record_; }

  // Runs `task` on the loop, after those posted before. False, with `task` untouched, once the loop has stopped.
  bool Post(Task&& task);

  // Returns once `task` has run, or at once if the loop has stopped. Not for use on a loop.
  void PostAndWait(const Task& task);

  // Makes Poll return false.
  void RequestStop();

  // Whether a socket has been ready since this was last asked.
  bool TakeWasBusy() { return was_busy_.exchange(false, std::memory_order_relaxed); }

  // On the loop.

  void AddOffLoopWork(OffLoopWork& work);

  // After closing a watched descriptor that has a duplicate. libev leaves it in the epoll set, and at its next event
  // would act on the number, which may be another's by then. So this has the set made anew.
  void ForgetClosedDescriptors() { ev_loop_fork(loop_); }

  // For the thread that drives the loop.

  void Enter() { current = this; }
  static void Leave() { current = nullptr; }
  void RunTasks();
  // Waits for something to do, and runs watchers and timers. False if the loop has now stopped for good.
  bool Poll();
  std::vector<std::shared_ptr<OffLoopWork>>& off_loop_work() { return off_loop_work_; }
  void HandOverWork();

 private:
  friend class IoWatcher;
  friend class LoopSignal;
  friend class LoopTimer;
  friend class PacingTimer;

  bool Push(LoopSignal& signal);
  bool TakeNeedsWakeUpLocked() KRPC_REQUIRES(mutex_);
  void NoteWork();
  void StartWatching(ev_io& watcher);
  void RestartIfRefused(ev_io& watcher, int events);
  bool KeepsPolling();
  void SetAlarm();
  void RunDueTimers();
  void Finish();

  static constinit inline thread_local EventLoop* current = nullptr;

  struct ev_loop* const loop_;
  const Doorbell doorbell_;  // Not ev_async, which aborts the process if it cannot get a descriptor.
  const size_t index_;
  const std::shared_ptr<Clock> clock_;
  const std::optional<Duration> busy_poll_;
  StallRecord stall_record_;
  std::atomic<bool> was_busy_ = false;
  std::atomic<TimePoint> next_timer_ = kNoDeadline;  // As of the last sleep.

  // On the loop.
  bool had_work_ = false;
  bool has_new_watcher_ = false;            // libev would sleep before it told us that epoll had refused one.
  std::optional<TimePoint> polling_until_;  // In real time, whatever the clock.
  SpinCredit spin_credit_;
  ev_io doorbell_watcher_{};
  ev_timer alarm_{};
  std::optional<TimePoint> alarm_at_;
  TimePoint alarm_set_at_;
  Duration shortest_alarm_{};
  std::multimap<TimePoint, LoopTimer*> timers_;
  std::vector<Task> running_tasks_;
  std::vector<std::shared_ptr<OffLoopWork>> off_loop_work_;

  alignas(64) Mutex mutex_;
  std::vector<Task> tasks_ KRPC_GUARDED_BY(mutex_);
  LoopSignal* signals_ KRPC_GUARDED_BY(mutex_) = nullptr;
  LoopSignal** signals_end_ KRPC_GUARDED_BY(mutex_) = &signals_;
  bool needs_wake_up_ KRPC_GUARDED_BY(mutex_) = false;
  bool stop_requested_ KRPC_GUARDED_BY(mutex_) = false;
  bool stopped_ KRPC_GUARDED_BY(mutex_) = false;
};

// Marks a stretch of the application's code, which should not block if it is on a loop. Off the loops it does nothing.
class ApplicationCode {
 public:
  // `kind` is a literal, such as "a timer". The start of `name` is copied.
  explicit ApplicationCode(const char* kind, std::string_view name = {}) {
    if (EventLoop* const loop = EventLoop::Current(); loop != nullptr && loop->stall_record().Begin(kind, name)) {
      record_ = &loop->stall_record();
    }
  }
  ApplicationCode(const ApplicationCode&) = delete;
  ApplicationCode& operator=(const ApplicationCode&) = delete;
  ~ApplicationCode() {
    if (record_ != nullptr) record_->End();
  }

 private:
  StallRecord* record_ = nullptr;
};

}  // namespace krpc::internal
