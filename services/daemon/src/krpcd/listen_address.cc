#include "krpcd/listen_address.h"

#include <krpc/resolver.h>

#include <algorithm>
#include <vector>

#include "base/machine.h"
#include "common/reachable.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

bool IsThisMachine(const Address& resolved) { return resolved.is_unix() || internal::IsLoopback(resolved); }

Status CheckReach(const std::string& flag, const Address& address, bool may_be_reached, const std::string& cure) {
  const Result<std::vector<Address>> all = Resolver().Resolve(address);
  KRPC_RETURN_IF_ERROR(all.status().Prepend(flag));
  if (may_be_reached || std::ranges::all_of(*all, IsThisMachine)) return Status::OK();
  return Status::InvalidArgument(flag + "=" + address.ToString() +
                                 " is not a loopback address, and anyone who reaches it could use it. Add " + cure);
}

}  // namespace

Status CheckListenAddresses(const DaemonOptions& options) {
  const bool is_open = options.security.allow_unauthenticated();
  const bool verifies = TakesNoNameOnTrust(options.security);
  KRPC_RETURN_IF_ERROR(
      CheckReach("--listen", options.listen, is_open || verifies,
                 "--ca or --keytab, with no --authentication but required, or else --allow_unauthenticated"));
  const bool gives_its_address = options.role == Role::kCoordinator || options.role == Role::kExecutor;
  if (gives_its_address && options.hostname.empty() && !options.listen.is_unix() &&
      !common::CheckReachable({options.listen.host(), /*port=*/1}).ok()) {
    return Status::InvalidArgument("--listen=" + options.listen.ToString() +
                                   " needs --hostname, the name by which other daemons reach this one");
  }
  if (!options.status_listen) return Status::OK();
  return CheckReach(
      "--status_listen", *options.status_listen, is_open,
      verifies && options.security.authentication().empty()
          ? "--allow_unauthenticated, and with it --authentication=required, or anyone could also call the daemon"
          : "--allow_unauthenticated");
}

}  // namespace krpc::daemon
