#include <krpc/io_threads.h>

#include <utility>

#include "base/time.h"
#include "base/user_code.h"
#include "io/loop_group.h"
#include "io/timer.h"

namespace krpc {
namespace {

std::function<void()> Marked(const char* kind, std::function<void()> task) {
  return [kind, task = std::move(task)]() mutable {
    const internal::ApplicationCode running(kind);
    // It is destroyed here too, as that is when a coroutine which sleeps resumes.
    if (task) std::exchange(task, nullptr)();
  };
}

}  // namespace

IoThreads::IoThreads(IoOptions options)
    : group_(std::make_shared<internal::LoopGroup>(options.clock ? std::move(options.clock)
                                                                 : std::make_shared<internal::SteadyClock>())) {
  group_->Start(options.threads, options.busy_poll);
}

IoThreads::~IoThreads() { group_->Stop(); }

const Status& IoThreads::status() const { return group_->status(); }

bool IoThreads::OnIoThread() { return internal::EventLoop::OnAnyLoop(); }

TimePoint IoThreads::Now() const { return group_->Now(); }

void IoThreads::Execute(std::function<void()> task) {
  const std::shared_ptr<internal::EventLoop> loop = group_->NextLoop();
  std::function<void()> marked = Marked("a task given to IoThreads::Execute", std::move(task));
  if (loop != nullptr && loop->Post(std::move(marked))) return;
  internal::RunLoggingExceptions("a task", marked);  // NOLINT(bugprone-use-after-move): Post left it.
}

Timer IoThreads::RunAfter(TimeLimit delay, std::function<void()> task) {
  return RunAt(internal::After(Now(), delay), std::move(task));
}

Timer IoThreads::RunAt(TimePoint when, std::function<void()> task) {
  const std::shared_ptr<internal::EventLoop> loop = group_->NextLoop();
  return loop == nullptr ? Timer() : internal::TimerState::Start(loop, when, Marked("a timer", std::move(task)));
}

Task<Status> IoThreads::SleepFor(TimeLimit delay) {
  KRPC_CO_RETURN_IF_ERROR(status());
  const internal::TaskPromise* const task = co_await internal::ThisTask();
  const std::stop_token& stop = task->context->stop;
  internal::Rendezvous ended;
  bool rang = false;
  if (!stop.stop_requested()) {
    // The wait ends when the timer's task is destroyed, which happens whether that has run or been dropped.
    std::shared_ptr<bool> ringer(&rang, [&ended](bool* /*rang*/) { ended.Set(); });
    const Timer timer = RunAfter(delay, [ringer = std::move(ringer)] { *ringer = true; });
    const std::stop_callback<std::function<void()>> on_stop(stop, [timer] { timer.Cancel(); });
    co_await ended;
  }
  if (rang) co_return Status::OK();
  co_return stop.stop_requested() ? internal::TaskStopped() : Status::Aborted("the I/O threads have stopped");
}

}  // namespace krpc
