#pragma once

#include <krpc/clock.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "common/environment.h"

namespace krpc::admission::internal {

// A timer that is cancelled when it is dropped or replaced.
class Alarm {
 public:
  Alarm() = default;
  explicit Alarm(common::Environment::Canceller cancel) : cancel_(std::move(cancel)) {}
  Alarm(Alarm&& other) noexcept : cancel_(std::exchange(other.cancel_, nullptr)) {}
  Alarm& operator=(Alarm&& other) noexcept {
    const Alarm replaced(std::exchange(cancel_, std::exchange(other.cancel_, nullptr)));
    return *this;
  }
  ~Alarm() {
    if (cancel_) cancel_();
  }

 private:
  common::Environment::Canceller cancel_;
};

// The base of the controller's, the client's and the member's logic. A core owns no thread. Its state changes in turns,
// under one lock, and whatever leaves it does so after the turn. It must be owned by a shared_ptr; dropping it without
// Stop is a crash, after which its timers and calls do nothing.
class Core : public std::enable_shared_from_this<Core> {
 public:
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // For after Stop: runs or waits for the application's callbacks that are due. It cannot wait inside one of them, and
  // does not on an I/O thread.
  void FinishNotices();

 protected:
  // Whether a turn's thread may run the application's callbacks, or must leave them to a timer.
  enum class Notices { kRunHere, kPost };

  class Turn {
   public:
    explicit Turn(Core* core, Notices notices = Notices::kPost) : core_(core), notices_(notices), lock_(core->mutex_) {}
    ~Turn();

   private:
    Core* core_;
    Notices notices_;
    std::unique_lock<std::mutex> lock_;
  };

  explicit Core(std::shared_ptr<common::Environment> environment) : environment_(std::move(environment)) {}
  ~Core() = default;

  common::Environment& environment() const { return *environment_; }
  TimePoint Now() const { return environment_->Now(); }

  // Wraps `step` so that it runs as a turn, if the core still exists.
  template <typename Step>
  auto AsTurn(Step step) {
    return [weak = weak_from_this(), step = std::move(step)](auto&&... arguments) {
      if (const std::shared_ptr<Core> core = weak.lock()) {
        const Turn turn(core.get(), Notices::kRunHere);
        step(std::forward<decltype(arguments)>(arguments)...);
      }
    };
  }

  // The rest are called within a turn.

  // Cancelling can come too late, so `step` must check that it is still wanted.
  Alarm At(TimePoint when, std::function<void()> step);
  Alarm After(Duration delay, std::function<void()> step);

  // Runs a call or a reply when the turn is over.
  void Defer(std::function<void()> action) { deferred_.push_back(std::move(action)); }

  // The same for the application's callbacks, which run one at a time and in order.
  void Notify(std::function<void()> notice) { notices_.push_back(std::move(notice)); }

 private:
  bool is_notifying() const { return notifier_ != std::thread::id(); }
  void RunNotices();
  void RunBatch(std::unique_lock<std::mutex>& lock);

  const std::shared_ptr<common::Environment> environment_;
  std::mutex mutex_;
  std::vector<std::function<void()>> deferred_;
  std::vector<std::function<void()>> notices_;
  std::thread::id notifier_;
  std::condition_variable batch_ended_;
};

}  // namespace krpc::admission::internal
