#pragma once

#include <krpc/control/fragment_runner.h>
#include <krpc/result.h>

#include <cstddef>
#include <string>
#include <vector>

#include "schedule/layout.h"

namespace krpc::exec {

// An assignment, parsed. It has exactly the instances that its layout puts on its host.
struct HostWork {
  static Result<HostWork> Parse(const control::Assignment& assignment);

  Layout layout;
  size_t host = 0;
  // In the assignment's order.
  std::vector<InstancePB> instances{};
  // The files and folders of its tables, and the folder that it writes.
  std::vector<std::string> locations{};
};

}  // namespace krpc::exec
