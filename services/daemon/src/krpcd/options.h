#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/role_name.h"
#include "shared/state.pb.h"

namespace krpc::daemon {

// krpcd's flags, which main.cc explains.
struct DaemonOptions {
  Role role = Role::kCoordinator;
  // Serve fills it in if it is not given.
  Address listen{};
  std::optional<Address> status_listen{};
  SecurityPB security{};
  std::vector<std::string> daemon_users{};
  Duration drain_timeout = std::chrono::seconds(30);

  // For a daemon of a local cluster.
  std::string cluster_dir{};
  int number = 0;

  // Coordinators and executors.
  std::string hostname{};
  std::optional<Address> admission{};

  // Coordinators.
  std::optional<Address> catalog{};
  std::optional<size_t> max_statements{};
  uint32_t instances_per_host = 1;

  // Coordinators and the catalog.
  std::string jvm_args{};
  std::optional<uint16_t> jvm_debug_port{};

  // Executors.
  std::optional<uint64_t> memory_bytes{};
  std::optional<int> slots{};
  std::string scratch_dir{};

  // Admission.
  std::optional<uint32_t> max_running{};
  std::optional<uint32_t> max_queued{};
  std::string pools_file{};
  std::optional<Duration> recovery_period{};

  // The catalog.
  std::string state_dir{};
  std::string metastore_uri{};
};

}  // namespace krpc::daemon
