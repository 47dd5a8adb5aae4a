// What tasks wait for among themselves, without blocking a thread.
#pragma once

#include <krpc/export.h>
#include <krpc/result.h>
#include <krpc/task.h>

#include <cstddef>
#include <memory>
#include <utility>

namespace krpc {

// Something that any number of tasks can wait for. Any thread may call any method.
//
// A task that has no executor, such as one given to Spawn, resumes within the Set or NotifyAll that wakes it, so hold
// no lock that it needs. Any other task resumes on its executor.
class KRPC_EXPORT Event {
 public:
  Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  // Wakes all who wait, and lets later ones pass until Reset.
  void Set();
  void Reset();
  bool is_set() const;

  // Wakes all who have called Wait so far, and no later ones.
  void NotifyAll();

  // Gives OK, or Aborted if the task is stopped or the event is destroyed. The wait counts from this call, not from the
  // co_await. So call it, then look at what you are waiting for, then await it, and you cannot miss a change.
  Task<Status> Wait() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Lets a number of tasks do something at once, in the order in which they asked. With one permit it is a lock that may
// be held across a co_await. Any thread may call Acquire, or destroy a Permit.
class KRPC_EXPORT Semaphore {
  struct State;

 public:
  // When it is destroyed, the next task in line gets it. It may outlive its semaphore.
  class KRPC_EXPORT Permit {
   public:
    Permit(Permit&&) noexcept = default;
    Permit& operator=(Permit other) noexcept {
      std::swap(state_, other.state_);
      return *this;
    }
    ~Permit();

   private:
    friend struct State;
    explicit Permit(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
  };

  explicit Semaphore(size_t permits);
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // Aborted if the task is stopped.
  Task<Result<Permit>> Acquire();

 private:
  std::shared_ptr<State> state_;
};

}  // namespace krpc
