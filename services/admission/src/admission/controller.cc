#include <krpc/admission/admission.service.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/membership.service.h>
#include <krpc/server.h>

#include <utility>

#include "admission/controller_core.h"

namespace krpc::admission {
namespace {

using internal::ControllerCore;

// The core answers every call once, at the latest when it stops, and the context lives until then.
template <typename Response>
internal::Reply<Response> RespondWith(Response* response, RpcContext* context) {
  return [response, context](Result<Response> result) {
    if (result.ok()) {
      *response = *std::move(result);
      context->RespondSuccess();
    } else if (result.status().IsServiceUnavailable()) {
      context->RespondRpcFailure(RpcErrorCode::kUnavailable, result.status());
    } else {
      context->RespondFailure(result.status());
    }
  };
}

class AdmissionService final : public AdmissionControlServiceIf {
 public:
  explicit AdmissionService(std::shared_ptr<ControllerCore> core) : core_(std::move(core)) {}

  void AdmitQuery(const AdmitQueryRequestPB* request, VerdictPB* response, RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

  void GetQueryStatus(const GetQueryStatusRequestPB* request, VerdictPB* response, RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

  void ReleaseQuery(const ReleaseQueryRequestPB* request, AcknowledgementPB* response, RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

  void ReleaseQueryBackends(const ReleaseQueryBackendsRequestPB* request, AcknowledgementPB* response,
                            RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

  void CancelAdmission(const CancelAdmissionRequestPB* request, AcknowledgementPB* response,
                       RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

  void AdmissionHeartbeat(const AdmissionHeartbeatRequestPB* request, AdmissionHeartbeatResponsePB* response,
                          RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

 private:
  const std::shared_ptr<ControllerCore> core_;
};

class Membership final : public MembershipServiceIf {
 public:
  explicit Membership(std::shared_ptr<ControllerCore> core) : core_(std::move(core)) {}

  void RenewMembership(const RenewMembershipRequestPB* request, RenewMembershipResponsePB* response,
                       RpcContext* context) override {
    core_->Handle(*request, RespondWith(response, context));
  }

 private:
  const std::shared_ptr<ControllerCore> core_;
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

void AddAdmissionServices(Server& server, Controller& controller) {
  // A flood of submissions must not cost a coordinator its lease.
  server.AddService(std::make_shared<AdmissionService>(controller.core_),
                    {.methods = {{"AdmissionHeartbeat", {.priority = 1, .reserved_calls = 1'000}}}});
  server.AddService(std::make_shared<Membership>(controller.core_));
}

}  // namespace krpc::admission
