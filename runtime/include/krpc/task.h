#pragma once

#include <krpc/continuation.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/status.h>

#include <atomic>
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

namespace krpc {
namespace internal {

template <typename T>
struct TaskValue {
  void return_value(T result) { value.emplace(std::move(result)); }
  T Take() { return std::move(*value); }

  std::optional<T> value;
};

template <>
struct TaskValue<void> {
  void return_void() {}
  void Take() {}
};

}  // namespace internal

// A coroutine that gives a T, or nothing as Task<>. It starts when it is awaited, or given to SyncWait, Spawn,
// CallHandle::Run or a TaskGroup. An exception passes to whoever awaits it. After a wait it goes on where the task that
// awaits it would, and it is stopped with that task; see docs/rpc/coroutines.md. It has one owner, who may move it to
// any thread, and starts it once.
template <typename T>
class [[nodiscard]] Task {
 public:
  struct promise_type : internal::TaskPromise, internal::TaskValue<T> {
    struct Finish : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        promise_type& promise = self.promise();
        if (!promise.Arrive()) return std::noop_coroutine();
        const internal::Continuation next = promise.awaiter;
        if (!next.has_executor() || next.context().executor == promise.context->executor) return next.handle();
        next.Resume();  // This task has moved, and its awaiter has not.
        return std::noop_coroutine();
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    Finish final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }

    template <typename A>
    internal::Awaiting<A> await_transform(A&& awaitable) {
      return internal::Awaiting<A>(std::forward<A>(awaitable));
    }

    // The task's end and its awaiter's suspension race, and the second to arrive goes on. So a loop over tasks that
    // finish at once does not grow the stack, even where the compiler makes no tail calls.
    bool Arrive() { return one_arrived.exchange(true, std::memory_order_acq_rel); }

    internal::Continuation awaiter;
    std::exception_ptr exception;
    std::atomic<bool> one_arrived = false;
  };

  struct Awaiter {
    bool await_ready() const { return false; }
    bool await_suspend(internal::Continuation awaiter) const {
      promise_type& promise = coroutine.promise();
      promise.awaiter = awaiter;
      promise.context = &awaiter.context();
      coroutine.resume();
      return !promise.Arrive();
    }
    T await_resume() const {
      if (coroutine.promise().exception) std::rethrow_exception(coroutine.promise().exception);
      return coroutine.promise().Take();
    }

    std::coroutine_handle<promise_type> coroutine;
  };

  Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~Task() {
    if (coroutine_) coroutine_.destroy();
  }

  // Not its own awaiter, which GCC 12 would try to copy in `co_await tasks[i]`.
  Awaiter operator co_await() { return {coroutine_}; }

 private:
  explicit Task(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

// `co_await ResumeOn(executor)` moves a coroutine there. A Task then goes on there after each later wait too, as do
// those that it awaits. The task that awaits it stays where it was.
class [[nodiscard]] KRPC_EXPORT ResumeOn {
 public:
  explicit ResumeOn(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}
  // `executor` is not owned, so it must outlast the task.
  explicit ResumeOn(Executor& executor) : executor_(std::shared_ptr<void>(), &executor) {}

  bool await_ready() const { return false; }
  void await_suspend(internal::Continuation coroutine) const;
  void await_resume() const {}

 private:
  std::shared_ptr<Executor> executor_;
};

// `co_await CurrentStopToken()` gives the token that stops this task, for work that does not wait with KRPC's tools.
KRPC_EXPORT Task<std::stop_token> CurrentStopToken();

namespace internal {
// Spawn, in a context.
KRPC_EXPORT void StartTask(Task<> task, TaskContext context);
}  // namespace internal

// Starts `task` on this thread and lets it finish by itself. It goes on wherever each wait ends, which is mostly an I/O
// thread, so it must not block. An exception that leaves it is logged.
KRPC_EXPORT void Spawn(Task<> task);

// Runs `task` on this thread until it has finished, and gives its result or throws its exception.
// On an I/O thread, where it could wait for ever, it throws std::logic_error instead.
KRPC_EXPORT void SyncWait(Task<> task);

template <typename T>
T SyncWait(Task<T> task) {
  internal::TaskValue<T> result;
  SyncWait([](Task<T>& from, internal::TaskValue<T>& to) -> Task<> { to.return_value(co_await from); }(task, result));
  return result.Take();
}

}  // namespace krpc

// Ends the enclosing coroutine if `expression`, a Status that may have a co_await in it, is a failure.
#define KRPC_CO_RETURN_IF_ERROR(expression)    \
  do {                                         \
    ::krpc::Status krpc_status = (expression); \
    if (!krpc_status.ok()) {                   \
      co_return krpc_status;                   \
    }                                          \
  } while (false)
