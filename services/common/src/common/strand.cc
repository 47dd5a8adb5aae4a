#include "common/strand.h"

#include "base/user_code.h"

namespace krpc::common {

void Strand::Defer(std::function<void()> task) {
  deferred_.push_back(std::move(task));
  if (!std::exchange(scheduled_, true)) ScheduleDeferred();
}

void Strand::DeferUrgent(std::function<void()> task) {
  urgent_.push_back(std::move(task));
  if (!std::exchange(scheduled_, true)) ScheduleDeferred();
}

void Strand::ScheduleDeferred() {
  environment_->RunAt(Now(), [self = shared_from_this()] { self->RunDeferred(); });
}

void Strand::RunDeferred() {
  // A slice at a time, so that the thread's connections and timers get their turn.
  constexpr int kRoundsInSlice = 64;
  std::vector<std::function<void()>> tasks;
  for (int round = 0;; ++round) {
    {
      const auto lock = Lock();
      scheduled_ = !urgent_.empty() || !deferred_.empty();
      if (!scheduled_) return unscheduled_.notify_all();
      if (round == kRoundsInSlice) return ScheduleDeferred();
      tasks.swap(urgent_);
      if (!deferred_.empty()) {
        tasks.push_back(std::exchange(deferred_.front(), nullptr));
        deferred_.pop_front();
      }
    }
    for (std::function<void()>& task : tasks) {
      internal::RunLoggingExceptions("a callback of a service", task);
      task = nullptr;
    }
    tasks.clear();
  }
}

void Strand::AwaitDeferred() {
  if (IoThreads::OnIoThread()) return;
  std::unique_lock lock(mutex_);
  unscheduled_.wait(lock, [this] { return !scheduled_; });
}

// Only the alarm owns it, so a timer that was already waiting for the lock finds it gone.
struct Alarm::State {
  ~State() { cancel(); }

  TimePoint due;
  Environment::Canceller cancel = [] {};
};

Alarm::Alarm(Strand& strand, TimePoint when, std::function<void()> logic) : state_(std::make_shared<State>(when)) {
  auto ring = [weak = std::weak_ptr(state_), logic = std::move(logic)] {
    if (const std::shared_ptr<State> state = weak.lock()) {
      state->due = kNoDeadline;
      logic();
    }
  };
  state_->cancel = strand.environment().RunAt(when, strand.Bind(std::move(ring)));
}

void Alarm::RingBy(Strand& strand, TimePoint when, std::function<void()> logic) {
  if (when < (state_ != nullptr ? state_->due : kNoDeadline)) *this = Alarm(strand, when, std::move(logic));
}

}  // namespace krpc::common
