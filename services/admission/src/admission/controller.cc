#include <krpc/admission/admission.service.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/membership.service.h>
#include <krpc/server.h>

#include <utility>

#include "admission/controller_core.h"
#include "common/access_check.h"

namespace krpc::admission {
namespace {

using internal::ControllerCore;

// Passes the calls of either service to the core.
template <typename Interface>
class CoreService : public Interface {
 public:
  CoreService(common::AccessCheck access, std::shared_ptr<ControllerCore> core)
      : access_(std::move(access)), core_(std::move(core)) {}

 protected:
  // The core answers every call once, at the latest when it stops, and the context lives until then.
  template <typename Message, typename Response>
  void Serve(const Message& request, Response* response, RpcContext* context) {
    if (access_.Refuses(context)) return;
    core_->Handle(request, [response, context](Result<Response> result) {
      if (result.ok()) {
        *response = *std::move(result);
        context->RespondSuccess();
      } else if (result.status().IsServiceUnavailable()) {
        context->RespondRpcFailure(RpcErrorCode::kUnavailable, result.status());
      } else {
        context->RespondFailure(result.status());
      }
    });
  }

 private:
  const common::AccessCheck access_;
  const std::shared_ptr<ControllerCore> core_;
};

class AdmissionService final : public CoreService<AdmissionControlServiceIf> {
 public:
  using CoreService::CoreService;

  void AdmitQuery(const AdmitQueryRequestPB* request, VerdictPB* response, RpcContext* context) override {
    Serve(*request, response, context);
  }

  void GetQueryStatus(const GetQueryStatusRequestPB* request, VerdictPB* response, RpcContext* context) override {
    Serve(*request, response, context);
  }

  void ReleaseQuery(const ReleaseQueryRequestPB* request, AcknowledgementPB* response, RpcContext* context) override {
    Serve(*request, response, context);
  }

  void ReleaseQueryBackends(const ReleaseQueryBackendsRequestPB* request, AcknowledgementPB* response,
                            RpcContext* context) override {
    Serve(*request, response, context);
  }

  void CancelAdmission(const CancelAdmissionRequestPB* request, AcknowledgementPB* response,
                       RpcContext* context) override {
    Serve(*request, response, context);
  }

  void AdmissionHeartbeat(const AdmissionHeartbeatRequestPB* request, AdmissionHeartbeatResponsePB* response,
                          RpcContext* context) override {
    Serve(*request, response, context);
  }
};

class Membership final : public CoreService<MembershipServiceIf> {
 public:
  using CoreService::CoreService;

  void RenewMembership(const RenewMembershipRequestPB* request, RenewMembershipResponsePB* response,
                       RpcContext* context) override {
    Serve(*request, response, context);
  }
};

}  // namespace

Result<std::unique_ptr<Controller>> Controller::Create(ControllerOptions options) {
  std::shared_ptr<IoThreads> io_threads = std::move(options.io_threads);
  if (io_threads == nullptr) io_threads = std::make_shared<IoThreads>(IoOptions{.threads = 1});
  KRPC_RETURN_IF_ERROR(io_threads->status());
  auto core = ControllerCore::Create(options, common::Environment::On(io_threads));
  KRPC_RETURN_IF_ERROR(core.status());
  return std::unique_ptr<Controller>(new Controller(std::move(io_threads), *std::move(core)));
}

Controller::Controller(std::shared_ptr<IoThreads> io_threads, std::shared_ptr<ControllerCore> core)
    : io_threads_(std::move(io_threads)), core_(std::move(core)) {}

Controller::~Controller() { core_->Stop(); }

ControllerSnapshot Controller::Snapshot() const { return core_->Snapshot(); }

void AddAdmissionServices(Server& server, Controller& controller, const Authorizer& authorizer) {
  const common::AccessCheck access(server, authorizer);
  // A flood of submissions must not cost a coordinator its lease.
  server.AddService(std::make_shared<AdmissionService>(access, controller.core_),
                    {.methods = {{"AdmissionHeartbeat", {.priority = 1, .reserved_calls = 1'000}}}});
  server.AddService(std::make_shared<Membership>(access, controller.core_));
}

}  // namespace krpc::admission
