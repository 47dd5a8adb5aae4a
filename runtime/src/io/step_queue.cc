#include "io/step_queue.h"

#include <list>
#include <utility>

#include "base/user_code.h"
#include "io/event_loop.h"

namespace krpc::internal {

void RunHere(std::function<void()> step) {
  constexpr int kDeepest = 16;
  thread_local int depth = 0;
  thread_local std::list<std::function<void()>>* put_off = nullptr;
  if (depth == kDeepest) return put_off->push_back(std::move(step));

  std::list<std::function<void()>> later;
  auto* const outer = std::exchange(put_off, &later);
  ++depth;
  const ApplicationCode running("a coroutine");
  RunLoggingExceptions("a task", step);
  for (; !later.empty(); later.pop_front()) RunLoggingExceptions("a task", later.front());
  --depth;
  put_off = outer;
}

void StepQueue::Execute(std::function<void()> step) {
  MutexLock lock(mutex_);
  const bool is_closed = closed_;
  if (!is_closed) steps_.push_back(std::exchange(step, nullptr));
  lock.Unlock();
  is_closed ? RunHere(std::move(step)) : changed_.NotifyOne();
}

void StepQueue::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  changed_.NotifyOne();
}

void StepQueue::RunUntilClosed() {
  const MutexLock lock(mutex_);
  while (!closed_ || !steps_.empty()) {
    if (steps_.empty()) {
      changed_.Wait(mutex_);
      continue;
    }
    const std::function<void()> step = std::move(steps_.front());
    steps_.pop_front();
    const MutexUnlock unlock(mutex_);
    step();
  }
}

}  // namespace krpc::internal
