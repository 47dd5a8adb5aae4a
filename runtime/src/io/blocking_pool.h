#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <functional>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "base/mutex.h"
#include "base/text.h"
#include "io/event_loop.h"

namespace krpc::internal {

// Runs work that may block for a loop, on threads that start as they are needed and end when they have been idle.
// Any thread may call it.
class KRPC_EXPORT BlockingPool : public std::enable_shared_from_this<BlockingPool> {
 public:
  // Keep it, on the loop, for as long as the outcome is wanted.
  using Interest = std::shared_ptr<const void>;

  BlockingPool(const char* thread_name, size_t most_threads) : thread_name_(thread_name), most_threads_(most_threads) {}

  // Runs `work`, and later gives its outcome to `done` on `loop`. `Outcome` is a Status or a Result.
  // Jobs with one `subject`, such as a host name, get only two threads, so that one which hangs leaves the rest free.
  template <typename Outcome>
  [[nodiscard]] Interest Run(const std::shared_ptr<EventLoop>& loop, std::function<Outcome()> work,
                             std::function<void(Outcome)> done, std::string subject = {}) {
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
    if (const Status submitted = Submit({interest, loop, run, std::move(subject)}); !submitted.ok())
      loop->Post(delivery(submitted));
    return interest;
  }

  // Does not wait for work that is running, since nothing bounds how long that takes.
  void Stop();

 private:
  struct Job {
    std::weak_ptr<const void> interest;
    std::shared_ptr<EventLoop> loop;
    std::function<EventLoop::Task()> run;
    std::string subject;
  };
  struct Worker {
    std::thread thread;
    bool busy = false;
  };
  using Workers = std::list<Worker>;

  Status Submit(Job job);
  bool MayRunLocked(const Job& job) const KRPC_REQUIRES(mutex_);
  void Work(Workers::iterator worker);

  const char* const thread_name_;
  const size_t most_threads_;

  Mutex mutex_;
  CondVar wake_;
  std::list<Job> jobs_ KRPC_GUARDED_BY(mutex_);
  std::multiset<std::string> running_subjects_ KRPC_GUARDED_BY(mutex_);
  Workers workers_ KRPC_GUARDED_BY(mutex_);
  size_t busy_workers_ KRPC_GUARDED_BY(mutex_) = 0;
  bool stopped_ KRPC_GUARDED_BY(mutex_) = false;
};

}  // namespace krpc::internal
