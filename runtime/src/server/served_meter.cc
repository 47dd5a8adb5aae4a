#include "server/served_meter.h"

#include <algorithm>
#include <utility>

#include "base/time.h"
#include "base/utf8.h"

namespace krpc::internal {

void CallTrace::Add(TimePoint time, std::string_view text) {
  if (lines_.size() == 2 * kLinesAtEachEnd) {
    lines_.erase(lines_.begin() + kLinesAtEachEnd);
    ++dropped_;
  }
  lines_.push_back({time, Abridged(text, kLongestKeptText)});
}

std::vector<ServerStats::TraceLine> CallTrace::Read() const {
  std::vector<ServerStats::TraceLine> lines = lines_;
  if (dropped_ > 0) {
    lines.insert(lines.begin() + kLinesAtEachEnd,
                 {lines_[kLinesAtEachEnd - 1].time, "(lines left out: " + std::to_string(dropped_) + ")"});
  }
  return lines;
}

void SlowCalls::Add(const SlowCallOptions& options, ServerStats::Call call) {
  const auto time_of = [](const ServerStats::Call& it) { return *it.answered - it.received; };
  const MutexLock lock(mutex_);
  longest_ = std::max(longest_.load(), time_of(call));
  next_ = After(*call.answered, options.sampling_interval);
  calls_.push_back(std::move(call));
  if (calls_.size() <= options.kept_per_method) return;
  const bool oldest_is_slowest = std::ranges::max_element(calls_, {}, time_of) == calls_.begin();
  calls_.erase(calls_.begin() + (oldest_is_slowest ? 1 : 0));
}

void SlowCalls::AppendTo(std::vector<ServerStats::Call>& calls) const {
  const MutexLock lock(mutex_);
  calls.insert(calls.end(), calls_.begin(), calls_.end());
}

ServerStats::Method ServedMeter::Read(std::string service, std::string method) const {
  ServerStats::Method stats{{std::move(service), std::move(method)}};
  totals.Read(stats);  // First, so that there are never more errors than calls.
  stats.handler_time = handler_time.Read();
  stats.queue_time = queue_time.Read();
  stats.calls = stats.queue_time.count();
  return stats;
}

}  // namespace krpc::internal
