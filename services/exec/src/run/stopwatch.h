#pragma once

#include <krpc/clock.h>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace krpc::exec {

inline int64_t Nanoseconds(Duration duration) { return std::chrono::nanoseconds(duration).count(); }

// Adds its lifetime to a counter.
class Stopwatch {
 public:
  explicit Stopwatch(std::atomic<int64_t>& nanoseconds) : nanoseconds_(nanoseconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { nanoseconds_ += Nanoseconds(std::chrono::steady_clock::now() - start_); }

 private:
  std::atomic<int64_t>& nanoseconds_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace krpc::exec
