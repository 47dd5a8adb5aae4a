#include "base/thread.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

#include "base/machine.h"

namespace krpc::internal {

Result<std::thread> StartThread(const char* name, std::function<void()> body) {
  try {
    return std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& error) {
    return Status::RuntimeError(std::string("cannot start a thread: ") + error.what());
  }
}

uint32_t NextThreadIndex() {
  static std::atomic<uint32_t> last = 0;
  return ++last;
}

pid_t ThreadId() {
  thread_local const pid_t id = gettid();
  return id;
}

clockid_t ThreadClock() {
  clockid_t clock{};
  pthread_getcpuclockid(pthread_self(), &clock);
  return clock;
}

std::chrono::nanoseconds ProcessorTime(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

ThreadUsage ThreadUsage::Read() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {ProcessorTime(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};  // The time in `usage` is not exact.
}

bool IsRunnable(pid_t thread) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "/proc/self/task/%d/stat", thread);
  errno = 0;
  // It begins as in "4711 (name) R ".
  const std::string_view start = ReadStart(text.data(), text);
  if (start.empty()) return errno == EMFILE || errno == ENFILE;
  const size_t name_end = start.rfind(')');
  return name_end != std::string_view::npos && start.substr(name_end).starts_with(") R");
}

}  // namespace krpc::internal
