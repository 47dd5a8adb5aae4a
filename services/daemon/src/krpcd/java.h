#pragma once

#include <krpc/jni/jvm.h>

#include <string>

#include "krpcd/options.h"

namespace krpc::daemon {

// Starts the JVM of a coordinator or a catalog. Its temporary files go in `temp_dir`, unless that is empty.
Result<jni::Jvm> StartJava(const DaemonOptions& options, const std::string& temp_dir);

// Ends a process that may have a JVM, whose threads would outlive the static objects that exit() destroys.
[[noreturn]] void ExitWithJava(int status);

}  // namespace krpc::daemon
