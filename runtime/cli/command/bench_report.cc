#include "bench_report.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <utility>

#include "base/utf8.h"
#include "json.h"

namespace krpc::cli {
namespace {

constexpr std::array<std::pair<const char*, double>, 7> kPercentiles = {
    {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p95", 95}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}}};

// With three digits.
std::string TimeText(double seconds) {
  const auto [scale, unit] = seconds < 999.5e-6 ? std::pair(1e6, " us")
                             : seconds < 0.9995 ? std::pair(1e3, " ms")
                                                : std::pair(1.0, " s");
  std::ostringstream text;
  text << std::setprecision(seconds < 999.5 ? 3 : 9) << seconds * scale << unit;
  return text.str();
}

double Rate(uint64_t calls, Duration elapsed) { return static_cast<double>(calls) / std::max(Seconds(elapsed), 1e-9); }

std::string RateFigure(double rate) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(rate < 100 ? 1 : 0) << rate;
  return text.str();
}

std::string RateText(uint64_t calls, Duration elapsed, const char* unit = "calls") {
  return RateFigure(Rate(calls, elapsed)) + " " + unit + "/s";
}

// A peer chooses its errors' codes from a fixed set, so there are few kinds.
std::string KindOf(const Status& failure) {
  std::ostringstream kind;
  if (failure.remote_error() != nullptr) {
    kind << failure.remote_error()->code();
  } else {
    kind << failure.code();
  }
  return kind.str();
}

}  // namespace

void BenchReport::Add(const Status& outcome, Duration latency) {
  if (!outcome.ok()) {
    ++failures_;
    FailureKind& kind = failure_kinds_[KindOf(outcome)];
    if (kind.count++ == 0) kind.example = internal::ReadableText(internal::Abridged(outcome.ToString(), 300));
    return;
  }
  ++successes_;
  shortest_ = std::min(shortest_, latency);
  longest_ = std::max(longest_, latency);
  histogram_.Add(latency);
  ++fine_counts_[static_cast<size_t>(std::log2(std::max(Seconds(latency) * 1e9, 1.0)) * kBucketsPerDoubling)];
}

Duration BenchReport::Percentile(double percent) const {
  const auto rank = static_cast<uint64_t>(std::ceil(std::round(percent * 10) * static_cast<double>(successes_) / 1000));
  if (rank <= 1) return shortest_;
  if (rank >= successes_) return longest_;
  size_t bucket = 0;
  for (uint64_t seen = fine_counts_[0]; seen < rank;) seen += fine_counts_[++bucket];
  const std::chrono::duration<double, std::nano> middle(
      std::exp2((static_cast<double>(bucket) + 0.5) / kBucketsPerDoubling));
  return std::clamp(std::chrono::duration_cast<Duration>(middle), shortest_, longest_);
}

std::string BenchReport::ProgressLine(Duration elapsed) const {
  std::ostringstream line;
  line << std::fixed << std::setprecision(1) << Seconds(elapsed) << " s: " << calls() << " calls, " << failures_
       << " failed, " << RateText(successes_, elapsed);
  if (messages_ != nullptr) line << ", " << RateText(messages_->sent + messages_->received, elapsed, "messages");
  return line.str();
}

std::string BenchReport::HistogramText() const {
  constexpr uint64_t kWidth = 40;
  const uint64_t tallest = std::ranges::max(histogram_.counts);
  std::ostringstream text;
  for (size_t i = TimeHistogram::BucketOf(shortest_); i <= TimeHistogram::BucketOf(longest_); ++i) {
    const uint64_t count = histogram_.counts[i];
    const bool is_last = i == TimeHistogram::kBounds.size();
    text << (is_last ? "   > " : "  <= ") << std::setw(6)
         << TimeText(Seconds(TimeHistogram::kBounds[is_last ? i - 1 : i])) << std::setw(11) << count
         << (count > 0 ? "  " : "") << std::string((count * kWidth + tallest - 1) / tallest, '#') << '\n';
  }
  return text.str();
}

std::string BenchReport::RampText(const RunSummary& run) {
  std::ostringstream text;
  const auto add_row = [&text](const auto&... cells) { ((text << std::setw(12) << cells), ...) << '\n'; };
  add_row("from", run.unstarted ? "asked/s" : "in flight", "calls/s", "p50", "p99", "failed");
  for (const auto& [start, length, load, outcomes] : run.steps) {
    const bool is_timed = outcomes->successes_ > 0;
    add_row(start == Duration::zero() ? "0 s" : TimeText(Seconds(start)),
            run.unstarted ? RateFigure(load) : std::to_string(std::lround(load)),
            RateFigure(Rate(outcomes->successes_, length)),
            is_timed ? TimeText(Seconds(outcomes->Percentile(50))) : "-",
            is_timed ? TimeText(Seconds(outcomes->Percentile(99))) : "-", outcomes->failures_);
  }
  return text.str();
}

std::string BenchReport::Text(const RunSummary& run) const {
  const Duration elapsed = run.elapsed;
  std::ostringstream text;
  text << "Calls:       " << calls() << " in " << TimeText(Seconds(elapsed)) << ", of which " << failures_
       << " failed\nThroughput:  " << RateText(successes_, elapsed) << '\n';
  if (run.unstarted.value_or(0) > 0) {
    text << "Behind:      " << *run.unstarted
         << " more were due and never started; lower --rate, or raise --concurrency\n";
  }
  if (messages_ != nullptr) {
    text << "Sent:        " << messages_->sent << ", " << RateText(messages_->sent, elapsed, "messages")
         << "\nReceived:    " << messages_->received << ", " << RateText(messages_->received, elapsed, "messages")
         << '\n';
  }
  if (successes_ > 0) {
    text << "\nLatency:\n  mean " << std::setw(10) << TimeText(histogram_.sum.count() / static_cast<double>(successes_))
         << '\n';
    for (const auto& [name, percent] : kPercentiles) {
      text << "  " << std::left << std::setw(5) << name << std::right << std::setw(10)
           << TimeText(Seconds(Percentile(percent))) << '\n';
    }
    text << "\nHistogram:\n" << HistogramText();
  }
  if (!run.steps.empty()) text << "\nRamp:\n" << RampText(run);
  if (failures_ > 0) text << "\nFailures:\n";
  for (const auto& [name, kind] : failure_kinds_) text << "  " << kind.count << " like: " << kind.example << '\n';
  return text.str();
}

google::protobuf::Struct BenchReport::Figures(Duration elapsed) const {
  google::protobuf::Struct report;
  auto& fields = *report.mutable_fields();
  fields["calls"].set_number_value(static_cast<double>(calls()));
  fields["failed"].set_number_value(static_cast<double>(failures_));
  fields["seconds"].set_number_value(Seconds(elapsed));
  fields["calls_per_second"].set_number_value(Rate(successes_, elapsed));
  if (messages_ != nullptr) {
    for (const auto& [name, count] :
         {std::pair("sent", messages_->sent.load()), std::pair("received", messages_->received.load())}) {
      fields["messages_" + std::string(name)].set_number_value(static_cast<double>(count));
      fields[std::string(name) + "_per_second"].set_number_value(Rate(count, elapsed));
    }
  }
  auto& failures = *fields["failures"].mutable_struct_value()->mutable_fields();
  for (const auto& [name, kind] : failure_kinds_) failures[name].set_number_value(static_cast<double>(kind.count));
  auto& latency = *fields["latency_us"].mutable_struct_value()->mutable_fields();
  if (successes_ > 0) {
    latency["mean"].set_number_value(histogram_.sum.count() * 1e6 / static_cast<double>(successes_));
    for (const auto& [name, percent] : kPercentiles) latency[name].set_number_value(Seconds(Percentile(percent)) * 1e6);
  }
  return report;
}

std::string BenchReport::Json(const RunSummary& run) const {
  google::protobuf::Struct report = Figures(run.elapsed);
  auto& fields = *report.mutable_fields();
  if (run.unstarted) fields["unstarted"].set_number_value(static_cast<double>(*run.unstarted));
  for (const RampStep& step : run.steps) {
    google::protobuf::Struct& figures = *fields["ramp"].mutable_list_value()->add_values()->mutable_struct_value();
    figures = step.outcomes->Figures(step.length);
    (*figures.mutable_fields())["start_seconds"].set_number_value(Seconds(step.start));
    (*figures.mutable_fields())[run.unstarted ? "rate" : "concurrency"].set_number_value(step.load);
  }
  return *ToSortedJson(report);
}

}  // namespace krpc::cli
