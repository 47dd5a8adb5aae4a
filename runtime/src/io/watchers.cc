#include "io/watchers.h"

#include <utility>

#include "base/scope_guard.h"
#include "base/time.h"
#include "base/user_code.h"

namespace krpc::internal {

IoWatcher::IoWatcher(EventLoop& loop, Direction direction, std::function<void()> on_ready)
    : loop_(loop), direction_(direction), on_ready_(std::move(on_ready)) {
  const auto on_event = [](struct ev_loop* /*loop*/, ev_io* watcher, int events) {
    const auto* const self = static_cast<IoWatcher*>(watcher->data);
    self->loop_.RestartIfRefused(*watcher, events);
    self->loop_.NoteWork();
    // A copy, as the callback may destroy this object. No exception may unwind through libev.
    const std::function<void()> callback = self->on_ready_;
    RunLoggingExceptions("an I/O callback", callback);
  };
  ev_io_init(&watcher_, on_event, -1, direction_);
  watcher_.data = this;
}

void IoWatcher::Start(int fd) {
  loop_.AssertCurrent();
  if (watcher_.fd != fd) ev_io_set(&watcher_, fd, direction_);
  loop_.StartWatching(watcher_);
}

void IoWatcher::Stop() {
  if (!ev_is_active(&watcher_) && !ev_is_pending(&watcher_)) return;
  loop_.AssertCurrent();
  ev_io_stop(loop_.loop_, &watcher_);
}

void LoopTimer::Set(TimePoint when, std::function<void()> on_due) {
  loop_.AssertCurrent();
  const auto position = loop_.timers_.emplace(when, this);  // First, as it may fail.
  const std::function<void()> replaced = Take();
  on_due_ = std::move(on_due);
  position_ = position;
}

std::function<void()> LoopTimer::Take() {
  if (!on_due_) return nullptr;
  loop_.AssertCurrent();
  loop_.timers_.erase(position_);
  return std::exchange(on_due_, nullptr);
}

PacingTimer::PacingTimer(EventLoop& loop) : loop_(loop), by_clock_(loop) {
  const auto on_due = [](struct ev_loop* /*loop*/, ev_timer* timer, int /*events*/) {
    RunLoggingExceptions("a timer", [timer] { static_cast<PacingTimer*>(timer->data)->Fire(); });
  };
  ev_init(&in_real_time_, on_due);
  in_real_time_.data = this;
}

void PacingTimer::Set(Duration pause, std::function<void()> on_due) {
  SetInRealTime(pause, std::move(on_due));
  const OnException undo([this] { Cancel(); });
  by_clock_.Set(After(loop_.Now(), pause), [this] { Fire(); });
}

void PacingTimer::SetInRealTime(Duration pause, std::function<void()> on_due) {
  Cancel();
  on_due_ = std::move(on_due);
  ev_now_update(loop_.loop_);
  ev_timer_set(&in_real_time_, std::chrono::duration<double>(pause).count(), 0);
  ev_timer_start(loop_.loop_, &in_real_time_);
}

void PacingTimer::Cancel() {
  if (!on_due_) return;
  by_clock_.Cancel();
  ev_timer_stop(loop_.loop_, &in_real_time_);
  on_due_ = nullptr;
}

void PacingTimer::Fire() {
  const std::function<void()> on_due = on_due_;
  Cancel();
  on_due();
}

void LoopSignal::Run() {
  const std::shared_ptr<const void> owner = std::move(owner_);
  raised_ = false;
  RunLoggingExceptions("a task on an I/O thread", task_);
}

}  // namespace krpc::internal
