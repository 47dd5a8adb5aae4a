// Keeps an exception in the application's code from ending one of our threads.
#pragma once

#include <krpc/export.h>
#include <krpc/status.h>

#include <string_view>

namespace krpc::internal {

// Logs the exception that is being handled, as thrown by `culprit`. At most 100 are logged in ten seconds, since a peer
// may be able to cause them at will.
KRPC_EXPORT void LogCurrentException(std::string_view culprit);

// Logs it, and gives a RuntimeError for a peer. That leaves the exception's text out, as it may hold secrets.
KRPC_EXPORT Status HideCurrentException(std::string_view culprit);

template <typename Function>
void RunLoggingExceptions(std::string_view culprit, const Function& function) {
  try {
    function();
  } catch (...) {
    LogCurrentException(culprit);
  }
}

}  // namespace krpc::internal
