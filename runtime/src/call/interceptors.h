#pragma once

#include <krpc/interceptor.h>

#include <type_traits>
#include <vector>

#include "base/text.h"
#include "base/user_code.h"
#include "io/event_loop.h"

namespace krpc::internal {

// Runs them in order until one fails or throws.
template <typename Call>
Status RunInterceptors(const std::vector<std::function<Status(Call&)>>& interceptors, Call& call) {
  try {
    for (const auto& interceptor : interceptors) KRPC_RETURN_IF_ERROR(interceptor(call));
  } catch (...) {
    if constexpr (std::is_same_v<Call, IncomingCall>) {
      return HideCurrentException("an interceptor");
    } else {  // A client's status stays in its process.
      return Status::RuntimeError("an interceptor threw: " + CurrentExceptionText());
    }
  }
  return {};
}

// Runs each of `observers`, last first, and empties the list.
inline void NotifyObservers(std::vector<CallObserver>& observers, const Status& outcome, std::string_view method) {
  for (; !observers.empty(); observers.pop_back()) {
    const ApplicationCode running("an interceptor's observer", method);
    RunLoggingExceptions("an interceptor's observer", [&] { observers.back()(outcome); });
  }
}

}  // namespace krpc::internal
