// Some options make a JVM end its process instead of failing, and libhdfs ignores those that are unknown. So the
// options are first tried on a JVM in a child process.
#pragma once

#include <chrono>

#include "plan.h"

namespace krpc::jni::internal {

// Gives Java's version, as in 17, or an error that names the options at fault.
Result<int> TryInChildProcess(const Plan& plan, std::chrono::steady_clock::time_point deadline);

// libhdfs crashes if one of Hadoop's classes fails to initialise, as on a malformed core-site.xml.
Status TryHadoopInChildProcess(const Plan& plan, std::chrono::steady_clock::time_point deadline);

}  // namespace krpc::jni::internal
