// The folder of a local cluster. docs/cluster/cluster.md lists what is in it.
#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/resolver.h>
#include <krpc/result.h>
#include <sys/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "shared/files.h"
#include "shared/role_name.h"
#include "shared/state.pb.h"

namespace krpc::daemon {

// Where the daemons of a local cluster listen if it admits other users, and so the name that their certificate needs.
inline constexpr const char* kLoopback = "127.0.0.1";

// A daemon lives for as long as it holds the lock on its name. The kernel says who holds a lock, and takes it from a
// process that dies, so neither a zombie nor a stranger with an old pid can pass for a daemon.
// Cheap to copy. Any thread may call any method.
class ClusterDir {
 public:
  // Both refuse a later format, and a folder that holds something else. Only the second writes to an empty one, and
  // makes one that is missing. It closes the folder to other users.
  static Result<ClusterDir> Open(const std::filesystem::path& path);
  static Result<ClusterDir> OpenOrCreate(const std::filesystem::path& path);

  // Absolute.
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path catalog_dir() const { return path_ / "catalog"; }
  std::filesystem::path log_dir() const { return path_ / "logs"; }
  std::filesystem::path log_file(const DaemonName& name) const { return log_dir() / (name.ToString() + ".log"); }
  std::filesystem::path temp_dir(const DaemonName& name) const { return path_ / "tmp" / name.ToString(); }

  // Moves a log that has grown long to "NAME.log.1". A failure loses at most old lines.
  void RotateLog(const DaemonName& name) const;

  // Keeps out other starts and stops, and waits for them for at most `patience`.
  Result<File> LockForChange(Duration patience) const;

  // Empty ones if there are none.
  Result<SettingsPB> ReadSettings() const;
  Status WriteSettings(const SettingsPB& settings) const;
  Status ForgetSettings() const;

  // For a daemon: takes the name until the process ends. Afterwards it must not Find that name or List,
  // because closing any descriptor of a file releases a process's lock on it.
  Status Claim(const DaemonName& name) const;
  Result<Address> SocketOf(const DaemonName& name) const;
  Status Publish(const DaemonName& name, const std::string& address, const std::string& status_url) const;

  // Nothing for a daemon that is dead. One that does not serve yet has no address.
  Result<std::optional<DaemonPB>> Find(const DaemonName& name) const;

  // The dead are the last lives of the daemons that have ended, and have been neither replaced nor forgotten.
  enum class State { kLive, kDead };
  Result<std::map<DaemonName, DaemonPB>> List(State state = State::kLive) const;
  Status ForgetDead() const;

  // The resolver turns this name into the present address of the role's daemon, and leaves others to the system.
  static Address NameOf(Role role);
  std::shared_ptr<Resolver> MakeResolver() const;

 private:
  explicit ClusterDir(std::filesystem::path path) : path_(std::move(path)) {}

  // An empty folder passes.
  Status CheckFormat() const;
  std::filesystem::path run_file(const DaemonName& name, const char* extension) const;

  std::filesystem::path path_;
};

// True for a pid that is gone, is a zombie, or has been sent SIGKILL.
bool IsDeadOrDying(pid_t pid);

}  // namespace krpc::daemon
