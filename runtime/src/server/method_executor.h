#pragma once

#include <krpc/executor.h>

#include <functional>
#include <memory>
#include <string>

#include "server/hosted_method.h"

namespace krpc::internal {

class LoopGroup;
class WorkerPool;

// The server whose handler is running on this thread, or null.
inline constinit thread_local const void* server_of_this_thread = nullptr;

// Where one method's coroutines go on after a wait. It treats each step as the method's dispatch treats a handler: a
// step takes one of the service's slots, and runs on a worker or, if the method's steps have proved quick, on the I/O
// thread that woke it, away from its loop. Only once the workers have ended does a step run within Execute.
// Any thread may call it.
class MethodExecutor final : public Executor, public std::enable_shared_from_this<MethodExecutor> {
 public:
  struct Step {
    std::shared_ptr<MethodExecutor> executor;
    std::function<void()> task;
  };

  MethodExecutor(const HostedMethod& method, const void* server, std::shared_ptr<WorkerPool> pool,
                 std::shared_ptr<LoopGroup> loops);

  void Execute(std::function<void()> task) override;
  bool NeedsThisThread() const override;

  // With a slot.
  static void Run(Step step, TimePoint now);

 private:
  class QuickSteps;

  void ExecuteOnLoop(std::function<void()> task);
  static void LeaveToWorkers(Step step);

  const std::string name_;
  const Dispatch dispatch_;
  const void* const server_;
  const std::shared_ptr<WorkerPool> pool_;
  const std::shared_ptr<LoopGroup> loops_;
  HandlerCost cost_;
};

}  // namespace krpc::internal
