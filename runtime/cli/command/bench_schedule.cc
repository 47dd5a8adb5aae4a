#include "bench_schedule.h"

#include <cmath>

#include "bench_report.h"

namespace krpc::cli {
namespace {

Duration OfSeconds(double seconds) { return std::chrono::round<Duration>(std::chrono::duration<double>(seconds)); }

}  // namespace

BenchSchedule::BenchSchedule(const BenchFlags& flags)
    : rate_(flags.calls_per_second.value_or(0)), concurrency_(flags.concurrency), ramp_(flags.ramp) {}

// The area under a rate that rises in a straight line and then stays level.
double BenchSchedule::CallsDueBy(double seconds) const {
  const double ramp = Seconds(ramp_);
  return rate_ * (seconds < ramp ? seconds * seconds / (2 * ramp) : seconds - ramp / 2);
}

Duration BenchSchedule::DueTime(uint64_t number) const {
  if (rate_ == 0) return Duration::zero();
  const double ramp = Seconds(ramp_);
  const double at_full_rate = static_cast<double>(number) / rate_;
  return OfSeconds(at_full_rate < ramp / 2 ? std::sqrt(2 * ramp * at_full_rate) : at_full_rate + ramp / 2);
}

uint64_t BenchSchedule::CallsDueBefore(Duration time) const {
  return time > Duration::zero() ? static_cast<uint64_t>(std::ceil(CallsDueBy(Seconds(time)))) : 0;
}

Duration BenchSchedule::TimeToJoin(uint32_t in_flight) const {
  return rate_ == 0 ? ramp_ / concurrency_ * in_flight : Duration::zero();
}

double BenchSchedule::LoadBetween(Duration from, Duration to) const {
  if (rate_ != 0) return (CallsDueBy(Seconds(to)) - CallsDueBy(Seconds(from))) / Seconds(to - from);
  if (to >= ramp_) return concurrency_;
  return std::ceil(static_cast<double>(to.count()) * concurrency_ / static_cast<double>(ramp_.count()));
}

}  // namespace krpc::cli
