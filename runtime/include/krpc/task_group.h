#pragma once

#include <krpc/executor.h>
#include <krpc/export.h>
#include <krpc/status.h>
#include <krpc/task.h>

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace krpc {

// Tasks that run in the background, and are stopped and joined together. Any thread may call any method.
class KRPC_EXPORT TaskGroup {
 public:
  // The tasks run on `executor`, such as a client's io_threads() or a handler's context->executor().
  explicit TaskGroup(std::shared_ptr<Executor> executor);
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Stops the tasks and blocks until they have ended, so declare the group after all that they use.
  ~TaskGroup();

  // A task never starts within this call. Its failure does not stop the others. An exception that leaves it is logged,
  // and counts as a failure.
  void Spawn(Task<Status> task);
  void Spawn(Task<> task);

  // The same for a lambda that is a coroutine. Its captures stay alive until it ends.
  template <std::invocable Coroutine>
  void Spawn(Coroutine coroutine) {
    Spawn([](Coroutine kept) -> std::invoke_result_t<Coroutine> { co_return co_await kept(); }(std::move(coroutine)));
  }

  // From now on each wait of each task, present or later, ends with Aborted.
  void Stop();

  // Each waits until no task is left, and gives the first failure, other than an Aborted after Stop. Both give
  // IllegalState to one of the group's own tasks, and Join does on an I/O thread too. Stopping the task that awaits
  // JoinAsync stops the group.
  Status Join();
  Task<Status> JoinAsync();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace krpc
