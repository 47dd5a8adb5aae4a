// Lets code that was written for Kudu name krpc::RpcContext as kudu::rpc::RpcContext.
#pragma once

#include <krpc/rpc_context.h>

namespace kudu::rpc {

using RpcContext = ::krpc::RpcContext;

}  // namespace kudu::rpc
