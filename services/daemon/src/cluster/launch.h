#pragma once

#include <krpc/result.h>
#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "shared/cluster_dir.h"

namespace krpc::daemon {

// A krpcd that this process has started, in a session of its own, with no descriptor but its log.
// Dropping this leaves it running.
class Launch {
 public:
  // Runs the krpcd that is beside this program.
  static Result<Launch> Start(const ClusterDir& dir, const DaemonName& name, const std::vector<std::string>& flags);

  // OK while it runs. Otherwise why it ended, in its own words if it left any.
  Status Check();

  // Kills it and its children, and waits for it.
  void Kill();

  // Where its JVM has said that it awaits a debugger, or nothing.
  std::string DebugAddress() const;

 private:
  Launch(DaemonName name, pid_t pid, std::filesystem::path log, size_t log_start)
      : name_(name), pid_(pid), log_(std::move(log)), log_start_(log_start) {}

  // The rest of the last line of this life's log that starts with `prefix`.
  std::string FindInLog(const std::string& prefix) const;

  DaemonName name_;
  pid_t pid_;
  std::filesystem::path log_;
  size_t log_start_;
};

}  // namespace krpc::daemon
