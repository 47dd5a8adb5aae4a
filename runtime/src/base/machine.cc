#include "base/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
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

size_t CurrentCore() {
  static const std::array<uint16_t, CPU_SETSIZE> kPlaces = [] {
    std::array<uint16_t, CPU_SETSIZE> places{};
    cpu_set_t allowed{};
    sched_getaffinity(getpid(), sizeof(allowed), &allowed);
    for (size_t cpu = 1; cpu < places.size(); ++cpu)
      places[cpu] = places[cpu - 1] + (CPU_ISSET(cpu - 1, &allowed) ? 1 : 0);
    return places;
  }();
  return kPlaces[static_cast<size_t>(sched_getcpu()) % kPlaces.size()];
}

bool AreCoresCrowded() {
  static const long kOnline = sysconf(_SC_NPROCESSORS_ONLN);
  std::array<char, 64> buffer;
  // As in "0.20 0.18 0.12 3/412 11206", where 3 threads can run.
  const std::string_view text = ReadStart("/proc/loadavg", buffer);
  const std::string_view digits = text.substr(text.rfind(' ', text.find('/')) + 1);
  long runnable = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), runnable);
  return runnable > kOnline;
}

std::string_view ReadStart(const char* path, std::span<char> buffer) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace krpc::internal
