#include "io/stall_record.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/text.h"

namespace krpc::internal {
namespace {

constexpr int kLooksBeforeLogging = 2;

}  // namespace

bool StallRecord::Begin(const char* kind, std::string_view name) {
  const uint64_t before = stretches_.load(std::memory_order_relaxed);
  if (before % 2 == 1) return false;
  if (!watched_.load(std::memory_order_relaxed)) {
    watched_ = true;
    wake_watchdog_();
  }
  Name words{};
  name.copy(reinterpret_cast<char*>(words.data()), sizeof(words) - 1);
  for (size_t i = 0; i < words.size(); ++i) name_[i].store(words[i], std::memory_order_relaxed);
  kind_.store(kind, std::memory_order_relaxed);
  stretches_.store(before + 1, std::memory_order_release);
  return true;
}

bool StallRecord::Look() {
  const uint64_t seen = stretches_.load(std::memory_order_acquire);
  times_seen_ = std::exchange(last_seen_, seen) == seen ? times_seen_ + 1 : 0;
  // One more look follows the one that clears the flag, for code that began just then.
  if (seen % 2 == 0) return times_seen_ == 0 || watched_.exchange(false);
  if (times_seen_ != kLooksBeforeLogging) return true;
  Name words;
  std::ranges::copy(name_, words.begin());
  const std::string_view name = reinterpret_cast<const char*>(words.data());
  LOG(WARNING) << "an I/O thread has been blocked for " << DurationText(kLooksBeforeLogging * kLookPeriod) << " by "
               << kind_.load(std::memory_order_relaxed) << (name.empty() ? "" : " of " + Quoted(name))
               << ". Its connections and timers wait meanwhile, so give work that blocks to another thread";
  return true;
}

}  // namespace krpc::internal
