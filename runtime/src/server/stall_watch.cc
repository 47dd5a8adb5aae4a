#include "server/stall_watch.h"

#include <algorithm>
#include <string>

#include "base/text.h"
#include "base/time.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

// How long a peer may leave bulk answers unread while the server's unsent answers have nearly spent their budget.
constexpr Duration kPatienceUnderPressure = std::chrono::seconds(2);

}  // namespace

void StallWatch::NoteWriting(TimePoint since) {
  writing_since_ = since;
  if (since != kNoDeadline && (!is_set() || alarm_->at > After(since, kPatienceUnderPressure))) SetTimer();
}

// Progress only ever moves a limit later, so a timer that is set can be left as it is.
void StallWatch::SetTimer() {
  TimePoint due = After(std::min(reading_since_, writing_since_), session_.server().options().stall_timeout);
  if (writing_since_ != kNoDeadline) due = std::min(due, After(session_.loop()->Now(), kPatienceUnderPressure));
  if (due == kNoDeadline) return;
  auto alarm = std::make_unique<Alarm>(*session_.loop());
  alarm->at = due;
  alarm->timer.Set(due, [this] { Look(); });
  alarm_ = std::move(alarm);
}

void StallWatch::Look() {
  Stop();
  const ServerOptions& options = session_.server().options();
  const TimePoint now = session_.loop()->Now();
  if (After(std::min(reading_since_, writing_since_), options.stall_timeout) <= now) {
    return close_(Status::TimedOut(
        std::string(reading_since_ <= writing_since_ ? "it sent no more of a frame" : "it read no answers") + " for " +
        DurationText(options.stall_timeout) + " (ServerOptions::stall_timeout)"));
  }
  const size_t unsent = session_.unsent_bytes();
  const bool has_stopped = After(writing_since_, kPatienceUnderPressure) <= now && unsent > kBulkBytes;
  const bool is_far_behind = unsent / 2 > std::max(options.max_memory_bytes, options.max_frame_bytes);
  if (is_far_behind || (has_stopped && session_.server().answer_budget()->nearly_spent())) {
    return close_(Status::ServiceUnavailable(
        "it left " + std::to_string(unsent) +
        " bytes of answers unread while the server was short of memory for them (ServerOptions::max_memory_bytes)"));
  }
  SetTimer();
}

}  // namespace krpc::internal
