#pragma once

#include <krpc/control/control.proxy.h>

#include "common/transport.h"

namespace krpc::control::internal {

using ExecCall = common::Call<ControlServiceProxy, ExecQueryFInstancesRequestPB, ExecQueryFInstancesResponsePB,
                              &ControlServiceProxy::ExecQueryFInstancesAsync>;
using ReportCall = common::Call<ControlServiceProxy, ReportExecStatusRequestPB, ReportExecStatusResponsePB,
                                &ControlServiceProxy::ReportExecStatusAsync>;
using CancelCall = common::Call<ControlServiceProxy, CancelQueryFInstancesRequestPB, CancelQueryFInstancesResponsePB,
                                &ControlServiceProxy::CancelQueryFInstancesAsync>;

using Transport = common::Transport<ExecCall, ReportCall, CancelCall>;

}  // namespace krpc::control::internal
