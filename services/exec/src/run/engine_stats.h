#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace krpc::exec {

struct EngineStats {
  // What is held now. Each is 0 on an idle executor, whose spare database does not count.
  size_t queries = 0;
  size_t instances = 0;
  size_t databases = 0;
  size_t builds = 0;

  // Since the start, of the instances that have ended.
  std::map<int, uint64_t> finished{};  // Those that succeeded, by the field number of their sink in FragmentPB.
  uint64_t instances_failed = 0;
  uint64_t instances_stopped = 0;
  uint64_t rows_filtered = 0;
};

class SharedStats {
 public:
  EngineStats Get() const {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  template <typename Change>
  void Update(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(stats_);
  }

 private:
  mutable std::mutex mutex_;
  EngineStats stats_;
};

// Counts in one of the gauges for as long as it lives.
class Held {
 public:
  Held(SharedStats& stats, size_t EngineStats::*gauge) : stats_(stats), gauge_(gauge) {
    stats_.Update([this](EngineStats& values) { ++(values.*gauge_); });
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    stats_.Update([this](EngineStats& values) { --(values.*gauge_); });
  }

 private:
  SharedStats& stats_;
  size_t EngineStats::*const gauge_;
};

}  // namespace krpc::exec
