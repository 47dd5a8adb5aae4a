#include "cluster/launch.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace krpc::daemon {
namespace {

// Gives an errno, or 0.
int SpawnDetached(std::vector<std::string> command, const File& log, const std::filesystem::path& folder, pid_t* pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Our caller may be waiting for the end of any pipe that it gave us.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  const int error = posix_spawn(pid, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Result<Launch> Launch::Start(const ClusterDir& dir, const DaemonName& name, const std::vector<std::string>& flags) {
  dir.RotateLog(name);
  const Result<File> log = File::Open(dir.log_file(name), O_WRONLY | O_CREAT | O_APPEND);
  KRPC_RETURN_IF_ERROR(log.status());
  const off_t log_start = lseek(log->descriptor(), 0, SEEK_END);

  std::error_code ignored;  // The spawn names a program that is not there.
  const std::filesystem::path program =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / "krpcd";
  std::vector<std::string> command = {program, "--role=" + ToString(name.role), "--cluster_dir=" + dir.path().string()};
  if (name.number > 0) command.push_back("--number=" + std::to_string(name.number));
  command.insert(command.end(), flags.begin(), flags.end());

  // Crash reports and heap dumps go to the working folder.
  pid_t pid = 0;
  if (const int error = SpawnDetached(command, *log, dir.log_dir(), &pid)) return FileError("run", program, error);
  return Launch(name, pid, dir.log_file(name), std::max<off_t>(log_start, 0));
}

Status Launch::Check() {
  // It stays a zombie until Kill, so that its pid cannot go to another.
  siginfo_t end{};
  if (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) return Status::OK();
  std::string reason = FindInLog("krpcd: ");
  if (reason.empty()) {
    reason = end.si_code == CLD_EXITED ? "it exited with status " + std::to_string(end.si_status)
                                       : std::string("it was ended by a signal: ") + strsignal(end.si_status);
  }
  return Status::RuntimeError(name_.ToString() + " did not start: " + reason + "\nIts log is " + log_.string());
}

void Launch::Kill() {
  kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

std::string Launch::DebugAddress() const {
  const std::string port = FindInLog("Listening for transport dt_socket at address: ");
  return port.empty() ? "" : std::string(kLoopback) + ":" + port;
}

std::string Launch::FindInLog(const std::string& prefix) const {
  const Result<std::string> read = ReadFile(log_, log_start_);
  const std::string text = "\n" + (read.ok() ? *read : "");
  const size_t line = text.rfind("\n" + prefix);
  if (line == std::string::npos) return "";
  const size_t start = line + 1 + prefix.size();
  return text.substr(start, text.find('\n', start) - start);
}

}  // namespace krpc::daemon
