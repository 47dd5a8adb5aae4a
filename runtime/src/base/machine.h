#pragma once

#include <krpc/address.h>
#include <krpc/export.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace krpc::internal {

// What this process may use: the machine's memory and cores, or less if a container or service manager limits it.
struct KRPC_EXPORT Machine {
  // Reads the control groups, of either version. Only a test has another `root`.
  static Machine Read(const std::filesystem::path& root = "/");

  uint64_t memory_bytes = 0;
  int cores = 0;
};

// Machine::cores, with the limits as they were when it was first asked.
KRPC_EXPORT int CoreCount();

// For a numeric address, however it is spelled. It is declared here for the services, and defined in io/subnets.cc.
KRPC_EXPORT bool IsLoopback(const Address& address);

// Which of the cores that this process may use the thread is on just now, from 0.
size_t CurrentCore();

// Whether more threads want to run than the machine has cores. It takes some microseconds.
bool AreCoresCrowded();

// The first bytes of a file of /proc, without allocating. Empty, with errno set, if it cannot be opened.
std::string_view ReadStart(const char* path, std::span<char> buffer);

}  // namespace krpc::internal
