#pragma once

#include <krpc/stats.h>
#include <krpc/status.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>

namespace krpc::cli {

struct MessageCounts {
  std::atomic<uint64_t> sent = 0;
  std::atomic<uint64_t> received = 0;
};

// The outcomes of a run of `krpc bench`, in fixed memory. Only the calls that succeeded are timed.
class BenchReport {
 public:
  void Add(const Status& outcome, Duration latency);
  // For streams, whose messages others count as they move.
  void CountMessages(const MessageCounts* messages) { messages_ = messages; }

  uint64_t calls() const { return successes_ + failures_; }
  uint64_t failures() const { return failures_; }

  std::string ProgressLine(Duration elapsed) const;
  std::string Text(Duration elapsed) const;
  std::string Json(Duration elapsed) const;

 private:
  struct FailureKind {
    uint64_t count = 0;
    std::string example;
  };

  // Each doubling of the time has this many buckets, so a percentile is within 1%.
  static constexpr size_t kBucketsPerDoubling = 128;

  Duration Percentile(double percent) const;
  std::string HistogramText() const;

  const MessageCounts* messages_ = nullptr;
  uint64_t successes_ = 0;
  uint64_t failures_ = 0;
  Duration shortest_ = Duration::max();
  Duration longest_ = Duration::zero();
  std::array<uint64_t, 64 * kBucketsPerDoubling> fine_counts_{};
  TimeHistogram histogram_;
  std::map<std::string, FailureKind> failure_kinds_;
};

}  // namespace krpc::cli
