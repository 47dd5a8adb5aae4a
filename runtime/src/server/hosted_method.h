#pragma once

#include <krpc/server.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>

#include "server/served_meter.h"

namespace krpc::internal {

class MethodExecutor;
class ServiceHost;

// A running average of how long a method's handler takes. Any thread may call it; a lost sample does no harm.
class HandlerCost {
 public:
  // Quick means cheaper than handing the call to another thread.
  bool is_quick() const {
    return average_.load(std::memory_order_relaxed) < kQuick && suspicion() <= kCallsOnProbation;
  }
  // So quick that a crowd of its calls is not worth handing over either.
  bool is_trivial() const { return is_quick() && average_.load(std::memory_order_relaxed) < kTrivial; }

  Duration typical() const { return typical_.load(std::memory_order_relaxed); }

  void Add(Duration sample) {
    if (const int left = suspicion(); left > 0) suspicion_.store(left - 1, std::memory_order_relaxed);
    // Most calls of a busy server end here, and write nothing that other cores read.
    if (sample < kTrivial && is_trivial() && typical() < kTrivial) return;
    Blend(average_, std::min(sample, kLargestSample));
    Blend(typical_, sample);
  }

  // It has kept a thread from its loop for too long. A method that blocks now and then has a low average, but holds up
  // other calls each time. So one that is found blocked twice stays with the workers for much longer.
  void NoteStall(bool was_blocked) {
    average_.store(kSlow, std::memory_order_relaxed);
    if (was_blocked) suspicion_.store((suspicion() > 0 ? 2 : 1) * kCallsOnProbation, std::memory_order_relaxed);
  }

 private:
  static void Blend(std::atomic<Duration>& average, Duration sample) {
    const Duration before = average.load(std::memory_order_relaxed);
    average.store(before + (sample - before) / 8, std::memory_order_relaxed);
  }

  int suspicion() const { return suspicion_.load(std::memory_order_relaxed); }

  static constexpr Duration kTrivial = std::chrono::microseconds(8);
  static constexpr Duration kQuick = std::chrono::microseconds(30);
  // About ten quick calls from quick.
  static constexpr Duration kSlow = std::chrono::microseconds(100);
  // So that one long call costs a method some twenty calls on the workers, not hundreds.
  static constexpr Duration kLargestSample = std::chrono::milliseconds(2);
  static constexpr int kCallsOnProbation = 8192;

  std::atomic<Duration> average_ = kSlow;
  std::atomic<Duration> typical_ = Duration::zero();  // The same without the cap or any assumption.
  std::atomic<int> suspicion_ = 0;                    // It falls by one with each call.
};

// A method of a service that was added to a server.
struct HostedMethod {
  bool suits_reading_thread() const { return dispatch == Dispatch::kAdaptive && cost.is_quick(); }

  ServiceHost* host = nullptr;
  std::string name;
  MethodSpec spec{};
  MethodOptions options;
  Dispatch dispatch = Dispatch::kAdaptive;
  HandlerCost cost;
  std::shared_ptr<MethodExecutor> executor;  // Where its coroutines go on.

  // How much of its reserved room is in use. The CallQueue's.
  size_t reserved_calls_used = 0;
  size_t reserved_bytes_used = 0;

  std::atomic<size_t> open_calls = 0;  // Counted only if the options limit them.

  // What its abandoned calls hold; see InboundCall::Abandon.
  std::atomic<size_t> abandoned_bytes = 0;
  std::atomic<TimePoint> next_abandonment_logged_at = TimePoint::min();

  ServedMeter meter;
};

}  // namespace krpc::internal
