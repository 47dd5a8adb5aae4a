#pragma once

#include <krpc/clock.h>

#include <algorithm>
#include <atomic>

namespace krpc::internal {

// What a method's handler has lately cost, which decides where it runs. Any thread may call it; a lost sample does no
// harm.
class HandlerCost {
 public:
  // Quick means not worth handing to another thread: it is very short, or it is brief and only computes.
  bool is_quick() const { return (average() < kQuick || doubt() < kTooMuchDoubt) && suspicion() <= kCallsOnProbation; }
  // So quick that a crowd of its calls is not worth handing over either.
  bool is_trivial() const { return average() < kTrivial && is_quick(); }

  Duration typical() const { return typical_.load(std::memory_order_relaxed); }

  void Add(Duration sample) {
    if (const int left = suspicion(); left > 0) suspicion_.store(left - 1, std::memory_order_relaxed);
    // Most calls of a busy server end here, and write nothing that other cores read.
    if (sample < kTrivial && is_trivial() && typical() < kTrivial) return;
    Blend(average_, std::min(sample, average() < kTrivial ? kLargestLoneSample : kLargestSample));
    if (average() >= kNeverQuick) doubt_.store(kMostDoubt, std::memory_order_relaxed);
    Blend(typical_, sample);
  }

  // Elapsed time cannot tell work from a short sleep, or from a wait for the core. So some calls are probed, by asking
  // the kernel what their thread has used.
  bool wants_probe() const {
    thread_local constinit unsigned calls = 0;
    return average() >= kTrivial &&
           (++calls % kCallsPerProbe == 0 || (doubt() >= kTooMuchDoubt && doubt() < kMostDoubt));
  }

  void AddProbe(Duration processor_time, bool slept) {
    const int change = slept || processor_time >= kBrief ? kTooMuchDoubt / 2 : -1;
    doubt_.store(std::clamp(doubt() + change, 0, kMostDoubt), std::memory_order_relaxed);
  }

  // It has kept a thread from its loop for too long. A method that blocks now and then has a low average, but holds up
  // other calls each time. So one that is found blocked twice stays with the workers for much longer.
  void NoteStall(bool was_blocked) {
    average_.store(kSlow, std::memory_order_relaxed);
    doubt_.store(kMostDoubt, std::memory_order_relaxed);
    if (was_blocked) suspicion_.store((suspicion() > 0 ? 2 : 1) * kCallsOnProbation, std::memory_order_relaxed);
  }

 private:
  static void Blend(std::atomic<Duration>& average, Duration sample) {
    const Duration before = average.load(std::memory_order_relaxed);
    average.store(before + (sample - before) / 8, std::memory_order_relaxed);
  }

  Duration average() const { return average_.load(std::memory_order_relaxed); }
  int doubt() const { return doubt_.load(std::memory_order_relaxed); }
  int suspicion() const { return suspicion_.load(std::memory_order_relaxed); }

  static constexpr Duration kTrivial = std::chrono::microseconds(8);
  static constexpr Duration kQuick = std::chrono::microseconds(30);
  // With a loop's turn, it is less than the watchdog's patience.
  static constexpr Duration kBrief = std::chrono::microseconds(150);
  static constexpr Duration kNeverQuick = std::chrono::microseconds(400);
  // About ten quick calls from quick.
  static constexpr Duration kSlow = std::chrono::microseconds(100);
  // So that one long call costs a method some twenty calls on the workers, not hundreds.
  static constexpr Duration kLargestSample = std::chrono::milliseconds(2);
  // One long call among trivial ones has most likely lost its core, and leaves the method quick.
  static constexpr Duration kLargestLoneSample = std::chrono::microseconds(150);
  static constexpr int kCallsOnProbation = 8192;
  static constexpr unsigned kCallsPerProbe = 13;  // A prime, so as not to follow a pattern in the calls.
  static constexpr int kTooMuchDoubt = 8;
  static constexpr int kMostDoubt = 24;

  std::atomic<Duration> average_ = kSlow;
  std::atomic<Duration> typical_ = Duration::zero();  // The same without the cap or any assumption.
  std::atomic<int> doubt_ = kMostDoubt;               // That it is brief and only computes.
  std::atomic<int> suspicion_ = 0;                    // That it blocks now and then. It falls by one with each call.
};

}  // namespace krpc::internal
