#pragma once

#include <cstdint>
#include <filesystem>

namespace krpc::daemon {

// What this process may use: the machine's memory and cores, or less if a container or service manager limits it.
struct Machine {
  // Reads the control groups, of either version. Only a test has another `root`.
  static Machine Read(const std::filesystem::path& root = "/");

  uint64_t memory_bytes = 0;
  int cores = 0;
};

}  // namespace krpc::daemon
