#include "client/resolver_pool.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/thread.h"

namespace krpc::internal {
namespace {

constexpr size_t kMostThreads = 8;

}  // namespace

Status ResolverPool::Submit(const std::shared_ptr<const Query>& query) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return Status::Aborted("the client has shut down");
  // Queries time out oldest first, so this leaves about one for each connection that is being opened.
  while (!queries_.empty() && queries_.front().expired()) queries_.pop_front();
  const auto free_workers = static_cast<size_t>(std::ranges::count(workers_, false, &Worker::resolving));
  if (queries_.size() >= free_workers && workers_.size() < kMostThreads) {
    Worker& worker = workers_.emplace_back();
    Result<std::thread> thread =
        StartThread("krpc-resolver", [self = shared_from_this(), &worker] { self->Work(worker); });
    if (thread.ok()) {
      worker.thread = std::move(*thread);
    } else {
      workers_.pop_back();
      if (workers_.empty()) return thread.status();
    }
  }
  queries_.emplace_back(query);
  wake_.notify_one();
  return {};
}

void ResolverPool::Stop() {
  std::vector<std::thread> idle;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    for (Worker& worker : workers_) {
      worker.resolving ? worker.thread.detach() : idle.push_back(std::move(worker.thread));
    }
  }
  wake_.notify_all();
  for (std::thread& thread : idle) thread.join();
}

void ResolverPool::Work(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopped_ || !queries_.empty(); });
    if (stopped_) return;
    const std::shared_ptr<const Query> query = queries_.front().lock();
    queries_.pop_front();
    if (query == nullptr) continue;
    worker.resolving = true;
    lock.unlock();
    Result<std::vector<Address>> addresses = Resolve(query->name);
    lock.lock();
    worker.resolving = false;
    query->done(std::move(addresses));
  }
}

Result<std::vector<Address>> ResolverPool::Resolve(const Address& name) {
  try {
    return resolver_->Resolve(name);
  } catch (...) {
    return Status::RuntimeError("the resolver threw: " + CurrentExceptionText());
  }
}

}  // namespace krpc::internal
