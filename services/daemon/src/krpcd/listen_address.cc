#include "krpcd/listen_address.h"

#include <krpc/resolver.h>

#include <algorithm>
#include <vector>

#include "common/reachable.h"
#include "net/subnets.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

using krpc::internal::IsLoopback;

Result<Address> ResolveToBind(const Address& name) {
  const Result<std::vector<Address>> candidates = Resolver().Resolve(name);
  KRPC_RETURN_IF_ERROR(candidates.status());
  // "localhost" may have ::1 first even where IPv6 is off. Clients try all of a name's addresses.
  const auto ipv4 =
      std::ranges::find_if(*candidates, [](const Address& a) { return a.host().find(':') == a.host().npos; });
  return ipv4 != candidates->end() ? *ipv4 : candidates->front();
}

}  // namespace

Result<Address> CheckListenAddress(const DaemonOptions& options) {
  if (options.listen.is_unix()) return options.listen;
  const Result<std::vector<Address>> all = Resolver().Resolve(options.listen);
  KRPC_RETURN_IF_ERROR(all.status().Prepend("--listen"));

  const std::string flag = "--listen=" + options.listen.ToString();
  if (!std::ranges::all_of(*all, IsLoopback) && !TakesNoNameOnTrust(options.security) &&
      !options.security.allow_unauthenticated()) {
    return Status::InvalidArgument(
        flag +
        " is not a loopback address, and anyone who reaches it could use this daemon. Add "
        "--ca or --keytab, with no --authentication but required, or else --allow_unauthenticated");
  }
  const bool gives_its_address = options.role == Role::kCoordinator || options.role == Role::kExecutor;
  const bool is_wildcard = !common::CheckReachable({all->front().host(), /*port=*/1}).ok();
  if (is_wildcard && gives_its_address && options.hostname.empty()) {
    return Status::InvalidArgument(flag + " needs --hostname, the name by which other daemons reach this one");
  }
  return options.listen;
}

Result<Address> CheckStatusAddress(const DaemonOptions& options) {
  Result<Address> address = ResolveToBind(*options.status_listen);
  KRPC_RETURN_IF_ERROR(address.status().Prepend("--status_listen"));
  if (address->is_unix()) return Status::InvalidArgument("--status_listen takes a host and a port, not a Unix socket");
  if (IsLoopback(*address) || options.security.allow_unauthenticated()) return address;
  return Status::InvalidArgument("--status_listen=" + options.status_listen->ToString() +
                                 " is not a loopback address, and anyone who reaches it could read this daemon's "
                                 "pages. Add --allow_unauthenticated" +
                                 (options.security.authentication().empty() && TakesNoNameOnTrust(options.security)
                                      ? ", and with it --authentication=required, or anyone could also call the daemon"
                                      : ""));
}

}  // namespace krpc::daemon
