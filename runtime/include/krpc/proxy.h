// ProxyOptions, and what else a generated NAME.proxy.h needs. Any thread may call a generated proxy.
#pragma once

#include <krpc/address.h>
#include <krpc/balancing.h>
#include <krpc/call_options.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/pending_call.h>
#include <krpc/result.h>
#include <krpc/retry_policy.h>
#include <krpc/rpc_controller.h>
#include <krpc/stream.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc {
namespace internal {

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
// Within a co_await expression, GCC 12 destroys each member of a braced struct once too often. Nothing else destroys a
// member of a union, so that is the only way for this destructor to be called.
union CoAwaitGuard {
  struct Trap {
    Trap() {}
    [[gnu::error("GCC 12 would corrupt the heap: make the ProxyOptions in a statement before the co_await")]] ~Trap();
  };

  ~CoAwaitGuard() {}

  Trap trap{};
};
#else
struct CoAwaitGuard {};
#endif

}  // namespace internal

struct ProxyOptions {
  // Proxies on different planes use different connections, and take turns at a server as different callers do.
  std::string plane{};

  // The host name that the server's certificate and Kerberos principal must have. Empty means each address's own host,
  // or "localhost" for a Unix socket.
  std::string server_name{};

  // Without one, a call is sent again only if it provably did not run, and only to another address.
  std::optional<RetryPolicy> retry{};

  // Keeps all calls on one connection, so that they arrive in the order in which they were made, whatever their size.
  bool single_lane = false;

  // How a call chooses among the addresses of a list or a name. A rule, if there is one, chooses instead.
  Balancing balancing = Balancing::kSticky;
  AddressRule address_rule{};

  std::optional<HedgePolicy> hedge{};

  // Compresses messages and sidecars both ways, if the server has the same codec. See <krpc/compression.h>.
  const Codec* compression = nullptr;

  internal::CoAwaitGuard guard{};  // Not an option.
};

namespace internal {

// In place of `{}` as a default argument, which would trip the guard.
KRPC_EXPORT const ProxyOptions& DefaultProxyOptions();

struct Target;

// Why a call that may have run can be sent again.
enum class Repeatable { kNo, kIdempotent, kTracked };

struct MethodRef {
  MethodRef(const char* wire_name, Repeatable why = Repeatable::kNo) : name(wire_name), repeatable(why) {}

  std::string_view name;
  Repeatable repeatable;
};

// Carries a generated proxy's calls to one service.
class KRPC_EXPORT Channel {
 public:
  using Message = google::protobuf::MessageLite;

  // `service` is the full name, in storage that outlasts the channel.
  Channel(Client& client, const Address& address, const ProxyOptions& options, std::string_view service);

  template <typename Response>
  Result<Response> Call(MethodRef method, const Message& request, const CallOptions& options) const {
    return ResultReader::Read<Response>(
        [&](Message* response, Status* status) { CallAndWait(method, request, options, response, status); });
  }

  template <typename Response>
  PendingCall<Response> CallAsync(MethodRef method, const Message& request, const CallOptions& options) const {
    return PendingCall<Response>(Start(method, request, options));
  }

  Status Call(MethodRef method, const Message& request, Message* response, RpcController* controller) const;
  void CallAsync(MethodRef method, const Message& request, Message* response, RpcController* controller,
                 ResponseCallback&& callback) const;

  // Gives what a Reader, Upload or Duplex is made from, or their untyped parts. Where the requests are a stream,
  // `request` is an empty one, which only interceptors see. The method's name need not outlast this.
  std::shared_ptr<Stream> OpenStream(MethodRef method, Streaming kind, const Message& request,
                                     const CallOptions& options) const;

  template <typename Ends>
  Ends Open(MethodRef method, Streaming kind, const Message& request, const CallOptions& options) const {
    return Ends(OpenStream(method, kind, request, options));
  }

 private:
  void CallAndWait(MethodRef method, const Message& request, const CallOptions& options, Message* response,
                   Status* status) const;
  UntypedCall Start(MethodRef method, const Message& request, const CallOptions& options) const;
  std::shared_ptr<OutboundCall> StartControlled(MethodRef method, const Message& request, RpcController* controller,
                                                bool blocking) const;
  void Launch(const std::shared_ptr<OutboundCall>& call, MethodRef method, const Message& request,
              const CallOptions& options) const;

  std::shared_ptr<const Target> target_;
};

}  // namespace internal
}  // namespace krpc
