#pragma once

#include <krpc/export.h>

#include <functional>

namespace krpc {

// Somewhere to run callbacks and resume coroutines, such as a thread pool of your own. KRPC calls its methods from
// any thread, and from several at once.
class KRPC_EXPORT Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Must run `task` once, sooner or later. Called on I/O threads, so it must not block.
  virtual void Execute(std::function<void()> task) = 0;

  // Give true if blocking the calling thread could keep this executor's tasks from running, as when it is the only
  // thread. A TaskGroup that is joined or destroyed on that thread then runs its tasks itself, to avoid a deadlock.
  virtual bool NeedsThisThread() const { return false; }
};

}  // namespace krpc
