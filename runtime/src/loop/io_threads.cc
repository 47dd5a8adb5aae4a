#include <krpc/io_threads.h>

#include <mutex>
#include <utility>

#include "base/time.h"
#include "base/user_code.h"
#include "loop/loop_group.h"
#include "loop/watchers.h"

namespace krpc {
namespace internal {

// Owned by its own timer's callback, and so by the loop, until that runs or is dropped.
struct TimerState {
  TimerState(std::shared_ptr<EventLoop> on, std::function<void()> to_run)
      : loop(std::move(on)), timer(*loop), task(std::move(to_run)) {}

  std::function<void()> TakeTask() {
    const std::lock_guard lock(mutex);
    return std::exchange(task, nullptr);
  }

  const std::shared_ptr<EventLoop> loop;
  LoopTimer timer;
  std::mutex mutex;
  std::function<void()> task;
};

}  // namespace internal

bool Timer::Cancel() const {
  const std::shared_ptr<internal::TimerState> state = state_.lock();
  if (state == nullptr || !state->TakeTask()) return false;
  state->loop->Post([state] { state->timer.Cancel(); });
  return true;
}

IoThreads::IoThreads(IoOptions options)
    : group_(std::make_shared<internal::LoopGroup>(options.clock ? std::move(options.clock)
                                                                 : std::make_shared<internal::SteadyClock>())) {
  group_->Start(options.threads);
}

IoThreads::~IoThreads() { group_->Stop(); }

const Status& IoThreads::status() const { return group_->status(); }

bool IoThreads::OnIoThread() { return internal::EventLoop::OnAnyLoop(); }

TimePoint IoThreads::Now() const { return group_->Now(); }

void IoThreads::Execute(std::function<void()> task) {
  const std::shared_ptr<internal::EventLoop> loop = group_->NextLoop();
  if (loop != nullptr && loop->Post(std::move(task))) return;
  internal::RunLoggingExceptions("a task", task);  // NOLINT(bugprone-use-after-move): Post left it.
}

Timer IoThreads::RunAfter(Duration delay, std::function<void()> task) {
  return RunAt(internal::After(Now(), delay), std::move(task));
}

Timer IoThreads::RunAt(TimePoint when, std::function<void()> task) {
  const std::shared_ptr<internal::EventLoop> loop = group_->NextLoop();
  if (loop == nullptr) return {};
  auto state = std::make_shared<internal::TimerState>(loop, std::move(task));
  Timer timer(state);
  loop->Post([state = std::move(state), when] {
    state->timer.Set(when, [state] {
      if (const std::function<void()> due = state->TakeTask()) due();
    });
  });
  return timer;
}

IoThreads::Sleep IoThreads::SleepFor(Duration delay) { return {this, delay}; }

void IoThreads::Sleep::await_suspend(std::coroutine_handle<> coroutine) {
  // The coroutine resumes when the task is destroyed, which happens whether the task has run or been dropped.
  status_ = Status::Aborted("the I/O threads have stopped");
  std::shared_ptr<Sleep> resumer(this, [coroutine](Sleep* /*sleep*/) { coroutine.resume(); });
  io_->RunAfter(delay_, [resumer = std::move(resumer)] { resumer->status_ = {}; });
}

}  // namespace krpc
