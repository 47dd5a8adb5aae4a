#pragma once

#include <google/protobuf/struct.pb.h>
#include <krpc/stats.h>
#include <krpc/status.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace krpc::cli {

inline double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

struct MessageCounts {
  std::atomic<uint64_t> sent = 0;
  std::atomic<uint64_t> received = 0;
};

class BenchReport;

// A part of a run whose load is ramped.
struct RampStep {
  Duration start;
  Duration length;
  double load;                  // What was asked for: calls a second, or calls in flight.
  const BenchReport* outcomes;  // Of the calls that ended in it.
};

// What is known of a run once it has ended.
struct RunSummary {
  Duration elapsed;
  // With a rate: the calls that were due and never started.
  std::optional<uint64_t> unstarted{};
  std::vector<RampStep> steps{};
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
  std::string Text(const RunSummary& run) const;
  std::string Json(const RunSummary& run) const;

 private:
  struct FailureKind {
    uint64_t count = 0;
    std::string example;
  };

  // Each doubling of the time has this many buckets, so a percentile is within 1%.
  static constexpr size_t kBucketsPerDoubling = 128;

  Duration Percentile(double percent) const;
  std::string HistogramText() const;
  static std::string RampText(const RunSummary& run);
  google::protobuf::Struct Figures(Duration elapsed) const;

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
