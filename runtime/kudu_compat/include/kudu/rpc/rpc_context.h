// Lets code that was written for Kudu name krpc::RpcContext as kudu::rpc::RpcContext.
#pragma once

#include <krpc/rpc_context.h>
#include <kudu/rpc/fwd.h>
