#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <functional>
#include <thread>

namespace krpc::internal {

// Starts a thread that debuggers show as `name`, of at most 15 characters.
KRPC_EXPORT Result<std::thread> StartThread(const char* name, std::function<void()> body);

KRPC_EXPORT int CoreCount();

}  // namespace krpc::internal
