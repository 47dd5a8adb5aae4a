#pragma once

#include <krpc/executor.h>

#include <deque>
#include <functional>

#include "base/mutex.h"

namespace krpc::internal {

// Runs a step of a coroutine that has nowhere else to go. Deep within other such steps, it runs once those have
// returned instead, so that a chain of coroutines which wake each other cannot overflow the stack.
void RunHere(std::function<void()> step);

// The steps of some coroutines, for a thread that waits for them to run. Any thread may call it.
class StepQueue final : public Executor {
 public:
  void Execute(std::function<void()> step) override;

  // Later steps run where they arise.
  void Close();
  void RunUntilClosed();

 private:
  Mutex mutex_;
  CondVar changed_;
  std::deque<std::function<void()>> steps_ KRPC_GUARDED_BY(mutex_);
  bool closed_ KRPC_GUARDED_BY(mutex_) = false;
};

}  // namespace krpc::internal
