#include "harness/measure.h"

#include <chrono>
#include <ctime>
#include <fstream>
#include <thread>
#include <vector>

namespace krpc_bench {
namespace {

using Seconds = std::chrono::duration<double>;

// User and system time of all threads. A `pid` of 0 means this process.
double CpuSeconds(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    Fail("cannot read the CPU time of process " + std::to_string(pid));
  }
  return Seconds(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec)).count();
}

double PeakResidentMib(pid_t pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string word; status >> word;) {
    if (double kib = 0; word == "VmHWM:" && status >> kib) return kib / 1024;
  }
  Fail("cannot read the memory of process " + std::to_string(pid));
}

}  // namespace

std::map<std::string, double> Measure(const Program& program, const Config& config, const MeasureOptions& options) {
  const int count = config.in_flight + (config.has_bystander() ? 1 : 0);
  Progress progress(count);
  const auto payload = MakePayload(config.bytes);
  std::vector<Lane> lanes;
  lanes.reserve(count);
  for (int i = 0; i < config.in_flight; ++i) lanes.emplace_back(i, config, payload, &progress);
  if (config.has_bystander()) {
    const Load small{.pattern = config.pattern, .in_flight = config.in_flight};
    lanes.emplace_back(config.in_flight, small, MakePayload(small.bytes), &progress);
  }

  double seconds_connecting = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  std::thread timekeeper([&] {
    const auto cpu = [&] { return CpuSeconds(0) + (options.server_pid == 0 ? 0 : CpuSeconds(options.server_pid)); };
    const auto launched = std::chrono::steady_clock::now();
    progress.begun.wait();
    seconds_connecting = Seconds(std::chrono::steady_clock::now() - launched).count();
    std::this_thread::sleep_for(Seconds(options.warmup_seconds));
    const double cpu_before = cpu();
    const auto start = std::chrono::steady_clock::now();
    progress.phase = Phase::kMeasuring;
    std::this_thread::sleep_for(Seconds(options.seconds));
    if (config.pattern != Pattern::kIdle) progress.timed.wait(false);
    progress.phase = Phase::kDone;
    seconds = Seconds(std::chrono::steady_clock::now() - start).count();
    cpu_seconds = cpu() - cpu_before;
    progress.phase.notify_all();
  });
  RunOnThreads(lanes, 1, [&](std::span<Lane> all) { program.call(config, all); });
  timekeeper.join();

  if (config.pattern == Pattern::kIdle) return {{"cpu_us_per_s", cpu_seconds * 1e6 / seconds}};

  Histogram of_load;
  for (const Lane& lane : std::span(lanes).first(config.in_flight)) of_load.Merge(lane.nanoseconds());
  const Histogram& nanoseconds = config.has_bystander() ? lanes.back().nanoseconds() : of_load;
  const auto calls = static_cast<double>(nanoseconds.count() * config.messages_per_call());
  std::map<std::string, double> figures = {{"calls_per_s", calls / seconds},
                                           {"p50_us", nanoseconds.Percentile(0.5) / 1e3},
                                           {"p99_us", nanoseconds.Percentile(0.99) / 1e3}};
  if (config.is_one_way_stream()) figures = {{"calls_per_s", calls / seconds}};
  figures["connecting_s"] = seconds_connecting;
  figures["cpu_us_per_call"] = cpu_seconds * 1e6 / calls;
  if (options.server_pid != 0) figures["peak_mib"] = PeakResidentMib(options.server_pid);
  if (config.method == Method::kPut || config.method == Method::kGet) {
    figures["mib_per_s"] =
        static_cast<double>(of_load.count() * config.messages_per_call() * config.bytes) / (1 << 20) / seconds;
  }
  return figures;
}

}  // namespace krpc_bench
