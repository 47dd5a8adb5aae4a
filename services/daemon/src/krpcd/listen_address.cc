#include "krpcd/listen_address.h"

#include <krpc/resolver.h>

#include <algorithm>
#include <vector>

#include "common/reachable.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

// The resolver writes each address in one way.
bool IsLoopback(const Address& numeric) { return numeric.host().starts_with("127.") || numeric.host() == "::1"; }

}  // namespace

Result<Address> CheckListenAddress(const DaemonOptions& options) {
  KRPC_RETURN_IF_ERROR(options.listen.status().Prepend("--listen"));
  if (options.listen.is_unix()) return options.listen;
  const Result<std::vector<Address>> candidates = Resolver().Resolve(options.listen);
  KRPC_RETURN_IF_ERROR(candidates.status().Prepend("--listen"));
  // "localhost" may have ::1 first even where IPv6 is off. Clients try all of a name's addresses.
  const auto ipv4 =
      std::ranges::find_if(*candidates, [](const Address& a) { return a.host().find(':') == a.host().npos; });
  const Address& address = ipv4 != candidates->end() ? *ipv4 : candidates->front();

  const std::string flag = "--listen=" + options.listen.ToString();
  const bool authenticates = AsServer(options.security).authentication == Requirement::kRequired;
  if (!IsLoopback(address) && !authenticates && !options.allow_unauthenticated) {
    return Status::InvalidArgument(flag +
                                   " is not a loopback address, and anyone who reaches it could use this daemon. Add "
                                   "--authentication=required, or else --allow_unauthenticated");
  }
  const bool gives_its_address = options.role == Role::kCoordinator || options.role == Role::kExecutor;
  const bool is_wildcard = !common::CheckReachable({address.host(), /*port=*/1}).ok();
  if (is_wildcard && gives_its_address && options.hostname.empty()) {
    return Status::InvalidArgument(flag + " needs --hostname, the name by which other daemons reach this one");
  }
  return address;
}

}  // namespace krpc::daemon
