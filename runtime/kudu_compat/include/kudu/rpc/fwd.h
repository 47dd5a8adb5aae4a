// Kudu's names for KRPC's classes, in place of `class RpcContext;` and the like, which would clash with them. It
// defines no class, and compiles as C++17, for a header that is also read by an older compiler.
#pragma once

#include <krpc/fwd.h>

namespace kudu::rpc {

using RemoteUser = ::krpc::RemoteUser;
using RpcContext = ::krpc::RpcContext;
using RpcController = ::krpc::RpcController;

}  // namespace kudu::rpc
