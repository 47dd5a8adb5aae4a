#include <krpc/testing/manual_clock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

#include "base/time.h"

namespace krpc::testing {
namespace {

// Longer than the I/O threads' watchdog waits before it takes a loop over from a handler that has blocked.
constexpr Duration kQuietSpell = std::chrono::microseconds(600);
constexpr Duration kLongestWaitForIdle = std::chrono::seconds(30);

// How often each other thread has left the processor, if all of them sleep. The kernel knows of the application's
// threads too, and counts one as running from the moment that bytes or a signal have come for it.
std::optional<std::string> SwitchesIfAllSleep() {
  const std::string own = std::to_string(gettid());
  std::string switches;
  std::error_code failure;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", failure)) {
    if (thread.path().filename() == own) continue;
    std::string status;
    std::getline(std::ifstream(thread.path() / "status"), status, '\0');
    if (status.find("\nState:\tS") == std::string::npos) return std::nullopt;
    for (const char* const field : {"\nPid:", "\nvoluntary_ctxt_switches:"}) {
      const size_t start = std::min(status.find(field), status.size());
      switches.append(status, start, status.find('\n', start + 1) - start);
    }
  }
  return failure ? std::nullopt : std::optional(switches);
}

}  // namespace

// One look is not enough: a thread that it has yet to reach may wake one that it has passed, and then sleep.
bool ManualClock::WaitUntilIdle() {
  const TimePoint end = krpc::internal::RealNow() + kLongestWaitForIdle;
  std::optional<std::string> before;
  while (krpc::internal::RealNow() < end) {
    std::optional<std::string> now = SwitchesIfAllSleep();
    if (now && now == before) return true;
    before = std::move(now);
    std::this_thread::sleep_for(before ? kQuietSpell : kQuietSpell / 8);
  }
  return false;
}

bool ManualClock::RunUntil(const std::function<bool()>& done, TimeLimit longest) {
  const TimePoint end = std::min(krpc::internal::After(Now(), longest), kLatest);
  while (WaitUntilIdle()) {
    if (done()) return true;
    if (Now() >= end) break;
    Advance(std::min(NextTimer(), end) - Now());
  }
  return false;
}

bool ManualClock::RunFor(TimeLimit length) {
  const TimePoint end = std::min(krpc::internal::After(Now(), length), kLatest);
  return RunUntil([&] { return Now() >= end; }, length);
}

}  // namespace krpc::testing
