#include <krpc/control/control.service.h>
#include <krpc/control/node.h>

#include <utility>

#include "common/access_check.h"
#include "common/wire.h"
#include "control/node_core.h"

namespace krpc::control {
namespace {

using common::SidecarsOf;
using internal::NodeCore;

class ControlServiceImpl final : public ControlServiceIf {
 public:
  ControlServiceImpl(common::AccessCheck access, std::shared_ptr<NodeCore> core)
      : access_(std::move(access)), core_(std::move(core)) {}

  void ExecQueryFInstances(const ExecQueryFInstancesRequestPB* request, ExecQueryFInstancesResponsePB* response,
                           RpcContext* context) override {
    if (access_.Refuses(context)) return;
    *response = core_->Handle(*request, SidecarsOf(*context));
    context->RespondSuccess();
  }

  void ReportExecStatus(const ReportExecStatusRequestPB* request, ReportExecStatusResponsePB* response,
                        RpcContext* context) override {
    if (access_.Refuses(context)) return;
    *response = core_->Handle(*request, SidecarsOf(*context));
    context->RespondSuccess();
  }

  void CancelQueryFInstances(const CancelQueryFInstancesRequestPB* request, CancelQueryFInstancesResponsePB* response,
                             RpcContext* context) override {
    if (access_.Refuses(context)) return;
    *response = core_->Handle(*request);
    context->RespondSuccess();
  }

  void RemoteShutdown(const RemoteShutdownRequestPB* request, RemoteShutdownResponsePB* response,
                      RpcContext* context) override {
    if (access_.Refuses(context)) return;
    *response = core_->Handle(*request);
    context->RespondSuccess();
  }

 private:
  const common::AccessCheck access_;
  const std::shared_ptr<NodeCore> core_;
};

}  // namespace

void AddControlService(Server& server, Node& node, const Authorizer& authorizer) {
  node.lacks_service_ = false;
  // The reserved room lets small calls in while row batches have spent the server's memory. Renewals pass bulky
  // reports in the queue by their earlier deadlines.
  constexpr size_t kReservedCalls = 1024;
  server.AddService(std::make_shared<ControlServiceImpl>(common::AccessCheck(server, authorizer), node.core_),
                    {.threads = 4,
                     .methods = {{"ExecQueryFInstances", {.reserved_calls = kReservedCalls}},
                                 {"ReportExecStatus", {.priority = 1, .reserved_calls = kReservedCalls}},
                                 {"CancelQueryFInstances", {.priority = 2, .reserved_calls = kReservedCalls}},
                                 {"RemoteShutdown", {.priority = 2, .reserved_calls = 16}}}});
}

}  // namespace krpc::control
