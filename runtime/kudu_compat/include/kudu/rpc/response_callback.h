// Lets code that was written for Kudu name krpc::ResponseCallback as kudu::rpc::ResponseCallback.
#pragma once

#include <krpc/rpc_controller.h>

namespace kudu::rpc {

using ResponseCallback = ::krpc::ResponseCallback;

}  // namespace kudu::rpc
