#include <krpc/client.h>
#include <krpc/proxy.h>

#include <tuple>
#include <utility>

#include "client/peer.h"

namespace krpc::internal {

Channel::Channel(Client& client, const Address& address, const ProxyOptions& options, std::string_view service)
    : peer_(client.core_->GetPeer(address, options.plane)), service_(service) {}

UntypedCall Channel::CallAndWait(std::string_view method, const Message& request, const CallOptions& options) const {
  auto call = std::make_shared<OutboundCall>(peer_, method, options, /*blocking=*/true);
  peer_->Send(call, service_, request, options);
  call->Wait();
  return UntypedCall(std::move(call));
}

UntypedCall Channel::Start(std::string_view method, const Message& request, const CallOptions& options) const {
  auto call = std::make_shared<OutboundCall>(peer_, method, options, /*blocking=*/false);
  peer_->Send(call, service_, request, options);
  return UntypedCall(std::move(call));
}

Status Channel::Call(std::string_view method, const Message& request, Message* response,
                     RpcController* controller) const {
  const std::shared_ptr<OutboundCall> call = StartControlled(method, request, controller, /*blocking=*/true);
  call->Wait();
  return call->ReadResponse(response);
}

void Channel::CallAsync(std::string_view method, const Message& request, Message* response, RpcController* controller,
                        ResponseCallback callback) const {
  const std::shared_ptr<OutboundCall> call = StartControlled(method, request, controller, /*blocking=*/false);
  const std::function<void()> returned = call->OnCompletion([call, response, callback = std::move(callback)] {
    std::ignore = call->ReadResponse(response);  // The controller has the status.
    if (callback) callback();
  });
  if (returned) returned();
}

std::shared_ptr<OutboundCall> Channel::StartControlled(std::string_view method, const Message& request,
                                                       RpcController* controller, bool blocking) const {
  const std::vector<Sidecar> sidecars = std::exchange(controller->sidecars_, {});
  const CallOptions options{.timeout = controller->timeout_,
                            .deadline = controller->deadline_,
                            .sidecars = sidecars,
                            .required_features = controller->required_features_,
                            .request_id = controller->request_id_ ? &*controller->request_id_ : nullptr,
                            .executor = controller->executor_};
  auto call = std::make_shared<OutboundCall>(peer_, method, options, blocking);

  std::unique_lock lock(controller->mutex_);
  const std::shared_ptr<OutboundCall> previous = std::exchange(controller->call_, call);
  if (std::exchange(controller->cancel_next_, false)) call->Cancel();
  lock.unlock();

  if (previous != nullptr && !previous->response_read()) {
    // The other call's callback will read this status too, and that call may have run.
    call->Fail(Status::IllegalState("the controller is in use by another call"), Execution::kMayHaveRun);
  } else {
    peer_->Send(call, service_, request, options);
  }
  return call;
}

}  // namespace krpc::internal
