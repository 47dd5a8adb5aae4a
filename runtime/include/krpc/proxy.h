// What a generated NAME.proxy.h needs.
#pragma once

#include <krpc/address.h>
#include <krpc/call_options.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/pending_call.h>
#include <krpc/result.h>
#include <krpc/rpc_controller.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace krpc {

struct ProxyOptions {
  // Proxies on different planes use different connections, so that small urgent calls need not wait behind bulk data.
  std::string plane{};
};

namespace internal {

class Peer;

// Carries a generated proxy's calls to one service at one address.
class KRPC_EXPORT Channel {
 public:
  using Message = google::protobuf::MessageLite;

  // `service` is the full name, in storage that outlasts the channel.
  Channel(Client& client, const Address& address, const ProxyOptions& options, std::string_view service);

  template <typename Response>
  Result<Response> Call(std::string_view method, const Message& request, const CallOptions& options) const {
    return CallAndWait(method, request, options).ReadResult<Response>();
  }

  template <typename Response>
  PendingCall<Response> CallAsync(std::string_view method, const Message& request, const CallOptions& options) const {
    return PendingCall<Response>(Start(method, request, options));
  }

  Status Call(std::string_view method, const Message& request, Message* response, RpcController* controller) const;
  void CallAsync(std::string_view method, const Message& request, Message* response, RpcController* controller,
                 ResponseCallback callback) const;

 private:
  UntypedCall CallAndWait(std::string_view method, const Message& request, const CallOptions& options) const;
  UntypedCall Start(std::string_view method, const Message& request, const CallOptions& options) const;
  std::shared_ptr<OutboundCall> StartControlled(std::string_view method, const Message& request,
                                                RpcController* controller, bool blocking) const;

  std::shared_ptr<Peer> peer_;
  std::string_view service_;
};

}  // namespace internal
}  // namespace krpc
