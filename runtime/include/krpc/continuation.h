// What KRPC's awaiters know of the coroutine that awaits them. Nothing here is for applications.
#pragma once

#include <krpc/executor.h>
#include <krpc/export.h>
#include <krpc/status.h>

#include <atomic>
#include <concepts>
#include <coroutine>
#include <memory>
#include <stop_token>
#include <utility>

namespace krpc::internal {

// What a task inherits from the one that awaits it.
struct TaskContext {
  std::shared_ptr<Executor> executor;  // Where it goes on after a wait. Null means wherever the wait ends.
  std::stop_token stop;                // Ends its waits with Aborted.
};

// The Aborted that a wait gives when its task is stopped.
KRPC_EXPORT Status TaskStopped();

// The part of a Task's promise that does not depend on its value.
struct TaskPromise {
  // For the rest of this task, and those that it awaits.
  void SetContext(std::shared_ptr<Executor> executor, std::stop_token stop) {
    own = {std::move(executor), std::move(stop)};
    context = &own;
  }

  TaskContext own;
  const TaskContext* context = &own;
};

// A suspended coroutine of any library. An awaiter declares `await_suspend(Continuation)`, keeps it, and calls Resume
// once. While it waits, it should watch stop_token(). Both may be used only until the coroutine goes on.
class KRPC_EXPORT Continuation {
 public:
  Continuation() = default;

  template <typename Promise>
  Continuation(std::coroutine_handle<Promise> coroutine) : coroutine_(coroutine) {
    if constexpr (std::derived_from<Promise, TaskPromise>) task_ = &coroutine.promise();
  }

  explicit operator bool() const { return static_cast<bool>(coroutine_); }
  std::coroutine_handle<> handle() const { return coroutine_; }
  // Null for another library's coroutine.
  TaskPromise* task() const { return task_; }

  const TaskContext& context() const;
  const std::stop_token& stop_token() const { return context().stop; }
  bool has_executor() const { return context().executor != nullptr; }

  // Hands the coroutine to its executor, which is quick on any thread. If it has none, or that has stopped, it runs
  // within this call, so hold no lock. It may have ended, and its awaiter with it, by the time that this returns.
  void Resume() const;

 private:
  std::coroutine_handle<> coroutine_;
  TaskPromise* task_ = nullptr;
};

// Joins one coroutine, which awaits it once, to one call of Set from any thread. A stop request does not end the wait.
class Rendezvous {
 public:
  auto operator co_await() {
    struct Awaiter {
      bool await_ready() const { return false; }
      bool await_suspend(Continuation coroutine) const {
        point->waiter_ = coroutine;
        return !point->Arrive();
      }
      void await_resume() const {}

      Rendezvous* point;
    };
    return Awaiter{this};
  }

  void Set() {
    if (Arrive()) waiter_.Resume();
  }

 private:
  bool Arrive() { return one_arrived_.exchange(true, std::memory_order_acq_rel); }

  Continuation waiter_;
  std::atomic<bool> one_arrived_ = false;
};

template <typename A>
concept HasCoAwait = requires(A&& awaitable) { std::forward<A>(awaitable).operator co_await(); };
template <typename A>
concept HasFreeCoAwait = requires(A&& awaitable) { operator co_await(std::forward<A>(awaitable)); };
template <typename A>
concept Awaitable = HasCoAwait<A> || HasFreeCoAwait<A> || requires(A& awaiter) { awaiter.await_resume(); };

template <typename A>
decltype(auto) AwaiterOf(A&& awaitable) {
  if constexpr (HasCoAwait<A>) {
    return std::forward<A>(awaitable).operator co_await();
  } else if constexpr (HasFreeCoAwait<A>) {
    return operator co_await(std::forward<A>(awaitable));
  } else {
    return (awaitable);
  }
}

// A coroutine for another library's awaiter to resume in place of a task. It passes that on, by way of the task's
// executor if this is an I/O thread. So a thread of that library's choice is respected, and none of KRPC's is blocked.
class KRPC_EXPORT Detour {
 public:
  Detour() = default;
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  ~Detour() {
    if (coroutine_) coroutine_.destroy();
  }

  std::coroutine_handle<> To(Continuation task);

 private:
  std::coroutine_handle<> coroutine_;
};

// What a Task makes of all that it awaits. It holds the awaiter, or refers to one that is its own awaitable.
template <typename A>
class Awaiting {
 public:
  explicit Awaiting(A&& awaitable) : awaiter_(AwaiterOf(std::forward<A>(awaitable))) {}

  bool await_ready() { return static_cast<bool>(awaiter_.await_ready()); }
  auto await_suspend(Continuation task) {
    if constexpr (requires { awaiter_.await_suspend({task}); }) {  // The braces keep a template from matching.
      return awaiter_.await_suspend(task);
    } else {
      return awaiter_.await_suspend(task.has_executor() ? detour_.To(task) : task.handle());
    }
  }
  decltype(auto) await_resume() { return awaiter_.await_resume(); }

 private:
  decltype(AwaiterOf(std::declval<A>())) awaiter_;
  Detour detour_;
};

// `co_await ThisTask()` gives the promise of the Task that says it, and does not suspend.
class ThisTask {
 public:
  bool await_ready() const { return false; }
  bool await_suspend(Continuation coroutine) {
    task_ = coroutine.task();
    return false;
  }
  TaskPromise* await_resume() const { return task_; }

 private:
  TaskPromise* task_ = nullptr;
};

}  // namespace krpc::internal
