#include "control/drain_core.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/time.h"

namespace krpc::control::internal {
namespace {

using krpc::internal::After;

constexpr Duration kLongestTimeToCancel = std::chrono::seconds(60);

}  // namespace

DrainStatus DrainCore::Begin(std::optional<Duration> timeout) {
  const TimePoint now = strand_.Now();
  if (!std::exchange(has_begun_, true)) {
    timeout = timeout.value_or(options_.timeout);
    Announce();
  }
  if (timeout.has_value() && After(now, *timeout) < deadline_) {
    deadline_ = After(now, *timeout);
    cancel_time_ = std::min(cancel_time_, deadline_ - std::min((deadline_ - now) / 5, kLongestTimeToCancel));
  }
  SetAlarm();
  const NodeStats held = count_();
  return {.acknowledged = acknowledged_,
          .may_exit = may_exit_,
          .deadline_remaining = std::max(deadline_ - now, Duration::zero()),
          .executing_queries = held.executing_queries,
          .coordinated_queries = held.coordinated_queries,
          .client_requests = held.client_requests};
}

void DrainCore::Check() {
  if (!acknowledged_ || may_exit_) return;
  const NodeStats held = count_();
  if (held.executing_queries + held.coordinated_queries + held.client_requests == 0) AllowExit();
}

void DrainCore::Close() {
  has_begun_ = may_exit_ = true;
  alarm_ = {};
}

void DrainCore::Announce() {
  if (!options_.announce) {
    grace_end_ = After(strand_.Now(), options_.grace_period);
    return;
  }
  strand_.Defer([this, announce = options_.announce, weak = strand_.weak_from_this()] {
    announce([this, weak] {
      const std::shared_ptr<common::Strand> strand = weak.lock();
      if (strand == nullptr) return;
      strand->Enter([this] {
        acknowledged_ = true;
        Check();
      });
    });
  });
}

void DrainCore::SetAlarm() {
  if (may_exit_) return;
  const TimePoint due = std::min(acknowledged_ ? kNoDeadline : grace_end_, refusing_ ? deadline_ : cancel_time_);
  alarm_.RingBy(strand_, due, [this] { Wake(); });
}

void DrainCore::Wake() {
  const TimePoint now = strand_.Now();
  if (now >= grace_end_) acknowledged_ = true;
  if (now >= cancel_time_ && !std::exchange(refusing_, true)) refuse_(ShuttingDown());
  if (now >= deadline_) AllowExit();
  Check();
  SetAlarm();
}

void DrainCore::AllowExit() {
  if (std::exchange(may_exit_, true)) return;
  alarm_ = {};
  if (!std::exchange(refusing_, true)) refuse_(ShuttingDown());
  if (options_.on_may_exit) strand_.Defer(options_.on_may_exit);
}

}  // namespace krpc::control::internal
