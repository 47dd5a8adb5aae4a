#pragma once

#include <krpc/continuation.h>

#include <coroutine>

#include "base/user_code.h"

namespace krpc::internal {

// A coroutine that starts at once and frees itself. The tasks that it awaits inherit its context.
struct Detached {
  struct promise_type : TaskPromise {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { LogCurrentException("a spawned task"); }
  };
};

}  // namespace krpc::internal
