#pragma once

#include <krpc/clock.h>
#include <krpc/executor.h>
#include <krpc/export.h>
#include <krpc/status.h>
#include <krpc/task.h>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace krpc {
namespace internal {
class LoopGroup;
class TimerState;
}  // namespace internal

struct IoOptions {
  // How many event loops share the connections. 0 means that they start as connections come, up to one for each core
  // and at most 16.
  int threads = 0;

  // Null means std::chrono::steady_clock.
  std::shared_ptr<Clock> clock{};

  // How long a blocking caller, or a loop that has just had work, looks for more before it sleeps. At most 1 s.
  // 0 means never. Unset, they look only while work comes about as soon as a sleeper could be woken.
  std::optional<TimeLimit> busy_poll{};
};

// Names a task given to IoThreads::RunAfter. Dropping it does not cancel the task. Any thread may use it.
class KRPC_EXPORT Timer {
 public:
  Timer() = default;

  // True if this kept the task from running; false if it has started, or was cancelled before.
  bool Cancel() const;

 private:
  friend class internal::TimerState;
  explicit Timer(std::weak_ptr<internal::TimerState> state) : state_(std::move(state)) {}

  std::weak_ptr<internal::TimerState> state_;
};

// The threads that read and write sockets, and run callbacks and timers. A client or server makes its own unless
// its options name a set to share. Any thread may call any method.
//
// Whatever runs on an I/O thread holds up the connections of that thread, so it must not block. One operating-system
// thread may take over another's connections, so rely on neither thread ids nor thread-local state.
class KRPC_EXPORT IoThreads final : public Executor {
 public:
  explicit IoThreads(IoOptions options = {});

  // Runs the tasks given to Execute, drops the timers that are not due, and stops the threads.
  ~IoThreads() override;

  // A failure if the threads could not start, as when descriptors have run out. Start and every call then report it.
  const Status& status() const;

  static bool OnIoThread();
  bool NeedsThisThread() const override { return OnIoThread(); }
  TimePoint Now() const;

  // Each runs `task` on an I/O thread. An exception that leaves it is logged.
  void Execute(std::function<void()> task) override;
  Timer RunAfter(TimeLimit delay, std::function<void()> task);
  Timer RunAt(TimePoint when, std::function<void()> task);

  // `co_await io.SleepFor(delay)` gives OK, or Aborted if the task is stopped or the threads stop first.
  Task<Status> SleepFor(TimeLimit delay);

 private:
  friend class internal::LoopGroup;

  std::shared_ptr<internal::LoopGroup> group_;
};

}  // namespace krpc
