#pragma once

#include <krpc/clock.h>

#include <optional>
#include <utility>

#include "admission/messages.h"
#include "common/environment.h"

namespace krpc::admission::internal {

// When the holder of a lease calls the controller again.
class RenewalPace {
 public:
  enum class Answer { kNone, kNewLease, kRenewed };

  // What came of a call under `lease_id`, which is 0 before the first lease.
  template <typename Response>
  static Answer Classify(const Result<Response>& response, uint64_t lease_id) {
    if (!response.ok()) return Answer::kNone;
    return lease_id != 0 && response->lease_id() == lease_id ? Answer::kRenewed : Answer::kNewLease;
  }

  // Unset means at once: so a new lease is taken up, unless the last one was new too.
  std::optional<TimePoint> Next(Answer answer, TimePoint sent, Duration interval, common::Environment& environment) {
    if (std::exchange(last_, answer) != Answer::kNewLease && answer == Answer::kNewLease) return std::nullopt;
    fruitless_calls_ = answer == Answer::kRenewed ? 0 : fruitless_calls_ + 1;
    if (answer == Answer::kRenewed) return sent + interval;
    return environment.Now() + environment.Backoff(fruitless_calls_, kFirstRetryPause, interval);
  }

 private:
  Answer last_ = Answer::kNone;
  int fruitless_calls_ = 0;
};

}  // namespace krpc::admission::internal
