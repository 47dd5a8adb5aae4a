#include "probe_service.h"

#include <array>
#include <chrono>
#include <string>
#include <thread>

namespace krpc::probe {

void ProbeService::Add(const AddRequest* request, AddResponse* response, RpcContext* context) {
  response->set_sum(static_cast<int32_t>(int64_t{request->x()} + request->y()));  // Wraps.
  context->RespondSuccess();
}

void ProbeService::Echo(const EchoRequest* request, EchoResponse* response, RpcContext* context) {
  response->set_data(request->data());
  context->RespondSuccess();
}

void ProbeService::Sleep(const SleepRequest* request, SleepResponse* /*response*/, RpcContext* context) {
  context->Trace("sleeping for " + std::to_string(request->millis()) + " ms");
  std::this_thread::sleep_for(std::chrono::milliseconds(request->millis()));
  context->Trace("awake");
  context->RespondSuccess();
}

void ProbeService::Sidecars(const SidecarsRequest* request, SidecarsResponse* response, RpcContext* context) {
  for (int i = request->indexes_size() - 1; i >= 0; --i) {
    Sidecar sidecar;
    int index = 0;
    Status status = context->GetInboundSidecar(static_cast<int>(request->indexes(i)), &sidecar);
    if (status.ok()) status = context->AddOutboundSidecar(sidecar, &index);
    if (!status.ok()) return context->RespondFailure(status);
    response->add_indexes(index);
  }
  context->RespondSuccess();
}

void ProbeService::Fail(const FailRequest* request, FailResponse* /*response*/, RpcContext* context) {
  context->RespondFailure(Status::RuntimeError(request->message()));
}

void ProbeService::AppError(const AppErrorRequest* request, AppErrorResponse* /*response*/, RpcContext* context) {
  ProbeError details;
  details.set_detail(request->detail());
  context->RespondApplicationError(ProbeError::probe_error.number(), request->message(), details);
}

void ProbeService::WhoAmI(const WhoAmIRequest* /*request*/, WhoAmIResponse* response, RpcContext* context) {
  constexpr std::array kMethodNames = {"UNAUTHENTICATED", "KERBEROS", "AUTHN_TOKEN", "CLIENT_CERT"};
  const RemoteUser& user = context->remote_user();
  response->set_user(user.username());
  response->set_authenticated_by(kMethodNames.at(user.authenticated_by()));
  if (const auto& principal = user.principal()) response->set_principal(*principal);
  context->RespondSuccess();
}

void ProbeService::Once(const OnceRequest* request, OnceResponse* response, RpcContext* context) {
  response->set_counter(++once_runs_);
  std::this_thread::sleep_for(std::chrono::milliseconds(request->sleep_millis()));
  if (request->fail()) return context->RespondFailure(Status::RuntimeError("asked to fail"));
  context->RespondSuccess();
}

void ProbeService::Denied(const DeniedRequest* /*request*/, DeniedResponse* /*response*/, RpcContext* context) {
  context->RespondSuccess();
}

bool ProbeService::RefuseAll(const google::protobuf::Message* /*request*/, google::protobuf::Message* /*response*/,
                             RpcContext* context) {
  context->RespondRpcFailure(RpcErrorCode::kUnauthorized, Status::NotAuthorized("refused"));
  return false;
}

}  // namespace krpc::probe
