// Lets code that was written for Kudu name krpc::RpcController as kudu::rpc::RpcController.
#pragma once

#include <krpc/rpc_controller.h>

namespace kudu::rpc {

using RpcController = ::krpc::RpcController;

}  // namespace kudu::rpc
