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
