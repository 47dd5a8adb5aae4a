#include "support/events.h"

#include <thread>

namespace krpc::test {

void Gate::Open() {
  const std::lock_guard lock(mutex_);
  open_ = true;
  opened_.notify_all();
}

void Gate::Wait() {
  std::unique_lock lock(mutex_);
  if (!opened_.wait_for(lock, kPatience, [this] { return open_; })) {
    throw std::runtime_error("gave up waiting for a gate to open");
  }
}

bool Gate::is_open() const {
  const std::lock_guard lock(mutex_);
  return open_;
}

void WaitUntil(const std::string& what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("gave up waiting until " + what);
    std::this_thread::yield();
  }
}

}  // namespace krpc::test
