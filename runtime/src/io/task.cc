#include <krpc/task.h>

#include <stdexcept>

#include "base/user_code.h"
#include "io/detached.h"
#include "io/event_loop.h"
#include "io/step_queue.h"

namespace krpc {
namespace {

internal::Detached RunDetached(Task<> task, internal::TaskContext context) {
  internal::TaskPromise* const self = co_await internal::ThisTask();
  self->own = std::move(context);
  co_await task;
}

// A coroutine that waits to be resumed, and then goes on with `task`. Its Detour destroys it.
struct Relay {
  struct promise_type {
    struct Finish : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        const internal::Continuation next = self.promise().task;
        if (!internal::EventLoop::OnAnyLoop()) return next.handle();
        next.Resume();
        return std::noop_coroutine();
      }
    };

    Relay get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    Finish final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}

    internal::Continuation task;
  };

  std::coroutine_handle<promise_type> coroutine;
};

Relay NewRelay() { co_return; }

Task<> Report(Task<>& task, std::exception_ptr& thrown, internal::StepQueue& steps) {
  try {
    co_await task;
  } catch (...) {
    thrown = std::current_exception();
  }
  steps.Close();
}

}  // namespace

namespace internal {

Status TaskStopped() { return Status::Aborted("the task was stopped"); }

const TaskContext& Continuation::context() const {
  static const TaskContext* const kNone = new TaskContext;
  return task_ != nullptr ? *task_->context : *kNone;
}

void Continuation::Resume() const {
  const std::coroutine_handle<> coroutine = coroutine_;
  // A copy, since the coroutine may end before Execute returns.
  const std::shared_ptr<Executor> executor = context().executor;
  try {
    if (executor != nullptr) return executor->Execute(coroutine);
  } catch (...) {
    LogCurrentException("an executor");  // To run it here is better than to lose it.
  }
  RunHere(coroutine);
}

std::coroutine_handle<> Detour::To(Continuation task) {
  const Relay relay = NewRelay();
  relay.coroutine.promise().task = task;
  return coroutine_ = relay.coroutine;
}

void StartTask(Task<> task, TaskContext context) { RunDetached(std::move(task), std::move(context)); }

}  // namespace internal

void ResumeOn::await_suspend(internal::Continuation coroutine) const {
  if (coroutine.task() == nullptr) return std::shared_ptr(executor_)->Execute(coroutine.handle());
  coroutine.task()->SetContext(executor_, coroutine.stop_token());
  coroutine.Resume();
}

Task<std::stop_token> CurrentStopToken() {
  const internal::TaskPromise* const task = co_await internal::ThisTask();
  co_return task->context->stop;
}

void Spawn(Task<> task) { internal::StartTask(std::move(task), {}); }

void SyncWait(Task<> task) {
  if (internal::EventLoop::OnAnyLoop()) throw std::logic_error("krpc::SyncWait was called on an I/O thread");
  const auto steps = std::make_shared<internal::StepQueue>();
  std::exception_ptr thrown;
  internal::StartTask(Report(task, thrown, *steps), {steps, {}});
  steps->RunUntilClosed();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace krpc
