#include <krpc/task.h>

#include <future>
#include <stdexcept>

#include "base/user_code.h"
#include "io/event_loop.h"

namespace krpc {
namespace {

// A coroutine that starts at once and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { internal::LogCurrentException("a spawned task"); }
  };
};

Detached RunDetached(Task<> task) { co_await task; }

Task<> Report(Task<>& task, std::promise<void> done) {
  std::exception_ptr thrown;
  try {
    co_await task;
  } catch (...) {
    thrown = std::current_exception();
  }
  thrown ? done.set_exception(std::move(thrown)) : done.set_value();
}

}  // namespace

void Spawn(Task<> task) { RunDetached(std::move(task)); }

void SyncWait(Task<> task) {
  if (internal::EventLoop::OnAnyLoop()) throw std::logic_error("krpc::SyncWait was called on an I/O thread");
  std::promise<void> done;
  std::future<void> finished = done.get_future();
  Spawn(Report(task, std::move(done)));
  finished.get();
}

}  // namespace krpc
