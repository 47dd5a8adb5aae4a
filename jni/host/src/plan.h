// All that is decided, and can be refused, before any of the JVM is loaded.
#pragma once

#include <krpc/jni/jvm.h>

#include <string>
#include <vector>

#include "arguments.h"

namespace krpc::jni::internal {

struct Plan {
  std::string java;  // The launcher.
  std::string libjvm;
  std::string libhdfs;  // Empty if there is none to use.
  bool libhdfs_is_ours = false;
  std::string class_path;
  std::vector<Argument> arguments;
};

Result<Plan> MakePlan(const JvmOptions& options);

}  // namespace krpc::jni::internal
