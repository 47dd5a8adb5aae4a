#pragma once

#include <krpc/result.h>

#include <functional>
#include <thread>

namespace krpc::internal {

// Starts a thread that debuggers show as `name`, of at most 15 characters.
Result<std::thread> StartThread(const char* name, std::function<void()> body);

int CoreCount();

}  // namespace krpc::internal
