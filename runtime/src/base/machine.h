#pragma once

#include <krpc/export.h>

#include <cstdint>
#include <filesystem>

namespace krpc::internal {

// What this process may use: the machine's memory and cores, or less if a container or service manager limits it.
struct KRPC_EXPORT Machine {
  // Reads the control groups, of either version. Only a test has another `root`.
  static Machine Read(const std::filesystem::path& root = "/");

  uint64_t memory_bytes = 0;
  int cores = 0;
};

// Machine::cores, with the limits as they were when it was first asked.
int CoreCount();

}  // namespace krpc::internal
