#include "shared/cluster_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

#include "base/text.h"
#include "shared/poll.h"

namespace krpc::daemon {
namespace {

namespace fs = std::filesystem;
using internal::Quoted;

constexpr int kFormat = 1;
constexpr const char* kFormatFile = "format";
constexpr const char* kFormatWord = "krpc-cluster";
constexpr const char* kSettingsFile = "settings";
constexpr uintmax_t kLogBytes = uintmax_t{4} << 20;

// The time that the kernel may take to tear a killed process down.
constexpr Duration kTimeToDie = std::chrono::seconds(10);

class FolderResolver final : public Resolver {
 public:
  explicit FolderResolver(ClusterDir dir) : dir_(std::move(dir)) {}

  Result<std::vector<Address>> Resolve(const Address& name) override {
    for (const Role role : {Role::kAdmission, Role::kCatalog}) {
      if (name != ClusterDir::NameOf(role)) continue;
      // Never the address of a dead daemon: whoever has its port now would keep the connection.
      const Result<std::optional<DaemonPB>> found = dir_.Find({role});
      if (!found.ok()) return Status::NetworkError(found.status().message());
      if (*found && !(*found)->address().empty()) return Resolver::Resolve((*found)->address());
      return Status::NetworkError("it is not running; `krpc-cluster start` replaces daemons that have died");
    }
    return Resolver::Resolve(name);
  }

