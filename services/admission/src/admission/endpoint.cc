#include <krpc/admission/controller.h>
#include <krpc/admission/endpoint.h>
#include <krpc/client.h>

#include <tuple>
#include <utility>

#include "admission/controller_core.h"
#include "admission/transport.h"

namespace krpc::admission {
namespace {

// Needs no deadlines, as the controller answers every call in bounded time.
class LocalTransport final : public internal::Transport {
 public:
  LocalTransport(std::shared_ptr<internal::ControllerCore> controller, std::shared_ptr<IoThreads> io_threads)
      : controller_(std::move(controller)), io_threads_(std::move(io_threads)) {}

  void Send(AnyCall any) override {
    const auto send = [this]<typename Call>(Call& call) {
      controller_->Handle(call.request, [io_threads = io_threads_,
                                         done = std::move(call.done)](Result<typename Call::Response> result) {
        io_threads->Execute([done, result = std::move(result)]() mutable { done(std::move(result)); });
      });
    };
    std::visit(send, any);
  }

 private:
  const std::shared_ptr<internal::ControllerCore> controller_;
  const std::shared_ptr<IoThreads> io_threads_;
};

class RemoteTransport final : public internal::Transport {
 public:
  RemoteTransport(Client& client, const Address& address, const ProxyOptions& options)
      : proxies_(AdmissionControlServiceProxy(client, address, options),
                 MembershipServiceProxy(client, address, options)) {}

  void Send(AnyCall any) override {
    std::visit([this]<typename Call>(Call& call) { call.SendThrough(std::get<typename Call::Proxy>(proxies_)); }, any);
  }

 private:
  const std::tuple<AdmissionControlServiceProxy, MembershipServiceProxy> proxies_;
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
