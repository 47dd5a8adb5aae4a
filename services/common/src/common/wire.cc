#include "common/wire.h"

#include <krpc/remote_error.h>

namespace krpc::common {
namespace {

constexpr size_t kLongestStatusText = size_t{16} << 10;

// StatusPB::Code lists the kinds in the order of StatusCode.
static_assert(static_cast<int>(StatusCode::kTimedOut) == StatusPB::TIMED_OUT);

}  // namespace

void ToProto(const UniqueId& id, UniqueIdPB* message) {
  message->set_high(id.high);
  message->set_low(id.low);
}

UniqueId FromProto(const UniqueIdPB& message) { return {message.high(), message.low()}; }

void ToProto(const Status& status, StatusPB* message) {
  message->set_code(static_cast<StatusPB::Code>(status.code()));
  message->set_message(status.message().substr(0, kLongestStatusText));
}

Status FromProto(const StatusPB& message) {
  if (message.code() == StatusPB::OK) return {};
  const StatusCode code =
      StatusPB::Code_IsValid(message.code()) ? static_cast<StatusCode>(message.code()) : StatusCode::kRuntimeError;
  return {code, message.message().substr(0, kLongestStatusText), Execution::kRan};
}

bool IsTransient(const Status& call_status) {
  if (const RemoteError* error = call_status.remote_error(); error != nullptr) {
    return error->code() == RpcErrorCode::kServerTooBusy || error->code() == RpcErrorCode::kUnavailable ||
           error->code() == RpcErrorCode::kServerShuttingDown;
  }
  return call_status.IsNetworkError() || call_status.IsTimedOut() || call_status.IsServiceUnavailable();
}

}  // namespace krpc::common
