#include "loop/blocking_pool.h"

#include <algorithm>
#include <vector>

#include "base/thread.h"

namespace krpc::internal {
namespace {

constexpr size_t kMostThreads = 8;

}  // namespace

Status BlockingPool::Submit(Job job) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return Status::Aborted("shutting down");
  // Jobs time out oldest first, so this leaves about one for each connection that is being opened.
  while (!jobs_.empty() && jobs_.front().interest.expired()) jobs_.pop_front();
  const auto free_workers = static_cast<size_t>(std::ranges::count(workers_, false, &Worker::busy));
  if (jobs_.size() >= free_workers && workers_.size() < kMostThreads) {
    Worker& worker = workers_.emplace_back();
    Result<std::thread> thread =
        StartThread(thread_name_, [self = shared_from_this(), &worker] { self->Work(worker); });
    if (thread.ok()) {
      worker.thread = std::move(*thread);
    } else {
      workers_.pop_back();
      if (workers_.empty()) return thread.status();
    }
  }
  jobs_.push_back(std::move(job));
  wake_.notify_one();
  return {};
}

void BlockingPool::Stop() {
  std::vector<std::thread> idle;
  std::deque<Job> dropped;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    dropped.swap(jobs_);
    for (Worker& worker : workers_) worker.busy ? worker.thread.detach() : idle.push_back(std::move(worker.thread));
  }
  wake_.notify_all();
  for (std::thread& thread : idle) thread.join();
}

void BlockingPool::Work(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopped_ || !jobs_.empty(); });
    if (stopped_) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    if (job.interest.expired()) continue;
    worker.busy = true;
    lock.unlock();
    EventLoop::Task delivery = std::exchange(job.run, nullptr)();
    lock.lock();
    // Before the outcome is seen, so that a Stop which follows from it joins this thread.
    worker.busy = false;
    job.loop->Post(std::move(delivery));
  }
}

}  // namespace krpc::internal
