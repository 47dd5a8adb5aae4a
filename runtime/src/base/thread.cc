#include "base/thread.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <system_error>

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

int CoreCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace krpc::internal
