#pragma once

#include <krpc/io_threads.h>

#include <functional>
#include <memory>

#include "base/mutex.h"
#include "io/watchers.h"

namespace krpc::internal {

// What is behind a Timer. Its own callback owns it, and so the loop does, until that runs or is dropped.
class TimerState {
 public:
  // Any thread may call this. A loop that has stopped drops the task.
  static Timer Start(const std::shared_ptr<EventLoop>& loop, TimePoint when, std::function<void()> task);

  TimerState(std::shared_ptr<EventLoop> loop, std::function<void()> task)
      : loop_(std::move(loop)), timer_(*loop_), task_(std::move(task)) {}

 private:
  friend class krpc::Timer;

  std::function<void()> TakeTask();

  const std::shared_ptr<EventLoop> loop_;
  LoopTimer timer_;
  Mutex mutex_;
  std::function<void()> task_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
