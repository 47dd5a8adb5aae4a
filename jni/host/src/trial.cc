#include "trial.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "base/text.h"

namespace krpc::jni::internal {
namespace {

using Deadline = std::chrono::steady_clock::time_point;

// What the child printed. It shows its version only if its JVM started.
struct Trial {
  int version = 0;
  std::string complaint;
  std::string exception;  // That ended its main method, with its causes but no stack frames.

  void Note(std::string_view line) {
    constexpr std::string_view kVersion = "java.specification.version = ";
    constexpr std::string_view kUncaught = "Exception in thread \"main\" ";
    if (const size_t at = line.find(kVersion); at != std::string_view::npos) {
      line.remove_prefix(at + kVersion.size());
      if (line.starts_with("1.")) line.remove_prefix(2);
      version = std::atoi(std::string(line).c_str());
    } else if (line.starts_with(kUncaught)) {
      exception = line.substr(kUncaught.size());
    } else if (!exception.empty() && exception.size() < 2000 && !line.starts_with('\t')) {
      exception.append("; ").append(line);
    } else if (!line.empty() && !line.starts_with("Picked up ") && complaint.size() < 1000) {
      complaint.append(complaint.empty() ? "" : "; ").append(line);
    }
  }
};

// The options go by variable, because on its command line the launcher takes some that a JVM does not.
std::vector<std::string> ChildEnvironment(const Plan& plan, const std::vector<Argument>& arguments) {
  std::string options = "JAVA_TOOL_OPTIONS=";
  for (const Argument& argument : arguments) {
    std::string text = argument.text;
    if (text.starts_with("-agentlib:jdwp=") || text.starts_with("-Xrunjdwp:")) {
      // The trial checks that the port is free, but must neither call a debugger nor wait for one.
      if (text.find("transport=") != std::string::npos && text.find("server=y") == std::string::npos) continue;
      text += ",suspend=n";
    }
    options += QuotedForJvm(text) + " ";
  }
  std::vector<std::string> variables = {options};
  constexpr size_t kLongestVariable = 100'000;  // The kernel takes 128 KiB.
  if (plan.class_path.size() < kLongestVariable) variables.push_back("CLASSPATH=" + plan.class_path);
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    const std::string_view name = text.substr(0, text.find('='));
    if (name != "JAVA_TOOL_OPTIONS" && !name.ends_with("_JAVA_OPTIONS") && name != "CLASSPATH") {
      variables.emplace_back(text);
    }
  }
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Reads until the child closes the pipe, or else until the deadline, and then returns false.
bool ReadOutput(int pipe, Deadline deadline, Trial* trial) {
  std::string line;
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return false;
    pollfd readable = {.fd = pipe, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(std::min<int64_t>(left.count(), 1000))) <= 0) continue;
    char bytes[4096];
    const ssize_t size = TEMP_FAILURE_RETRY(read(pipe, bytes, sizeof(bytes)));
    if (size <= 0) break;
    for (const char letter : std::string_view(bytes, size)) {
      if (letter == '\n') {
        trial->Note(std::exchange(line, {}));
      } else if (line.size() < 500) {
        line += static_cast<unsigned char>(letter) < ' ' && letter != '\t' ? ' ' : letter;
      }
    }
  }
  trial->Note(line);
  return true;
}

Result<Trial> RunTrial(const Plan& plan, const std::vector<Argument>& arguments, Deadline deadline,
                       const char* action = "-version") {
  const auto cannot_run = [&](int error) {
    return Status::IOError("cannot run " + krpc::internal::Quoted(plan.java) + ": " +
                           std::system_category().message(error));
  };
  std::vector<std::string> command = {plan.java, "-XshowSettings:properties", action};
  std::vector<std::string> variables = ChildEnvironment(plan, arguments);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return cannot_run(errno);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, plan.java.c_str(), &actions, nullptr, Pointers(command).data(), Pointers(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  Trial trial;
  const bool ended = error == 0 && ReadOutput(ends[0], deadline, &trial);
  close(ends[0]);
  if (error != 0) return cannot_run(error);
  if (!ended) kill(child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  if (ended) return trial;
  return Status::TimedOut("a trial JVM did not start within start_timeout, with " + Describe(arguments));
}

}  // namespace

Result<int> TryInChildProcess(const Plan& plan, Deadline deadline) {
  const Result<Trial> trial = RunTrial(plan, plan.arguments, deadline);
  KRPC_RETURN_IF_ERROR(trial.status());
  if (trial->version > 0) return trial->version;

  // "Too small maximum heap" names no option. Blame the last one without which the JVM starts, or else them all.
  std::vector<Argument> culprits = plan.arguments;
  for (size_t left_out = plan.arguments.size(); left_out-- > 0;) {
    std::vector<Argument> others = plan.arguments;
    others.erase(others.begin() + static_cast<ptrdiff_t>(left_out));
    const Result<Trial> without = RunTrial(plan, others, deadline);
    if (without.ok() && without->version == 0) continue;
    if (without.ok()) culprits = {plan.arguments[left_out]};
    break;
  }
  return Status::InvalidArgument(krpc::internal::Quoted(plan.java) + " does not start with " + Describe(culprits) +
                                 ": " + (trial->complaint.empty() ? "it exits without a word" : trial->complaint));
}

Status TryHadoopInChildProcess(const Plan& plan, Deadline deadline) {
  // Its main method reads the configuration files, and prints them.
  const Result<Trial> trial = RunTrial(plan, plan.arguments, deadline, "org.apache.hadoop.conf.Configuration");
  KRPC_RETURN_IF_ERROR(trial.status());
  if (trial->exception.empty()) return Status::OK();
  return Status::InvalidArgument("Hadoop cannot load its configuration: " + trial->exception);
}

}  // namespace krpc::jni::internal
