#include <krpc/admission/admission.proxy.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/endpoint.h>
#include <krpc/admission/membership.proxy.h>
#include <krpc/client.h>

#include <utility>

#include "admission/controller_core.h"
#include "admission/transport.h"

namespace krpc::admission {
namespace {

using internal::Reply;

// Needs no deadlines, as the controller answers every call in bounded time.
class LocalTransport final : public internal::UniformTransport<LocalTransport> {
 public:
  LocalTransport(std::shared_ptr<internal::ControllerCore> controller, std::shared_ptr<IoThreads> io_threads)
      : controller_(std::move(controller)), io_threads_(std::move(io_threads)) {}

  template <typename Message, typename Response>
  void Carry(const Message& request, TimePoint /*deadline*/, Reply<Response> done) {
    controller_->Handle(request, [io_threads = io_threads_, done = std::move(done)](Result<Response> result) {
      io_threads->Execute([done, result = std::move(result)]() mutable { done(std::move(result)); });
    });
  }

 private:
  const std::shared_ptr<internal::ControllerCore> controller_;
  const std::shared_ptr<IoThreads> io_threads_;
};

class RemoteTransport final : public internal::UniformTransport<RemoteTransport> {
 public:
  RemoteTransport(Client& client, const Address& address, const ProxyOptions& options)
      : admission_(client, address, options), membership_(client, address, options) {}

  template <typename Message, typename Response>
  void Carry(const Message& request, TimePoint deadline, Reply<Response> done) {
    Start(request, {.deadline = deadline}).Then(std::move(done));
  }

 private:
  PendingCall<VerdictPB> Start(const AdmitQueryRequestPB& request, const CallOptions& options) const {
    return admission_.AdmitQueryAsync(request, options);
  }
  PendingCall<VerdictPB> Start(const GetQueryStatusRequestPB& request, const CallOptions& options) const {
    return admission_.GetQueryStatusAsync(request, options);
  }
  PendingCall<AcknowledgementPB> Start(const ReleaseQueryRequestPB& request, const CallOptions& options) const {
    return admission_.ReleaseQueryAsync(request, options);
  }
  PendingCall<AcknowledgementPB> Start(const ReleaseQueryBackendsRequestPB& request, const CallOptions& options) const {
    return admission_.ReleaseQueryBackendsAsync(request, options);
  }
  PendingCall<AcknowledgementPB> Start(const CancelAdmissionRequestPB& request, const CallOptions& options) const {
    return admission_.CancelAdmissionAsync(request, options);
  }
  PendingCall<AdmissionHeartbeatResponsePB> Start(const AdmissionHeartbeatRequestPB& request,
                                                  const CallOptions& options) const {
    return admission_.AdmissionHeartbeatAsync(request, options);
  }
  PendingCall<RenewMembershipResponsePB> Start(const RenewMembershipRequestPB& request,
                                               const CallOptions& options) const {
    return membership_.RenewMembershipAsync(request, options);
  }

  const AdmissionControlServiceProxy admission_;
  const MembershipServiceProxy membership_;
};

}  // namespace

Endpoint::Endpoint(Controller& controller)
    : io_threads_(controller.io_threads_),
      transport_(std::make_shared<LocalTransport>(controller.core_, io_threads_)) {}

Endpoint::Endpoint(Client& client, const Address& address, const std::string& server_name)
    : io_threads_(client.io_threads()),
      transport_(std::make_shared<RemoteTransport>(client, address,
                                                   ProxyOptions{.plane = "admission", .server_name = server_name})) {}

}  // namespace krpc::admission
