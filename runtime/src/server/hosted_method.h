#pragma once

#include <krpc/server.h>

#include <algorithm>
#include <atomic>
#include <string>

#include "server/served_meter.h"

namespace krpc::internal {

class ServiceHost;

// A running average of how long a method's handler takes. Any thread may call it; a lost sample does no harm.
class HandlerCost {
 public:
  // Quick means cheaper than handing the call to another thread.
  bool is_quick() const { return average_.load(std::memory_order_relaxed) < kQuick; }

  Duration typical() const { return typical_.load(std::memory_order_relaxed); }

  void Add(Duration sample) {
    Blend(average_, std::min(sample, kLargestSample));
    Blend(typical_, sample);
  }

  void AssumeSlow() { average_.store(kSlow, std::memory_order_relaxed); }

 private:
  static void Blend(std::atomic<Duration>& average, Duration sample) {
    const Duration before = average.load(std::memory_order_relaxed);
    average.store(before + (sample - before) / 8, std::memory_order_relaxed);
  }

  static constexpr Duration kQuick = std::chrono::microseconds(30);
  // About ten quick calls from quick.
  static constexpr Duration kSlow = std::chrono::microseconds(100);
  // So that one long call costs a method some twenty calls on the workers, not hundreds.
  static constexpr Duration kLargestSample = std::chrono::milliseconds(2);

  std::atomic<Duration> average_ = kSlow;
  std::atomic<Duration> typical_ = Duration::zero();  // The same without the cap or any assumption.
};

// A method of a service that was added to a server.
struct HostedMethod {
  ServiceHost* host = nullptr;
  std::string name;
  MethodSpec spec{};
  MethodOptions options;
  Dispatch dispatch = Dispatch::kAdaptive;
  HandlerCost cost;

  // How much of its reserved room is in use. The CallQueue's.
  size_t reserved_calls_used = 0;
  size_t reserved_bytes_used = 0;

  // What its abandoned calls hold; see InboundCall::AbandonLocked.
  std::atomic<size_t> abandoned_bytes = 0;
  std::atomic<TimePoint> next_abandonment_logged_at = TimePoint::min();

  ServedMeter meter;
};

}  // namespace krpc::internal
