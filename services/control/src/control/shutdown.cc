#include <krpc/control/shutdown.h>

#include <algorithm>

#include "common/wire.h"
#include "control/rpc_transport.h"

namespace krpc::control {

Result<DrainStatus> RemoteShutdown(Client& client, const Address& address, std::optional<TimeLimit> timeout) {
  using std::chrono::milliseconds;
  RemoteShutdownRequestPB request;
  if (timeout.has_value()) request.set_timeout_ms(std::chrono::duration_cast<milliseconds>(*timeout).count());
  const ControlServiceProxy proxy(client, address, {.plane = internal::kControlPlane});
  const Result<RemoteShutdownResponsePB> reply = proxy.RemoteShutdown(request, {.timeout = std::chrono::seconds(10)});
  KRPC_RETURN_IF_ERROR(reply.status());
  KRPC_RETURN_IF_ERROR(common::FromProto(reply->status()));
  return DrainStatus{
      .acknowledged = reply->acknowledged(),
      .may_exit = reply->may_exit(),
      .deadline_remaining = TimeLimit(std::max(milliseconds(reply->deadline_remaining_ms()), milliseconds(0))),
      .executing_queries = reply->executing_queries(),
      .coordinated_queries = reply->coordinated_queries(),
      .client_requests = reply->client_requests()};
}

}  // namespace krpc::control
