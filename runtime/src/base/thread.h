#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

namespace krpc::internal {

// Starts a thread that debuggers show as `name`, of at most 15 characters.
KRPC_EXPORT Result<std::thread> StartThread(const char* name, std::function<void()> body);

// Numbers the threads that ask, in turn. It spreads them over what they would otherwise share.
KRPC_EXPORT uint32_t NextThreadIndex();
inline uint32_t ThreadIndex() {
  thread_local constinit uint32_t index = 0;
  if (index == 0) index = NextThreadIndex();
  return index;
}

// The kernel's number for this thread.
pid_t ThreadId();

// The clock of this thread's processor time, which any thread may read. One whose thread has ended reads 0.
clockid_t ThreadClock();
std::chrono::nanoseconds ProcessorTime(clockid_t clock);

// What this thread has used so far.
struct ThreadUsage {
  static ThreadUsage Read();

  std::chrono::nanoseconds processor_time;
  int64_t sleeps;
};

// Whether a thread of this process is running or waiting for a core. False if it is blocked, or there is no /proc.
bool IsRunnable(pid_t thread);

}  // namespace krpc::internal
