// Makes the blocking and the awaitable form of an operation from the form that tries.
#pragma once

#include <krpc/exchange/waker.h>
#include <krpc/io_threads.h>
#include <krpc/result.h>
#include <krpc/task.h>

#include <functional>
#include <memory>

namespace krpc::exchange::internal {

// True when it is done. If it gives false, it runs the waker later.
using Attempt = std::function<Result<bool>(const Waker&)>;

// Runs the application's waker, if it is not empty. Hold no lock.
void Wake(const Waker& waker);

// Puts one thread at a time to sleep between attempts.
class Blocker {
 public:
  Blocker();

  Status Until(const Attempt& attempt);

  // Brings on the next attempt. Any thread may run it, also after the blocker has gone.
  const Waker& waker() const { return waker_; }

 private:
  struct State;

  const std::shared_ptr<State> state_;
  const Waker waker_;
};

// Suspends a task between attempts. It gives Aborted, with no further attempt, once the task is stopped.
Task<Status> AwaitUntil(std::shared_ptr<IoThreads> io_threads, Attempt attempt);

}  // namespace krpc::exchange::internal
