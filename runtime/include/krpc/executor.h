#pragma once

#include <krpc/export.h>

#include <functional>

namespace krpc {

// Somewhere to run callbacks and resume coroutines, such as a thread pool of your own.
class KRPC_EXPORT Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Must run `task` once, sooner or later. Called on I/O threads, so it must not block.
  virtual void Execute(std::function<void()> task) = 0;

  // Whether its tasks may never run while the calling thread blocks, as when that is its only one. A TaskGroup that is
  // joined or destroyed there then runs its tasks itself.
  virtual bool NeedsThisThread() const { return false; }
};

}  // namespace krpc
