#include "base/user_code.h"

#include <glog/logging.h>

#include <atomic>
#include <chrono>
#include <new>
#include <string>

#include "base/text.h"

namespace krpc::internal {

void LogCurrentException(std::string_view culprit) try {
  // A burst is allowed, unlike with LOG_EVERY_T, because the log is the only record of each exception's text.
  constexpr uint64_t kMostPerPeriod = 100;
  static std::atomic<int64_t> period = 0;
  static std::atomic<uint64_t> count = 0;
  const int64_t now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds(10);
  if (period.exchange(now) != now) count = 0;
  const uint64_t place = ++count;
  if (place > kMostPerPeriod) return;
  LOG(ERROR) << culprit << " threw " << Quoted(CurrentExceptionText())
             << (place == kMostPerPeriod ? "; further exceptions are not logged for up to 10 s" : "");
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there is no memory to say so with.
}

Status HideCurrentException(std::string_view culprit) {
  LogCurrentException(culprit);
  return Status::RuntimeError(std::string(culprit) + " threw an exception, which is in the server's log");
}

}  // namespace krpc::internal
