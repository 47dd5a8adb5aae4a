#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

namespace krpc::internal {

// Which of the application's code a loop is running, so that a watchdog can log it if it blocks.
class StallRecord {
 public:
  static constexpr std::chrono::milliseconds kLookPeriod{250};

  // `wake_watchdog` is called on the loop, when there is something to look at after Look has given false.
  explicit StallRecord(std::function<void()> wake_watchdog) : wake_watchdog_(std::move(wake_watchdog)) {}

  // On the loop. False if other such code has begun and not ended; otherwise End must follow.
  bool Begin(const char* kind, std::string_view name);
  void End() { stretches_.store(stretches_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

  // For the watchdog, at most once in kLookPeriod. It counts looks, not time, so a paused process blames nobody.
  // False if nothing has run since the last.
  bool Look();

 private:
  using Name = std::array<uint64_t, 6>;

  const std::function<void()> wake_watchdog_;
  std::atomic<uint64_t> stretches_ = 0;  // Odd while one is running.
  std::atomic<const char*> kind_ = nullptr;
  std::array<std::atomic<uint64_t>, std::tuple_size_v<Name>> name_{};
  std::atomic<bool> watched_ = false;

  // The watchdog's.
  uint64_t last_seen_ = 0;
  int times_seen_ = 0;
};

}  // namespace krpc::internal
