#pragma once

#include <krpc/clock.h>

#include <cstdint>

#include "commands.h"

namespace krpc::cli {

// When the calls of `krpc bench` may start. Times count from the start of the run. A ramp raises the rate if there is
// one, and otherwise the number of calls in flight.
class BenchSchedule {
 public:
  explicit BenchSchedule(const BenchFlags& flags);

  // When call `number`, counting from 0, is due. With no rate, all are due at once.
  Duration DueTime(uint64_t number) const;

  // How many calls are due before `time`. It needs a rate.
  uint64_t CallsDueBefore(Duration time) const;

  // When a call may join `in_flight` others, which are fewer than the concurrency.
  Duration TimeToJoin(uint32_t in_flight) const;

  // What is asked for between two times: the mean rate, or else the most calls in flight.
  double LoadBetween(Duration from, Duration to) const;

 private:
  double CallsDueBy(double seconds) const;

  const double rate_;  // 0 for none.
  const uint32_t concurrency_;
  const Duration ramp_;
};

}  // namespace krpc::cli
