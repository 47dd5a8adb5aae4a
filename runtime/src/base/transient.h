#pragma once

#include <krpc/remote_error.h>
#include <krpc/status.h>

namespace krpc::internal {

// Whether a call that failed so may succeed if it is sent again: a network error, a time-out, or a server that is
// busy, starting or stopping.
inline bool IsTransient(const Status& failure) {
  if (const RemoteError* error = failure.remote_error(); error != nullptr) {
    return error->code() == RpcErrorCode::kServerTooBusy || error->code() == RpcErrorCode::kUnavailable ||
           error->code() == RpcErrorCode::kServerShuttingDown;
  }
  return failure.IsNetworkError() || failure.IsTimedOut() || failure.IsServiceUnavailable();
}

}  // namespace krpc::internal
