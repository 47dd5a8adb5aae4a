#pragma once

#include <krpc/result.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/text.h"
#include "loop/event_loop.h"

namespace krpc::internal {

// Runs work that may block for a loop, on a few threads that start as they are needed. Any thread may call it.
class BlockingPool : public std::enable_shared_from_this<BlockingPool> {
 public:
  // Keep it, on the loop, for as long as the outcome is wanted.
  using Interest = std::shared_ptr<const void>;

  explicit BlockingPool(const char* thread_name) : thread_name_(thread_name) {}

  // Runs `work`, and later gives its outcome to `done` on `loop`. `Outcome` is a Status or a Result.
  template <typename Outcome>
  [[nodiscard]] Interest Run(const std::shared_ptr<EventLoop>& loop, std::function<Outcome()> work,
                             std::function<void(Outcome)> done) {
    const auto interest = std::make_shared<const std::function<void(Outcome)>>(std::move(done));
    const auto delivery = [weak = std::weak_ptr(interest)](Outcome outcome) -> EventLoop::Task {
      return [weak, outcome = std::move(outcome)] {
        if (const auto still_wanted = weak.lock()) (*still_wanted)(outcome);
      };
    };
    const auto run = [delivery, work = std::move(work)] {
      try {
        return delivery(work());
      } catch (...) {
        return delivery(Status::RuntimeError("the application threw " + Quoted(CurrentExceptionText())));
      }
    };
    if (const Status submitted = Submit({interest, loop, run}); !submitted.ok()) loop->Post(delivery(submitted));
    return interest;
  }

  // Does not wait for work that is running, since nothing bounds how long that takes.
  void Stop();

 private:
  struct Job {
    std::weak_ptr<const void> interest;
    std::shared_ptr<EventLoop> loop;
    std::function<EventLoop::Task()> run;
  };
  struct Worker {
    std::thread thread;
    bool busy = false;
  };

  Status Submit(Job job);
  void Work(Worker& worker);

  const char* const thread_name_;

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable wake_;
  std::deque<Job> jobs_;
  std::deque<Worker> workers_;
  bool stopped_ = false;
};

}  // namespace krpc::internal
