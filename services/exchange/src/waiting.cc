#include "waiting.h"

#include <krpc/event.h>

#include <condition_variable>
#include <mutex>

#include "base/user_code.h"

namespace krpc::exchange::internal {

void Wake(const Waker& waker) {
  if (waker) krpc::internal::RunLoggingExceptions("an exchange::Waker", waker);
}

struct Blocker::State {
  void Set() {
    {
      const std::lock_guard lock(mutex);
      woken = true;
    }
    changed.notify_one();
  }

  void Sleep() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return woken; });
    woken = false;
  }

  std::mutex mutex;
  std::condition_variable changed;
  bool woken = false;
};

Blocker::Blocker() : state_(std::make_shared<State>()), waker_([state = state_] { state->Set(); }) {}

Status Blocker::Until(const Attempt& attempt) {
  for (;; state_->Sleep()) {
    if (const Result<bool> done = attempt(waker_); !done.ok() || *done) return done.status();
  }
}

Task<Status> AwaitUntil(std::shared_ptr<IoThreads> io_threads, Attempt attempt) {
  const krpc::internal::TaskPromise* const task = co_await krpc::internal::ThisTask();
  const auto woken = std::make_shared<Event>();
  Waker waker = [woken] { woken->Set(); };
  // A task with no executor would otherwise go on inside the call that wakes it, such as the other end's Send.
  if (task->context->executor == nullptr) waker = [io_threads, set = waker] { io_threads->Execute(set); };

  while (!task->context->stop.stop_requested()) {
    woken->Reset();
    if (const Result<bool> done = attempt(waker); !done.ok() || *done) co_return done.status();
    KRPC_CO_RETURN_IF_ERROR(co_await woken->Wait());
  }
  co_return krpc::internal::TaskStopped();
}

}  // namespace krpc::exchange::internal
