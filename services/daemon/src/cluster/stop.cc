#include <cerrno>
#include <csignal>
#include <iostream>
#include <map>

#include "base/text.h"
#include "cluster/commands.h"
#include "shared/poll.h"

namespace krpc::daemon {
namespace {

// A start may hold the folder for this long.
constexpr Duration kPatienceWithStart = std::chrono::minutes(5);
constexpr Duration kPatienceAfterKill = std::chrono::seconds(20);

// Signals the daemons of `role`, and waits for them to go. Gives those that are left.
Result<std::map<DaemonName, DaemonPB>> SignalAndWait(const ClusterDir& dir, Role role, int signal, Duration patience) {
  Result<std::map<DaemonName, DaemonPB>> daemons = dir.List();
  KRPC_RETURN_IF_ERROR(daemons.status());
  std::erase_if(*daemons, [role](const auto& entry) { return entry.first.role != role; });
  for (const auto& [name, daemon] : *daemons) {
    if (kill(daemon.pid(), signal) != 0 && errno != ESRCH) {
      return internal::SystemError("cannot stop " + name.ToString(), errno);
    }
  }
  const auto has_gone = [&](const auto& entry) {
    const Result<std::optional<DaemonPB>> found = dir.Find(entry.first);
    return found.ok() && !*found && IsDeadOrDying(entry.second.pid());
  };
  const auto all_have_gone = [&] {
    std::erase_if(*daemons, has_gone);
    return daemons->empty();
  };
  PollUntil(all_have_gone, patience);
  return daemons;
}

}  // namespace

Status StopCluster(const ClusterDir& dir, Duration timeout) {
  const Result<File> lock = dir.LockForChange(kPatienceWithStart);
  KRPC_RETURN_IF_ERROR(lock.status());
  for (const Role role : kRoles) {
    auto left = SignalAndWait(dir, role, SIGTERM, timeout);
    KRPC_RETURN_IF_ERROR(left.status());
    if (left->empty()) continue;
    for (const auto& [name, daemon] : *left) {
      std::cerr << "krpc-cluster: killing " << name.ToString() << ", which has not drained after "
                << internal::DurationText(timeout) << '\n';
    }
    left = SignalAndWait(dir, role, SIGKILL, kPatienceAfterKill);
    KRPC_RETURN_IF_ERROR(left.status());
    if (!left->empty()) return Status::TimedOut(left->begin()->first.ToString() + " has outlived SIGKILL");
  }
  KRPC_RETURN_IF_ERROR(dir.ForgetDead());
  return dir.ForgetSettings();
}

}  // namespace krpc::daemon