 private:
  const ClusterDir dir_;
};

// 0 if nobody holds it.
Result<pid_t> LockHolder(const fs::path& path) {
  const Result<File> file = File::Open(path, O_RDONLY);
  if (file.status().IsNotFound()) return 0;
  KRPC_RETURN_IF_ERROR(file.status());
  struct flock lock = {.l_type = F_WRLCK};
  if (fcntl(file->descriptor(), F_GETLK, &lock) != 0) return FileError("test the lock on", path, errno);
  if (lock.l_type == F_UNLCK) return 0;
  if (lock.l_pid > 0) return lock.l_pid;
  return Status::IllegalState(Quoted(path.string()) + " is locked by a daemon of another container or machine");
}

Result<std::vector<fs::path>> Entries(const fs::path& folder) {
  std::vector<fs::path> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return FileError("list", folder, error.value());
  return names;
}

Status RemoveFile(const fs::path& file) {
  return unlink(file.c_str()) == 0 || errno == ENOENT ? Status::OK() : FileError("remove", file, errno);
}

}  // namespace

Result<ClusterDir> ClusterDir::Open(const fs::path& path) {
  std::error_code error;
  ClusterDir dir(fs::canonical(path, error));
  if (error) return FileError("find the cluster in", path, error.value());
  KRPC_RETURN_IF_ERROR(dir.CheckFormat());
  return dir;
}

Result<ClusterDir> ClusterDir::OpenOrCreate(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return FileError("make the folder", path, error.value());
  Result<ClusterDir> dir = Open(path);
  KRPC_RETURN_IF_ERROR(dir.status());
  // Whoever can enter it can call the daemons and read the tables, and its owner could let anyone in.
  if (struct stat about{}; stat(dir->path_.c_str(), &about) == 0 && about.st_uid != geteuid()) {
    return Status::NotAuthorized(Quoted(dir->path_.string()) + " belongs to another user: name a folder of your own");
  }
  if (chmod(dir->path_.c_str(), S_IRWXU) != 0) return FileError("keep others out of", dir->path_, errno);
  if (fs::file_size(dir->path_ / kFormatFile, error) == 0 || error) {
    // Written in place and without a lock: two processes that get here at once write the same bytes.
    const Result<File> file = File::Open(dir->path_ / kFormatFile, O_WRONLY | O_CREAT);
    KRPC_RETURN_IF_ERROR(file.status());
    const std::string text = std::string(kFormatWord) + " " + std::to_string(kFormat) + "\n";
    if (write(file->descriptor(), text.data(), text.size()) < 0 || fsync(file->descriptor()) != 0) {
      return FileError("write", dir->path_ / kFormatFile, errno);
    }
  }
  for (const fs::path& folder : {dir->path_ / "run", dir->log_dir()}) {
    fs::create_directory(folder, error);
    if (error) return FileError("make the folder", folder, error.value());
  }
  return dir;
}

Status ClusterDir::CheckFormat() const {
  // Listed first: the format is written before anything else, so whatever this finds of ours, the next step finds too.
  Result<std::vector<fs::path>> entries = Entries(path_);
  KRPC_RETURN_IF_ERROR(entries.status());
  const Result<std::string> text = ReadFile(path_ / kFormatFile);
  if (!text.ok() && !text.status().IsNotFound()) return text.status();
  if (!text.ok() || text->empty()) {
    std::erase_if(*entries, [](const fs::path& name) { return name == kFormatFile || name == "lost+found"; });
    if (entries->empty()) return Status::OK();
  }
  std::string word;
  int format = 0;
  std::istringstream(text.ok() ? *text : "") >> word >> format;
  if (word != kFormatWord || format < 1) {
    return Status::InvalidArgument(Quoted(path_.string()) +
                                   " is not empty and is not a cluster's folder: name a new or an empty one");
  }
  if (format > kFormat) {
    return Status::NotSupported(Quoted(path_.string()) + " has format version " + std::to_string(format) +
                                ", from a later KRPC; this one reads up to " + std::to_string(kFormat));
  }
  return Status::OK();
}

Result<File> ClusterDir::LockForChange(Duration patience) const {
  Result<File> folder = File::Open(path_, O_RDONLY | O_DIRECTORY);
  KRPC_RETURN_IF_ERROR(folder.status());
  int error = 0;
  const auto settled = [&] {
    error = flock(folder->descriptor(), LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    return error != EWOULDBLOCK;
  };
  if (!PollUntil(settled, patience)) {
    return Status::TimedOut("another start or stop of " + Quoted(path_.string()) + " has not ended after " +
                            internal::DurationText(patience));
  }
  if (error != 0) return FileError("lock", path_, error);
  return folder;
}

Result<SettingsPB> ClusterDir::ReadSettings() const {
  SettingsPB settings;
  const Status read = ReadMessage(path_ / kSettingsFile, &settings);
  if (!read.ok() && !read.IsNotFound()) return read;
  return settings;
}

Status ClusterDir::WriteSettings(const SettingsPB& settings) const {
  return WriteMessage(path_ / kSettingsFile, settings);
}

Status ClusterDir::ForgetSettings() const { return RemoveFile(path_ / kSettingsFile); }

Status ClusterDir::Claim(const DaemonName& name) const {
  const fs::path path = run_file(name, ".lock");
  Result<File> file = File::Open(path, O_WRONLY | O_CREAT);
  KRPC_RETURN_IF_ERROR(file.status());
  const struct flock lock = {.l_type = F_WRLCK};
  if (fcntl(file->descriptor(), F_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) return FileError("lock", path, errno);
    return Status::AlreadyPresent(name.ToString() + " is already running in " + Quoted(path_.string()));
  }
  file->KeepOpen();
  // Replaces the address of an earlier life, which may have had the same pid.
  return Publish(name, "", "");
}

Result<Address> ClusterDir::SocketOf(const DaemonName& name) const {
  const fs::path path = run_file(name, ".socket");
  if (path.native().size() < sizeof(sockaddr_un::sun_path)) return Address("unix:" + path.string());
  // A shorter way to the same file, which is also closed to other users.
  Result<File> folder = File::Open(path.parent_path(), O_PATH);
  KRPC_RETURN_IF_ERROR(folder.status());
  return Address("unix:/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(folder->KeepOpen()) + "/" +
                 path.filename().string());
}

// By a copy, as the daemon, its JVM and their crash handlers all have the file open.
void ClusterDir::RotateLog(const DaemonName& name) const {
  const fs::path log = log_file(name);
  std::error_code error;
  if (fs::file_size(log, error) <= kLogBytes || error) return;
  if (const Result<std::string> text = ReadFile(log); text.ok()) std::ignore = ReplaceFile(log.string() + ".1", *text);
  fs::resize_file(log, 0, error);
}

Status ClusterDir::Publish(const DaemonName& name, const std::string& address, const std::string& status_url) const {
  DaemonPB record;
  record.set_pid(getpid());
  record.set_address(address);
  record.set_status_url(status_url);
  return WriteMessage(run_file(name, ".address"), record);
}

Result<std::optional<DaemonPB>> ClusterDir::Find(const DaemonName& name) const {
  // A process that was killed keeps its locks until its last thread has gone, and its successor needs them.
  Result<pid_t> holder = 0;
  const auto settled = [&] {
    holder = LockHolder(run_file(name, ".lock"));
    return !holder.ok() || *holder == 0 || !IsDeadOrDying(*holder);
  };
  PollUntil(settled, kTimeToDie);
  KRPC_RETURN_IF_ERROR(holder.status());
  if (*holder == 0) return std::optional<DaemonPB>();

  DaemonPB record;
  if (!ReadMessage(run_file(name, ".address"), &record).ok() || record.pid() != *holder) record.Clear();
  record.set_role(ToString(name.role));
  record.set_pid(*holder);
  record.mutable_address();  // So that JSON shows both when they are empty.
  record.mutable_status_url();
  return std::optional(record);
}

Result<std::map<DaemonName, DaemonPB>> ClusterDir::List(State state) const {
  std::map<DaemonName, DaemonPB> daemons;
  const Result<std::vector<fs::path>> entries = Entries(path_ / "run");
  if (entries.status().IsNotFound()) return daemons;
  KRPC_RETURN_IF_ERROR(entries.status());
  for (const fs::path& entry : *entries) {
    const std::optional<DaemonName> name = DaemonName::Parse(entry.stem().string());
    if (!name || entry.extension() != (state == State::kLive ? ".lock" : ".address")) continue;
    const Result<std::optional<DaemonPB>> found = Find(*name);
    KRPC_RETURN_IF_ERROR(found.status());
    if (*found && state == State::kLive) daemons[*name] = **found;
    if (DaemonPB last; !*found && state == State::kDead && ReadMessage(run_file(*name, ".address"), &last).ok()) {
      daemons[*name] = last;
    }
  }
  return daemons;
}

Status ClusterDir::ForgetDead() const {
  const Result<std::map<DaemonName, DaemonPB>> dead = List(State::kDead);
  KRPC_RETURN_IF_ERROR(dead.status());
  for (const auto& [name, daemon] : *dead) {
    for (const char* extension : {".socket", ".address"}) KRPC_RETURN_IF_ERROR(RemoveFile(run_file(name, extension)));
  }
  return Status::OK();
}

Address ClusterDir::NameOf(Role role) { return {ToString(role), 0}; }

std::shared_ptr<Resolver> ClusterDir::MakeResolver() const { return std::make_shared<FolderResolver>(*this); }

fs::path ClusterDir::run_file(const DaemonName& name, const char* extension) const {
  return path_ / "run" / (name.ToString() + extension);
}

bool IsDeadOrDying(pid_t pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  if (!status) return kill(pid, 0) != 0 && errno == ESRCH;
  for (std::string line; std::getline(status, line);) {
    std::istringstream words(line);
    std::string key;
    words >> key;
    if (char state = 0; key == "State:" && words >> state && (state == 'Z' || state == 'X')) return true;
    if (uint64_t pending = 0; key == "ShdPnd:" && words >> std::hex >> pending) return (pending >> (SIGKILL - 1)) & 1;
  }
  return false;
}

}  // namespace krpc::daemon
