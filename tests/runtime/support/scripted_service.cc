#include "support/scripted_service.h"

namespace krpc::test {

void ScriptedService::SetHandler(Handler handler) {
  const std::lock_guard lock(mutex_);
  handler_ = std::move(handler);
}

void ScriptedService::SetAuthorizer(Authorizer authorizer) {
  const std::lock_guard lock(mutex_);
  authorizer_ = std::move(authorizer);
}

void ScriptedService::Echo(const Request* request, Response* response, RpcContext* context) {
  response->set_text(request->text());
  for (int i = 0; i < context->inbound_sidecar_count(); ++i) {
    const Status added = context->AddOutboundSidecar(*context->GetInboundSidecar(i));
    if (!added.ok()) return context->RespondFailure(added);
  }
  context->RespondSuccess();
}

void ScriptedService::Ping(const Request* request, Response* response, RpcContext* context) {
  Echo(request, response, context);
}

void ScriptedService::Hold(const Request* request, Response* response, RpcContext* context) {
  response->set_text(request->text());
  held.Push(context->TakeHandle());
}

void ScriptedService::Block(const Request* request, Response* response, RpcContext* context) {
  started.Push(request->text());
  gate.Wait();
  Echo(request, response, context);
}

void ScriptedService::Urgent(const Request* request, Response* response, RpcContext* context) {
  Block(request, response, context);
}

void ScriptedService::Run(const Request* request, Response* response, RpcContext* context) {
  ++runs;
  std::unique_lock lock(mutex_);
  const Handler handler = handler_;
  lock.unlock();
  handler ? handler(request, response, context) : Echo(request, response, context);
}

void ScriptedService::Idempotent(const Request* request, Response* response, RpcContext* context) {
  Run(request, response, context);
}

void ScriptedService::Once(const Request* request, Response* response, RpcContext* context) {
  Run(request, response, context);
}

void ScriptedService::Guarded(const Request* request, Response* response, RpcContext* context) {
  Run(request, response, context);
}

void ScriptedService::Validate(const Strict* request, Strict* response, RpcContext* context) {
  if (request->value() != 0) response->set_value(request->value());
  context->RespondSuccess();
}

bool ScriptedService::Authorize(const google::protobuf::Message* request, google::protobuf::Message* /*response*/,
                                RpcContext* context) {
  std::unique_lock lock(mutex_);
  const Authorizer authorizer = authorizer_;
  lock.unlock();
  return authorizer(dynamic_cast<const Request&>(*request), context);
}

}  // namespace krpc::test
