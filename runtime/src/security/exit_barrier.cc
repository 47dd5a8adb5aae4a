#include "security/exit_barrier.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace krpc::internal {
namespace {

std::atomic<int> barriers_held = 0;
std::atomic<pid_t> exiting_thread = 0;

// With this priority it runs after the destructors of the application's globals, and before those of our libraries.
[[gnu::destructor(101)]] void CloseExitBarrier() {
  exiting_thread = gettid();
  for (int i = 0; i < 1000 && barriers_held > 0; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

ExitBarrier::ExitBarrier() {
  ++barriers_held;
  if (const pid_t exiting = exiting_thread; exiting == 0 || exiting == gettid()) return;
  --barriers_held;
  while (true) pause();
}

ExitBarrier::~ExitBarrier() { --barriers_held; }

}  // namespace krpc::internal
