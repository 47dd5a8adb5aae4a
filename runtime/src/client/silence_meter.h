#pragma once

#include <algorithm>

#include "base/time.h"

namespace krpc::internal {

// How long a server has been silent, from looks at its connection that are meant to be a period apart. Time counts only
// if it passed both on the client's clock and in real time, and a look that comes late counts as two periods at most.
// So neither a pause of the client nor a jump of its clock can accuse a server.
class SilenceMeter {
 public:
  SilenceMeter(TimePoint now, TimePoint real_now) : looked_at_(now), really_looked_at_(real_now) {}

  // For a look that found nothing. Gives the silence so far.
  Duration Add(TimePoint now, TimePoint real_now, Duration period) {
    silence_ += std::min({now - looked_at_, real_now - really_looked_at_, 2 * period});
    looked_at_ = now;
    really_looked_at_ = real_now;
    return silence_;
  }

 private:
  TimePoint looked_at_;
  TimePoint really_looked_at_;
  Duration silence_{};
};

}  // namespace krpc::internal
