// How a service's logic calls its peers, so that a simulation can stand in for the network.
#pragma once

#include <krpc/proxy.h>

#include <functional>
#include <utility>
#include <variant>
#include <vector>

namespace krpc::common {

// Takes the answer to a call, or the failure of the call itself.
template <typename Response>
using Reply = std::function<void(Result<Response>)>;

// One call of `kMethod`. The request may be lost, repeated, or delivered after the deadline.
template <typename ProxyType, typename RequestType, typename ResponseType,
          PendingCall<ResponseType> (ProxyType::*kMethod)(const RequestType&, const CallOptions&) const>
struct Call {
  using Proxy = ProxyType;
  using Request = RequestType;
  using Response = ResponseType;

  void SendThrough(const Proxy& proxy) {
    (proxy.*kMethod)(request, {.deadline = deadline, .sidecars = sidecars}).Then(std::move(done));
  }

  // A transport that has only one peer ignores it.
  Address to{};
  Request request{};
  std::vector<Sidecar> sidecars{};
  TimePoint deadline{};
  // It must not share a connection with calls that are not.
  bool bulky = false;
  // Runs once, by the deadline, on any thread. A failure's execution() must be true.
  Reply<Response> done{};
};

// Carries calls of these kinds. Any thread may call it, under no lock, and it must not block.
template <typename... Calls>
class Transport {
 public:
  using AnyCall = std::variant<Calls...>;

  virtual ~Transport() = default;
  virtual void Send(AnyCall call) = 0;
};

}  // namespace krpc::common
