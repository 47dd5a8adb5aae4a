#include "io/event_loop.h"

#include <glog/logging.h>

#include <algorithm>
#include <cerrno>
#include <future>
#include <thread>
#include <utility>

#include "base/text.h"
#include "base/user_code.h"
#include "io/watchers.h"

namespace krpc::internal {
namespace {

// About what it costs to sleep and be woken, with the waker's part.
constexpr Duration kLongestSpin = std::chrono::microseconds(35);

}  // namespace

Result<std::shared_ptr<EventLoop>> EventLoop::Create(Settings settings) {
  Result<Doorbell> doorbell = Doorbell::Create();
  if (!doorbell.ok()) return doorbell.status();
  struct ev_loop* loop = ev_loop_new(static_cast<unsigned>(EVBACKEND_EPOLL) | EVFLAG_NOENV);
  if (loop == nullptr) return SystemError("cannot create an event loop", errno);
  return std::make_shared<EventLoop>(loop, std::move(*doorbell), std::move(settings));
}

EventLoop::EventLoop(struct ev_loop* loop, Doorbell doorbell, Settings settings)
    : loop_(loop),
      doorbell_(std::move(doorbell)),
      index_(settings.index),
      clock_(std::move(settings.clock)),
      busy_poll_(settings.busy_poll),
      stall_record_(std::move(settings.wake_watchdog)) {
  ev_set_userdata(loop_, this);
  const auto on_ring = [](struct ev_loop* rung, ev_io* watcher, int events) {
    auto* const self = static_cast<EventLoop*>(ev_userdata(rung));
    self->RestartIfRefused(*watcher, events);
    self->doorbell_.Clear();
  };
  ev_io_init(&doorbell_watcher_, on_ring, doorbell_.fd(), EV_READ);
  ev_set_priority(&doorbell_watcher_, EV_MAXPRI);
  StartWatching(doorbell_watcher_);
  const auto on_alarm = [](struct ev_loop* rung, ev_timer* /*watcher*/, int /*events*/) {
    auto* const self = static_cast<EventLoop*>(ev_userdata(rung));
    self->alarm_at_.reset();
    // A clock that stands still is looked at ever more rarely, or a test that waits for idle threads would find none.
    const bool stood_still = self->Now() == self->alarm_set_at_;
    self->shortest_alarm_ = stood_still ? std::clamp<Duration>(4 * self->shortest_alarm_, std::chrono::milliseconds(1),
                                                               std::chrono::seconds(1))
                                        : Duration::zero();
  };
  ev_init(&alarm_, on_alarm);

  const std::lock_guard lock(clock_->mutex_);
  clock_->listeners_[this] = {[this] { Post([this] { alarm_at_.reset(); }); },
                              [this] { return next_timer_.load(std::memory_order_relaxed); }};
}

EventLoop::~EventLoop() {
  {
    const std::lock_guard lock(clock_->mutex_);
    clock_->listeners_.erase(this);
  }
  ev_loop_destroy(loop_);
}

bool EventLoop::Post(Task&& task) {
  MutexLock lock(mutex_);
  if (stopped_) return false;
  tasks_.push_back(std::move(task));
  const bool rings = TakeNeedsWakeUpLocked();
  lock.Unlock();
  if (rings) doorbell_.Ring();
  return true;
}

bool EventLoop::Push(LoopSignal& signal) {
  MutexLock lock(mutex_);
  if (stopped_) return false;
  signal.next_ = nullptr;
  *std::exchange(signals_end_, &signal.next_) = &signal;
  const bool rings = TakeNeedsWakeUpLocked();
  lock.Unlock();
  if (rings) doorbell_.Ring();
  return true;
}

void EventLoop::PostAndWait(const Task& task) {
  const auto ran = std::make_shared<std::packaged_task<void()>>(task);
  const std::future<void> done = ran->get_future();
  if (Post([ran] { (*ran)(); })) done.wait();
}

void EventLoop::RequestStop() {
  const MutexLock lock(mutex_);
  stop_requested_ = true;
  if (TakeNeedsWakeUpLocked()) doorbell_.Ring();
}

bool EventLoop::TakeNeedsWakeUpLocked() { return std::exchange(needs_wake_up_, false) && !IsCurrent(); }

void EventLoop::AddOffLoopWork(OffLoopWork& work) {
  AssertCurrent();
  const auto is_it = [&work](const std::shared_ptr<OffLoopWork>& added) { return added.get() == &work; };
  if (std::ranges::none_of(off_loop_work_, is_it)) off_loop_work_.push_back(work.shared_from_this());
}

void EventLoop::HandOverWork() {
  // What fails stays, for the next turn.
  RunLoggingExceptions("the runtime", [this] {
    for (; !off_loop_work_.empty(); off_loop_work_.pop_back()) off_loop_work_.back()->HandOver();
  });
}

void EventLoop::RunTasks() {
  MutexLock lock(mutex_);
  needs_wake_up_ = false;
  running_tasks_.swap(tasks_);
  LoopSignal* signal = std::exchange(signals_, nullptr);
  signals_end_ = &signals_;
  lock.Unlock();

  had_work_ |= !running_tasks_.empty() || signal != nullptr;
  for (Task& task : running_tasks_) RunLoggingExceptions("a task on an I/O thread", std::exchange(task, nullptr));
  running_tasks_.clear();
  while (signal != nullptr) std::exchange(signal, signal->next_)->Run();
}

bool EventLoop::Poll() {
  const bool polls = KeepsPolling();
  MutexLock lock(mutex_);
  if (stop_requested_) {
    stopped_ = true;
    lock.Unlock();
    Finish();
    return false;
  }
  const bool may_sleep = !std::exchange(has_new_watcher_, false) && !polls && tasks_.empty() && signals_ == nullptr &&
                         off_loop_work_.empty();
  needs_wake_up_ = may_sleep;
  lock.Unlock();

  if (may_sleep) SetAlarm();
  ev_run(loop_, may_sleep ? EVRUN_ONCE : EVRUN_NOWAIT);
  RunDueTimers();
  return true;
}

void EventLoop::NoteWork() {
  had_work_ = true;
  if (!was_busy_.load(std::memory_order_relaxed)) was_busy_.store(true, std::memory_order_relaxed);
}

void EventLoop::StartWatching(ev_io& watcher) {
  has_new_watcher_ |= !ev_is_active(&watcher);
  ev_io_start(loop_, &watcher);
}

// libev stops a watcher that epoll refuses. Its socket is sound, so no read or write would tell.
void EventLoop::RestartIfRefused(ev_io& watcher, int events) {
  if ((events & EV_ERROR) == 0) return;
  LOG_EVERY_T(ERROR, 10)
      << "epoll refused a descriptor, so it is polled: see free memory and fs.epoll.max_user_watches";
  ev_io_set(&watcher, watcher.fd, watcher.events);  // Or libev takes it that epoll has it already.
  StartWatching(watcher);
}

bool EventLoop::KeepsPolling() {
  if (std::exchange(had_work_, false)) {
    if (polling_until_) spin_credit_.NoteHit();
    polling_until_.reset();
    if (busy_poll_ ? *busy_poll_ > Duration::zero() : spin_credit_.AllowsSpin()) {
      polling_until_ = RealNow() + busy_poll_.value_or(kLongestSpin);
    }
  } else if (polling_until_ && RealNow() >= *polling_until_) {
    spin_credit_.NoteMiss();
    polling_until_.reset();
  } else if (polling_until_ && busy_poll_) {
    std::this_thread::yield();  // In case the thread that would bring work shares this core.
  }
  return polling_until_.has_value();
}

// The alarm only ends the wait. Which timers are due is decided by our clock, which need not follow libev's.
void EventLoop::SetAlarm() {
  const TimePoint earliest = timers_.empty() ? kNoDeadline : timers_.begin()->first;
  if (alarm_at_ == earliest) return;
  alarm_at_ = earliest;
  next_timer_.store(earliest, std::memory_order_relaxed);
  ev_timer_stop(loop_, &alarm_);
  if (earliest == kNoDeadline) return;
  ev_now_update(loop_);
  alarm_set_at_ = Now();
  const Duration wait =
      earliest > alarm_set_at_ ? std::max(earliest - alarm_set_at_, shortest_alarm_) : Duration::zero();
  ev_timer_set(&alarm_, std::chrono::duration<double>(wait).count(), 0);
  ev_timer_start(loop_, &alarm_);
}

void EventLoop::RunDueTimers() {
  if (timers_.empty()) return;
  const TimePoint now = Now();
  // The count keeps a timer that sets itself again for the past from holding up the loop.
  for (size_t left = timers_.size(); left > 0 && !timers_.empty() && timers_.begin()->first <= now; --left) {
    RunLoggingExceptions("a timer", timers_.begin()->second->Take());
  }
}

void EventLoop::Finish() {
  RunTasks();
  while (!timers_.empty()) timers_.begin()->second->Cancel();
  HandOverWork();
}

}  // namespace krpc::internal
