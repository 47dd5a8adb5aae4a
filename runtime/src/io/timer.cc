#include "io/timer.h"

#include <utility>

namespace krpc {
namespace internal {

Timer TimerState::Start(const std::shared_ptr<EventLoop>& loop, TimePoint when, std::function<void()> task) {
  auto state = std::make_shared<TimerState>(loop, std::move(task));
  Timer timer(state);
  loop->Post([state = std::move(state), when] {
    state->timer_.Set(when, [state] {
      if (const std::function<void()> due = state->TakeTask()) due();
    });
  });
  return timer;
}

std::function<void()> TimerState::TakeTask() {
  const MutexLock lock(mutex_);
  return std::exchange(task_, nullptr);
}

}  // namespace internal

bool Timer::Cancel() const {
  const std::shared_ptr<internal::TimerState> state = state_.lock();
  if (state == nullptr || !state->TakeTask()) return false;
  state->loop_->Post([state] { state->timer_.Cancel(); });
  return true;
}

}  // namespace krpc
