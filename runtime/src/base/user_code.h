// Keeps an exception in the application's code from ending one of our threads.
#pragma once

#include <krpc/export.h>

#include <string_view>

namespace krpc::internal {

// Logs the exception that is being handled, as thrown by `culprit`.
KRPC_EXPORT void LogCurrentException(std::string_view culprit);

template <typename Function>
void RunLoggingExceptions(std::string_view culprit, const Function& function) {
  try {
    function();
  } catch (...) {
    LogCurrentException(culprit);
  }
}

}  // namespace krpc::internal
