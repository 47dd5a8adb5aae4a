#include <krpc/event.h>

#include <cstdint>
#include <functional>
#include <list>

#include "base/mutex.h"

namespace krpc {
namespace internal {

// Tasks that wait in line.
class WaitingTasks {
 public:
  // Joins the line, unless `passes`, which runs under the lock.
  Task<Status> Wait(std::function<bool()> passes) {
    const TaskPromise* const task = co_await ThisTask();
    const std::stop_token& stop = task->context->stop;
    if (stop.stop_requested()) co_return TaskStopped();
    Waiter waiter;
    if (!Join(waiter, passes)) co_return Status::OK();
    const std::stop_callback on_stop(stop, [this, &waiter] { Leave(waiter); });
    co_await waiter.woken;
    co_return waiter.outcome;
  }

  // Runs `change` under the lock, and gives `outcome` to as many from the front as it says.
  void Wake(const auto& change, const Status& outcome = {}) {
    Line woken;
    MutexLock lock(mutex_);
    for (size_t left = change(line_.size()); left > 0; --left) {
      line_.front()->is_in_line = false;
      woken.splice(woken.end(), line_, line_.begin());
    }
    lock.Unlock();
    for (Waiter* waiter : woken) waiter->End(outcome);
  }

 private:
  struct Waiter;
  using Line = std::list<Waiter*>;
  struct Waiter {
    void End(const Status& status) {
      outcome = status;
      woken.Set();
    }

    Line::iterator place;
    bool is_in_line = true;
    Status outcome;
    Rendezvous woken;
  };

  bool Join(Waiter& waiter, const std::function<bool()>& passes) {
    const MutexLock lock(mutex_);
    if (passes()) return false;
    waiter.place = line_.insert(line_.end(), &waiter);
    return true;
  }

  void Leave(Waiter& waiter) {
    MutexLock lock(mutex_);
    if (!std::exchange(waiter.is_in_line, false)) return;
    line_.erase(waiter.place);
    lock.Unlock();
    waiter.End(TaskStopped());
  }

  Mutex mutex_;
  Line line_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace internal

struct Event::State {
  static Status Destroyed() { return Status::Aborted("the event was destroyed"); }

  static Task<Status> Wait(std::shared_ptr<State> self, uint64_t since) {
    bool was_destroyed = false;
    Task<Status> wait = self->waiting.Wait([&] {
      if (self->is_set || self->wakings != since) return true;
      return was_destroyed = self->is_destroyed;
    });
    const Status status = co_await wait;
    co_return was_destroyed ? Destroyed() : status;
  }

  void WakeAll(bool stays_set) {
    waiting.Wake([&](size_t all) {
      if (stays_set) is_set = true;
      ++wakings;
      return all;
    });
  }

  internal::WaitingTasks waiting;
  std::atomic<bool> is_set = false;
  std::atomic<uint64_t> wakings = 0;
  bool is_destroyed = false;  // Under the line's lock.
};

Event::Event() : state_(std::make_shared<State>()) {}

Event::~Event() {
  const auto destroy = [this](size_t all) {
    state_->is_destroyed = true;
    return all;
  };
  state_->waiting.Wake(destroy, State::Destroyed());
}

// Each works on a copy, as one who sees the change may destroy the event.
void Event::Set() { std::shared_ptr(state_)->WakeAll(/*stays_set=*/true); }

void Event::NotifyAll() { std::shared_ptr(state_)->WakeAll(/*stays_set=*/false); }

void Event::Reset() { state_->is_set = false; }

bool Event::is_set() const { return state_->is_set; }

Task<Status> Event::Wait() const {
  const uint64_t wakings = state_->wakings;
  return State::Wait(state_, state_->is_set ? wakings - 1 : wakings);
}

struct Semaphore::State {
  static Task<Result<Permit>> Acquire(std::shared_ptr<State> self) {
    Task<Status> wait = self->waiting.Wait([&free = self->free] {
      if (free == 0) return false;
      --free;
      return true;
    });
    KRPC_CO_RETURN_IF_ERROR(co_await wait);
    co_return Permit(std::move(self));
  }

  internal::WaitingTasks waiting;
  size_t free = 0;  // Under the line's lock. None is free while anyone waits.
};

Semaphore::Semaphore(size_t permits) : state_(std::make_shared<State>()) { state_->free = permits; }

Task<Result<Semaphore::Permit>> Semaphore::Acquire() { return State::Acquire(state_); }

Semaphore::Permit::~Permit() {
  if (state_ == nullptr) return;
  state_->waiting.Wake([this](size_t waiting) -> size_t {
    if (waiting > 0) return 1;
    ++state_->free;
    return 0;
  });
}

}  // namespace krpc
