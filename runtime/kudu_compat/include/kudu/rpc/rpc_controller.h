// Lets code that was written for Kudu name krpc::RpcController as kudu::rpc::RpcController.
#pragma once

#include <krpc/rpc_controller.h>
#include <kudu/rpc/fwd.h>
