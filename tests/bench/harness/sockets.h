// Blocking sockets: TCP on loopback or, given a name, Unix in the abstract namespace. A failure ends the process.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string>
#include <system_error>

#include "harness/lane.h"

namespace krpc_bench {

template <typename Number>
Number Check(Number result, const char* call) {
  if (result < 0) Fail(std::string(call) + ": " + std::system_category().message(errno));
  return result;
}

struct Listener {
  int socket;
  uint16_t port;
};

Listener Listen(const std::string& unix_name = {});

int Accept(const Listener& listener);
int Connect(uint16_t port, const std::string& unix_name = {});

}  // namespace krpc_bench
