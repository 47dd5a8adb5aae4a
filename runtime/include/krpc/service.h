// Service, and what else a generated NAME.service.h needs.
#pragma once

#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/rpc_context.h>
#include <krpc/stream.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace krpc {
namespace internal {

class ServiceHost;

// One row of a generated service's table.
struct MethodSpec {
  using Message = google::protobuf::MessageLite;
  using Prototype = const Message& (*)();
  using Handler = void (*)(Service*, const Message*, Message*, RpcContext*);
  using Authorizer = bool (*)(Service*, const Message*, Message*, RpcContext*);

  std::string_view name;
  Prototype request;
  Prototype response;
  Handler handler;
  Authorizer authorizer = nullptr;
  bool track_result = false;
  Streaming streaming = Streaming::kNone;
};

// The functions that a row points to. Each pointer's type is spelled out, so that it can name one of many overloads.
template <typename Message>
const MethodSpec::Message& Prototype() {
  return Message::default_instance();
}

template <typename Interface, typename Request, typename Response,
          void (Interface::*kHandler)(const Request*, Response*, RpcContext*)>
constexpr MethodSpec Method(std::string_view name, MethodSpec::Authorizer authorizer = nullptr,
                            bool track_result = false) {
  constexpr auto kCall = [](Service* service, const MethodSpec::Message* request, MethodSpec::Message* response,
                            RpcContext* context) {
    (static_cast<Interface*>(service)->*kHandler)(static_cast<const Request*>(request),
                                                  static_cast<Response*>(response), context);
  };
  return {name, &Prototype<Request>, &Prototype<Response>, kCall, authorizer, track_result};
}

KRPC_EXPORT std::shared_ptr<Stream> StreamOf(RpcContext* context);

// What the handlers of a generated UnimplementedX do.
KRPC_EXPORT void RespondUnimplemented(RpcContext* context);
KRPC_EXPORT Task<Status> EndAsUnimplemented(RpcContext* context);

// The type of a streaming method's handler.
template <typename Interface, typename Request, typename Response, Streaming kKind>
using StreamHandler = Task<Status> (Interface::*)(
    std::conditional_t<Includes(kKind, Streaming::kRequests), Reader<Request>, const Request*>,
    std::conditional_t<Includes(kKind, Streaming::kResponses), Writer<Response>, Response*>, RpcContext*);

template <typename Interface, typename Request, typename Response, Streaming kKind,
          StreamHandler<Interface, Request, Response, kKind> kHandler>
constexpr MethodSpec StreamMethod(std::string_view name, MethodSpec::Authorizer authorizer = nullptr) {
  constexpr auto kCall = [](Service* service, const MethodSpec::Message* request, MethodSpec::Message* response,
                            RpcContext* context) {
    const auto run = [&](auto in, auto out) {
      Task<Status> task = (static_cast<Interface*>(service)->*kHandler)(std::move(in), std::move(out), context);
      context->TakeHandle().Run(std::move(task));
    };
    if constexpr (kKind == Streaming::kRequests) {
      run(Reader<Request>(StreamOf(context)), static_cast<Response*>(response));
    } else if constexpr (kKind == Streaming::kResponses) {
      run(static_cast<const Request*>(request), Writer<Response>(StreamOf(context)));
    } else {
      run(Reader<Request>(StreamOf(context)), Writer<Response>(StreamOf(context)));
    }
  };
  return {name, &Prototype<Request>, &Prototype<Response>, kCall, authorizer, /*track_result=*/false, kKind};
}

// `Base` is google::protobuf::Message, or MessageLite for the lite runtime.
template <typename Interface, typename Base, bool (Interface::*kCheck)(const Base*, Base*, RpcContext*)>
bool Authorize(Service* service, const MethodSpec::Message* request, MethodSpec::Message* response,
               RpcContext* context) {
  return (static_cast<Interface*>(service)->*kCheck)(static_cast<const Base*>(request), static_cast<Base*>(response),
                                                     context);
}

}  // namespace internal

// The base of every generated XIf. Handlers run on many threads at once.
//
// An authorization method, named in the .proto file, runs before the handler and on the same thread. It returns true
// to let the call pass. To refuse, it returns false; unless it has answered or taken a handle, the caller gets
// kUnauthorized.
class KRPC_EXPORT Service {
 public:
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service();

  // The full name, as in "demo.CalculatorService".
  std::string_view service_name() const { return name_; }

  // Whether the service has a feature that a call requires. By default it has none. Runs on an I/O thread.
  virtual bool SupportsFeature(uint32_t feature) const;

  // Runs once when a server that was started stops, after this service's last handler has returned. It runs on the
  // thread that stops or destroys the server or, if that one may not wait, on a thread in the background.
  virtual void Shutdown();

 protected:
  Service(std::string_view name, std::span<const internal::MethodSpec> methods) : name_(name), methods_(methods) {}

 private:
  friend class internal::ServiceHost;

  std::string_view name_;
  std::span<const internal::MethodSpec> methods_;
};

}  // namespace krpc
