#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "common/afterwards.h"
#include "common/environment.h"

namespace krpc::common {

class Strand;

// A timer whose logic runs under a strand's lock. Dropping or replacing it under that lock keeps the logic from
// running, so the logic may refer to the alarm's owner, and may destroy it.
class Alarm {
 public:
  Alarm() = default;
  Alarm(Strand& strand, TimePoint when, std::function<void()> logic);

  // For logic that works out what is due when it wakes. Does nothing if it is already set for `when` or earlier.
  void RingBy(Strand& strand, TimePoint when, std::function<void()> logic);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// The one lock of a service's logic, which has no thread of its own. The logic runs under the lock, and leaves calls
// and the application's code to run without it. It must be owned by a shared_ptr. Nothing enters the logic after Close,
// or once the strand has been dropped, so what is given to Enter, Bind and an Alarm may point into it.
class Strand : public std::enable_shared_from_this<Strand> {
 public:
  class [[nodiscard]] Guard {
   public:
    explicit Guard(Strand& strand) : lock_(strand.mutex_) { strand.afterwards_ = &afterwards_; }

   private:
    Afterwards afterwards_;
    const std::lock_guard<std::mutex> lock_;
  };

  explicit Strand(std::shared_ptr<Environment> environment) : environment_(std::move(environment)) {}

  Environment& environment() const { return *environment_; }
  TimePoint Now() const { return environment_->Now(); }

  Guard Lock() { return Guard(*this); }

  // Runs `logic` under the lock, unless the strand is closed.
  template <typename Logic>
  void Enter(const Logic& logic) {
    const Guard lock = Lock();
    if (!closed_) logic();
  }

  // Gives a callback that enters `logic`.
  template <typename Logic>
  auto Bind(Logic logic) {
    return [weak = weak_from_this(), logic = std::move(logic)](auto&&... arguments) {
      if (const auto self = weak.lock()) self->Enter([&] { logic(std::forward<decltype(arguments)>(arguments)...); });
    };
  }

  // Waits until no deferred task is left, except on an I/O thread, where they run.
  void AwaitDeferred();

  // The rest need the lock.

  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

  // Runs `task` on this thread, as soon as it lets go of the lock. Not for the application's code, which must not run
  // inside its own calls to a library.
  void AfterUnlock(std::function<void()> task) { afterwards_->Run(std::move(task)); }

  // Runs `task` soon on an I/O thread, and destroys it, without the lock. Tasks run one at a time and in order.
  // Closing does not stop them.
  void Defer(std::function<void()> task);
  // The same, but ahead of all that Defer has queued: for what must not wait for a backlog of callbacks.
  void DeferUrgent(std::function<void()> task);

 private:
  void ScheduleDeferred();
  void RunDeferred();

  const std::shared_ptr<Environment> environment_;

  std::mutex mutex_;
  Afterwards* afterwards_ = nullptr;  // Of the guard that has the lock.
  bool closed_ = false;
  bool scheduled_ = false;
  std::condition_variable unscheduled_;
  std::vector<std::function<void()>> urgent_;
  std::deque<std::function<void()>> deferred_;
};

}  // namespace krpc::common
