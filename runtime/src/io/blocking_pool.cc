#include "io/blocking_pool.h"

#include <vector>

#include "base/thread.h"

namespace krpc::internal {
namespace {

constexpr size_t kMostThreadsPerSubject = 2;
constexpr Duration kIdleThreadLifetime = std::chrono::seconds(30);

}  // namespace

bool BlockingPool::MayRunLocked(const Job& job) const {
  return job.subject.empty() || running_subjects_.count(job.subject) < kMostThreadsPerSubject;
}

Status BlockingPool::Submit(Job job) {
  const MutexLock lock(mutex_);
  if (stopped_) return Status::Aborted("shutting down");
  // Jobs time out oldest first, so this leaves about one for each connection that is being opened.
  while (!jobs_.empty() && jobs_.front().interest.expired()) jobs_.pop_front();
  size_t free_workers = workers_.size() - busy_workers_;
  for (auto ahead = jobs_.begin(); free_workers > 0 && ahead != jobs_.end(); ++ahead) {
    if (MayRunLocked(*ahead)) --free_workers;
  }
  if (MayRunLocked(job) && free_workers == 0 && workers_.size() < most_threads_) {
    Workers added(1);
    Result<std::thread> thread =
        StartThread(thread_name_, [self = shared_from_this(), worker = added.begin()] { self->Work(worker); });
    if (thread.ok()) {
      added.front().thread = std::move(*thread);
      workers_.splice(workers_.end(), added);
    } else if (workers_.empty()) {
      return thread.status();
    }
  }
  jobs_.push_back(std::move(job));
  wake_.NotifyOne();
  return {};
}

void BlockingPool::Stop() {
  std::vector<std::thread> idle;
  std::list<Job> dropped;
  {
    const MutexLock lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    dropped.swap(jobs_);
    for (Worker& worker : workers_) worker.busy ? worker.thread.detach() : idle.push_back(std::move(worker.thread));
  }
  wake_.NotifyAll();
  for (std::thread& thread : idle) thread.join();
}

void BlockingPool::Work(Workers::iterator worker) {
  const MutexLock lock(mutex_);
  for (bool is_wanted = true; !stopped_;) {
    auto next = jobs_.begin();
    while (next != jobs_.end() && !MayRunLocked(*next)) ++next;
    if (next == jobs_.end()) {
      if (!is_wanted) {
        worker->thread.detach();
        workers_.erase(worker);
        return;
      }
      is_wanted = wake_.WaitFor(mutex_, kIdleThreadLifetime);
      continue;
    }
    Job job = std::move(*next);
    jobs_.erase(next);
    if (job.interest.expired()) continue;
    is_wanted = worker->busy = true;
    ++busy_workers_;
    const auto subject = running_subjects_.insert(job.subject);
    EventLoop::Task delivery;
    {
      const MutexUnlock unlock(mutex_);
      delivery = std::exchange(job.run, nullptr)();
    }
    // Before the outcome is seen, so that a Stop which follows from it joins this thread.
    worker->busy = false;
    --busy_workers_;
    running_subjects_.erase(subject);
    job.loop->Post(std::move(delivery));
  }
}

}  // namespace krpc::internal
