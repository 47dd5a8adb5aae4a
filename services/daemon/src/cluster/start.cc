#include <krpc/client.h>
#include <krpc/daemon/daemon_service.proxy.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <map>
#include <vector>

#include "base/machine.h"
#include "base/text.h"
#include "cluster/commands.h"
#include "cluster/launch.h"
#include "common/wire.h"
#include "shared/limits.h"
#include "shared/poll.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

constexpr uint32_t kDefaultExecutors = 2;

using Daemons = std::map<DaemonName, DaemonPB>;

uint32_t ExecutorsOf(const SettingsPB& settings) {
  return settings.has_executors() ? settings.executors() : kDefaultExecutors;
}

// What each executor gets of something that the machine has.
uint64_t ShareOf(uint64_t whole, const SettingsPB& settings) {
  return std::max<uint64_t>(1, whole / std::max<uint32_t>(1, ExecutorsOf(settings)));
}

uint64_t MemoryMibOf(const SettingsPB& settings) {
  return settings.has_memory_mib() ? settings.memory_mib()
                                   : ShareOf((krpc::internal::Machine::Read().memory_bytes >> 20) / 2, settings);
}

uint64_t InstancesPerHostOf(const SettingsPB& settings) {
  if (settings.has_instances_per_host()) return settings.instances_per_host();
  return std::min<uint64_t>(kMostInstancesPerHost, ShareOf(krpc::internal::CoreCount(), settings));
}

std::vector<DaemonName> NamesOf(const SettingsPB& settings) {
  // The slowest first.
  std::vector<DaemonName> names = {{Role::kCatalog}, {Role::kCoordinator}, {Role::kAdmission}};
  const int executors = static_cast<int>(ExecutorsOf(settings));
  for (int number = 1; number <= executors; ++number) names.push_back({Role::kExecutor, number});
  return names;
}

std::vector<std::string> FlagsOf(Role role, const SettingsPB& settings) {
  std::vector<std::string> flags = AsArguments(settings.security());
  flags.emplace_back("--status_listen=127.0.0.1:0");
  if (HasJvm(role)) {
    if (!settings.jvm_args().empty()) flags.push_back("--jvm_args=" + settings.jvm_args());
    if (settings.jvm_debug()) flags.emplace_back("--jvm_debug_port=0");
  }
  if (role == Role::kExecutor) flags.push_back("--memory_mib=" + std::to_string(MemoryMibOf(settings)));
  if (role == Role::kCoordinator) {
    flags.push_back("--instances_per_host=" + std::to_string(InstancesPerHostOf(settings)));
  }
  if (role == Role::kAdmission) {
    if (settings.has_max_running()) flags.push_back("--max_running=" + std::to_string(settings.max_running()));
    if (settings.has_max_queued()) flags.push_back("--max_queued=" + std::to_string(settings.max_queued()));
  }
  return flags;
}

// Daemons that run keep the flags that they have.
Status CheckChange(const Daemons& running, const SettingsPB& before, const SettingsPB& after) {
  if (!running.empty() && AsArguments(before.security()) != AsArguments(after.security())) {
    return Status::IllegalState("the cluster is running with other security flags: stop it first");
  }
  const std::vector<DaemonName> wanted = NamesOf(after);
  for (const auto& [name, daemon] : running) {
    if (FlagsOf(name.role, before) != FlagsOf(name.role, after)) {
      std::cerr << "krpc-cluster: " << name.ToString() << " goes on with its old flags until it is stopped\n";
    } else if (std::ranges::count(wanted, name) == 0) {
      std::cerr << "krpc-cluster: " << name.ToString() << " goes on until it is stopped\n";
    }
  }
  return Status::OK();
}

Status NotReady(const DaemonName& name, const std::string& reason) {
  return Status::ServiceUnavailable(name.ToString() + " is not ready: " + reason);
}

Result<GetStatusResponsePB> AskIfReady(Client& client, const DaemonName& name, const DaemonPB& daemon) {
  Result<GetStatusResponsePB> status =
      DaemonServiceProxy(client, daemon.address()).GetStatus({}, {.timeout = std::chrono::seconds(2)});
  if (!status.ok()) {
    if (common::IsTransient(status.status())) return NotReady(name, status.status().message());
    return status.status().Prepend("cannot call " + name.ToString());
  }
  const Status readiness = common::FromProto(status->readiness());
  if (readiness.IsNotAuthorized()) return readiness.Prepend(name.ToString());
  if (!readiness.ok()) return NotReady(name, readiness.message());
  return status;
}

