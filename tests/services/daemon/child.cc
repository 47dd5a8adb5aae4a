#include "child.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "support/events.h"

namespace krpc::test {

Krpcd::Krpcd(std::vector<std::string> flags) {
  const char* build_dir = std::getenv("KRPC_BUILD_DIR");
  if (build_dir == nullptr) throw std::runtime_error("KRPC_BUILD_DIR is not set: run this through ctest");
  flags.insert(flags.begin(), std::string(build_dir) + "/bin/krpcd");
  std::vector<char*> words(flags.size() + 1);
  std::ranges::transform(flags, words.begin(), [](std::string& word) { return word.data(); });
  int ends[2];
  PCHECK(pipe2(ends, O_CLOEXEC) == 0);
  pid_ = fork();
  PCHECK(pid_ >= 0);
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDOUT_FILENO);
    execv(words[0], words.data());
    _exit(127);
  }
  close(ends[1]);
  output_ = ends[0];
}

Krpcd::~Krpcd() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(output_);
}

const Address& Krpcd::address() {
  constexpr int kPatienceMs = 300'000;
  for (std::string line; !address_.status().ok();) {
    pollfd readable = {.fd = output_, .events = POLLIN};
    char letter = 0;
    if (poll(&readable, 1, kPatienceMs) != 1 || read(output_, &letter, 1) != 1) {
      throw std::runtime_error("krpcd did not start");
    }
    if (letter != '\n') {
      line += letter;
    } else if (line.starts_with("READY ")) {
      address_ = line.substr(line.find(' ') + 1);
    } else {
      throw std::runtime_error("krpcd printed: " + line);  // Such as a warning of -Xcheck:jni.
    }
  }
  return address_;
}

int Krpcd::WaitForExit() {
  int status = 0;
  WaitUntil("krpcd exits", [&] { return waitpid(pid_, &status, WNOHANG) == pid_; });
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace krpc::test
