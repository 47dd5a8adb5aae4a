#include "base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace krpc::internal {
namespace {

int AllowedCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

// "No limit" is written as "max", as -1 or as a huge number.
void ApplyLimits(const std::filesystem::path& group, Machine& machine) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (uint64_t bytes = 0; std::ifstream(group / name) >> bytes) {
      machine.memory_bytes = std::min(machine.memory_bytes, bytes);
    }
  }
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0)
    machine.cores = static_cast<int>(std::min<int64_t>(machine.cores, (quota + period - 1) / period));
}

}  // namespace

Machine Machine::Read(const std::filesystem::path& root) {
  Machine machine = {static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE), AllowedCores()};
  // As in "4:cpu,cpuacct:/a/b". In version 2 there is one line, which names no controller.
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    // Every group above ours limits it too. A container may see its own group at the top, and the rest not at all.
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    ApplyLimits(group, machine);
    for (const auto& name : std::filesystem::path(path).relative_path()) ApplyLimits(group /= name, machine);
  }
  return machine;
}

int CoreCount() {
  static const int kCores = Machine::Read().cores;
  return kCores;
}

}  // namespace krpc::internal