// OK if each of `daemons` serves and is ready, and admission knows the executors and the coordinators among them.
// ServiceUnavailable says what is still awaited. Any other failure will not pass.
Status CheckReady(Client& client, const Daemons& daemons) {
  for (const auto& [name, daemon] : daemons) {
    if (daemon.address().empty()) return NotReady(name, "it is still starting");
  }
  GetStatusResponsePB admission;
  for (const auto& [name, daemon] : daemons) {
    const Result<GetStatusResponsePB> status = AskIfReady(client, name, daemon);
    KRPC_RETURN_IF_ERROR(status.status());
    if (name.role == Role::kAdmission) admission = *status;
  }
  // Their own leases may be from an admission daemon that has been replaced.
  for (const auto& [name, daemon] : daemons) {
    if ((name.role == Role::kExecutor && std::ranges::count(admission.executors(), daemon.address()) == 0) ||
        (name.role == Role::kCoordinator && admission.coordinators() == 0)) {
      return NotReady(name, "admission does not list it");
    }
  }
  return Status::OK();
}

class Starter {
 public:
  Starter(const ClusterDir& dir, const SettingsPB& settings)
      : dir_(dir), settings_(settings), client_({.security = AsClient(settings.security())}) {}

  Status Run(Duration timeout) {
    Status status;
    const auto settled = [&] { return !(status = Advance()).IsServiceUnavailable(); };
    if (!PollUntil(settled, timeout, std::chrono::milliseconds(50))) {
      status = Status::TimedOut("after " + internal::DurationText(timeout) + ", " + status.message() +
                                "\nThe logs are in " + dir_.log_dir().string());
    }
    for (auto& [name, launch] : launches_) {
      if (!status.ok()) {
        launch.Kill();
      } else if (const std::string address = launch.DebugAddress(); !address.empty()) {
        std::cout << name.ToString() << " accepts a Java debugger on " << address << '\n';
      }
    }
    return status;
  }

 private:
  // Also replaces a daemon of an earlier start that dies, or ends its drain, while this one waits.
  Status Advance() {
    for (auto& [name, launch] : launches_) KRPC_RETURN_IF_ERROR(launch.Check());
    Result<Daemons> running = dir_.List();
    KRPC_RETURN_IF_ERROR(running.status());
    Daemons wanted;
    for (const DaemonName& name : NamesOf(settings_)) {
      const auto found = running->find(name);
      wanted[name] = found != running->end() ? found->second : DaemonPB();
      if (found == running->end() && !launches_.contains(name)) KRPC_RETURN_IF_ERROR(Start(name, *running));
    }
    return CheckReady(client_, wanted);
  }

  Status Start(const DaemonName& name, const Daemons& running) {
    std::vector<std::string> flags = FlagsOf(name.role, settings_);
    const bool has_coordinator = !running.empty() && running.begin()->first.role == Role::kCoordinator;
    // Only a coordinator can hold queries that an earlier life admitted.
    if (name.role == Role::kAdmission && !has_coordinator) flags.emplace_back("--recovery_seconds=0");
    Result<Launch> launch = Launch::Start(dir_, name, flags);
    KRPC_RETURN_IF_ERROR(launch.status());
    launches_.emplace(name, *std::move(launch));
    return Status::OK();
  }

  const ClusterDir& dir_;
  const SettingsPB& settings_;
  Client client_;
  std::map<DaemonName, Launch> launches_;
};

}  // namespace

Status StartCluster(const ClusterDir& dir, const SettingsPB& given, Duration timeout) {
  std::signal(SIGCHLD, SIG_DFL);  // If our caller ignores it, a daemon that fails would vanish unseen.
  const Result<File> lock = dir.LockForChange(timeout);
  KRPC_RETURN_IF_ERROR(lock.status());
  const Result<SettingsPB> before = dir.ReadSettings();
  KRPC_RETURN_IF_ERROR(before.status());
  SettingsPB settings = *before;
  settings.MergeFrom(given);
  KRPC_RETURN_IF_ERROR(CheckForDaemons(settings.security()));
  const Result<Daemons> running = dir.List();
  KRPC_RETURN_IF_ERROR(running.status());
  KRPC_RETURN_IF_ERROR(CheckChange(*running, *before, settings));

  // Written first, so that they describe the daemons even if this process is killed.
  KRPC_RETURN_IF_ERROR(dir.WriteSettings(settings));
  if (Status started = Starter(dir, settings).Run(timeout); !started.ok()) {
    std::ignore = dir.WriteSettings(*before);
    if (given.has_jvm_args() || before->jvm_args().empty()) return started;
    return {started.code(), started.message() + "\nAn earlier start gave --jvm_args=" +
                                internal::Quoted(before->jvm_args()) + ", which --jvm_args= forgets"};
  }
  KRPC_RETURN_IF_ERROR(dir.ForgetDead());  // Those that are left are no longer wanted.
  return PrintStatus(dir, /*json=*/false);
}

}  // namespace krpc::daemon
