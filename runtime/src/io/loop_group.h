#pragma once

#include <krpc/io_threads.h>

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "io/event_loop.h"

namespace krpc::internal {

// The loops of one IoThreads, and the threads that drive them.
//
// A driver leaves its loop to do OffLoopWork. Meanwhile one more thread, the watchdog, looks at the loops now and then,
// and becomes the driver of one that has been left for too long. The thread that it displaced comes back as a spare, to
// be the watchdog in its turn. The watchdog also logs the application's code that blocks on a loop.
class LoopGroup : public std::enable_shared_from_this<LoopGroup> {
 public:
  // A loop, which counts as having one more connection for as long as this lives.
  using Lease = std::shared_ptr<EventLoop>;

  static const std::shared_ptr<LoopGroup>& Of(const IoThreads& io_threads) { return io_threads.group_; }

  explicit LoopGroup(std::shared_ptr<Clock> clock) : clock_(std::move(clock)) {}

  // Call each once. A failure to start is kept in status().
  void Start(int loop_count, std::optional<Duration> busy_poll);
  void Stop();

  // Any thread may call these.

  const Status& status() const { return status_; }
  TimePoint Now() const { return clock_->Now(); }
  const Clock& clock() const { return *clock_; }
  std::optional<Duration> busy_poll() const { return busy_poll_; }
  size_t most_loops() const { return slots_.size(); }

  // Each running loop in turn, or null if the group failed to start.
  std::shared_ptr<EventLoop> NextLoop();

  // The loop for a new connection: the least loaded, or a new one if all have connections and there are cores for it.
  Lease LeaseLoop();

  // Returns when every loop has run what was posted to it before. Not for use on a loop.
  void WaitForPostedTasks();

 private:
  struct alignas(64) Slot {
    std::shared_ptr<EventLoop> loop;
    std::shared_ptr<std::atomic<size_t>> connections = std::make_shared<std::atomic<size_t>>(0);
    // When the driver last left, in nanoseconds, rounded to be odd while it is away and even once it is back or has
    // been replaced. Whoever makes it even is the driver.
    std::atomic<int64_t> absence = 0;
    std::atomic<pid_t> driver = 0;
    std::atomic<clockid_t> drivers_clock = 0;  // Of its processor time.

    // The watchdog's: the last absence that it found overdue, and the driver's processor time then.
    int64_t overdue_absence = 0;
    std::chrono::nanoseconds used_when_overdue{};
  };

  // How long the watchdog is going to sleep: for ever, for StallRecord::kLookPeriod, or until a driver is overdue.
  enum class Vigilance { kAsleep, kDozing, kAlert };

  std::span<Slot> started() { return {slots_.data(), started_.load(std::memory_order_acquire)}; }

  Status StartLoops(int loop_count);
  Status AddLoopLocked() KRPC_REQUIRES(mutex_);
  Status AddThreadLocked(Slot* slot) KRPC_REQUIRES(mutex_);
  void RunThread(Slot* slot);

  // Drives a loop until it stops or the watchdog takes it.
  void Drive(Slot& slot);
  // False if the loop was taken meanwhile.
  bool RunOffLoopWork(Slot& slot, std::vector<std::shared_ptr<OffLoopWork>>& work);

  // False if there is none, and none can be started.
  bool HaveWatchdog();
  void WakeWatchdog(Vigilance needed);
  // Waits to be the watchdog, and then for a loop to take. Null once all loops have stopped, or if this thread has
  // been spare for long.
  Slot* StandBy();
  static bool IsHeldUp(Slot& slot, int64_t absence, int64_t now);
  Slot* WatchLocked() KRPC_REQUIRES(mutex_);

  const std::shared_ptr<Clock> clock_;
  std::optional<Duration> busy_poll_;
  Status status_;
  std::vector<Slot> slots_;  // Its size is fixed by Start, and each loop once it is counted in `started_`.
  std::atomic<size_t> next_slot_ = 0;

  Mutex mutex_;  // The atomics below change under it, and are read without it.
  std::atomic<size_t> started_ = 0;
  std::atomic<bool> have_watchdog_ = false;
  std::atomic<Vigilance> vigilance_ = Vigilance::kAlert;
  CondVar watchdog_wake_;
  CondVar spare_wake_;
  std::vector<std::thread> threads_ KRPC_GUARDED_BY(mutex_);
  size_t running_loops_ KRPC_GUARDED_BY(mutex_) = 0;
  size_t standing_by_ KRPC_GUARDED_BY(mutex_) =
      0;  // The watchdog and the spares, from the moment that each is started.
  TimePoint next_stall_look_ KRPC_GUARDED_BY(mutex_);
  bool watchdog_on_duty_ KRPC_GUARDED_BY(mutex_) = false;
  bool stopping_ KRPC_GUARDED_BY(mutex_) = false;
  bool abandoned_ KRPC_GUARDED_BY(mutex_) = false;  // Nobody is left to join a new thread.
};

}  // namespace krpc::internal
