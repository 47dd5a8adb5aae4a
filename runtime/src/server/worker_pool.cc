#include "server/worker_pool.h"

#include <algorithm>
#include <tuple>

#include "base/thread.h"
#include "server/inbound_call.h"
#include "server/server_connection.h"

namespace krpc::internal {
namespace {

// After this, an errand leaves the rest of the queue to the workers, which may have other cores.
constexpr Duration kLongestErrand = std::chrono::microseconds(250);

bool SuitsErrand(const HostedMethod& method) {
  return method.dispatch == Dispatch::kAdaptive && method.cost.is_quick();
}

// Under overload, the earliest deadline is always about to pass. Serving it would make every answer just too late.
bool IsLikelyToMissDeadline(const InboundCall& call, TimePoint now) {
  const TimePoint deadline = call.GetClientDeadline();
  if (deadline == kNoDeadline) return false;
  const Duration for_the_way_back = (deadline - call.GetTimeReceived()) / 4;
  return deadline - now < call.method().cost.typical() + for_the_way_back;
}

void RefuseAsStopping(InboundCall* call) {
  call->Refuse(call->connection().stopping_code(), Status::ServiceUnavailable("the server is shutting down"));
}

}  // namespace

WorkerPool::WorkerPool(const ServiceOptions& options, const Clock& clock)
    : max_running_(options.threads > 0 ? options.threads : std::max(16, 2 * CoreCount())),
      clock_(clock),
      queue_(options.max_queued_calls, options.max_queued_bytes) {}

Status WorkerPool::Start() {
  const std::lock_guard lock(mutex_);
  return workers_.empty() ? AddWorkerLocked() : Status();
}

void WorkerPool::Stop() {
  std::vector<InboundCall*> queued;
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    while (!queue_.empty()) queued.push_back(queue_.Pop().call);
    for (Worker& worker : workers_) worker.wake.notify_one();
  }
  std::ranges::for_each(queued, &RefuseAsStopping);
}

void WorkerPool::Join() {
  {
    std::unique_lock lock(mutex_);
    nothing_running_.wait(lock, [this] { return running_ == 0; });
  }
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void WorkerPool::Submit(InboundCall* call, EventLoop& loop) {
  HostedMethod& method = call->method();
  std::vector<InboundCall*> losers;
  std::unique_lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    return RefuseAsStopping(call);
  }
  queue_.Push({call, &method, call->GetClientDeadline(), call->size()}, max_running_ - running_,
              call->GetTimeReceived(), losers);
  if (SuitsErrand(method)) {
    lock.unlock();
    loop.AddErrand(*this);
  } else {
    WakeWorker(lock);
  }
  for (InboundCall* loser : losers) {
    loser->Refuse(RpcErrorCode::kServerTooBusy,
                  Status::ServiceUnavailable("the queue of " + loser->service_name() + " is full"));
  }
}

bool WorkerPool::HasReservedRoom(const HostedMethod& method, size_t bytes) {
  const std::lock_guard lock(mutex_);
  return CallQueue::FitsReservedRoom(method, bytes);
}

void WorkerPool::RunBriefly() {
  TimePoint now = clock_.Now();
  const TimePoint end = now + kLongestErrand;
  std::unique_lock lock(mutex_);
  while (now < end && CanRunLocked() && SuitsErrand(*queue_.Front().method)) {
    HostedMethod* const method = queue_.Front().method;
    on_errands_.push_back(method);
    now = RunFront(lock, now, /*on_errand=*/true);
    on_errands_.erase(std::ranges::find(on_errands_, method));
  }
  WakeWorker(lock);
}

void WorkerPool::Delegate() {
  std::unique_lock lock(mutex_);
  // Otherwise every call of a method that has begun to block would stall the loop, until the first of them returned.
  for (HostedMethod* method : on_errands_) method->cost.AssumeSlow();
  WakeWorker(lock);
}

void WorkerPool::Work(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    worker.wake.wait(lock, [&] { return worker.woken || stopped_; });
    if (stopped_) return;
    worker_waking_ = false;
    while (CanRunLocked()) RunFront(lock, clock_.Now(), /*on_errand=*/false);
    worker.woken = false;
    idle_.push_back(&worker);
  }
}

TimePoint WorkerPool::RunFront(std::unique_lock<std::mutex>& lock, TimePoint now, bool on_errand) {
  InboundCall* const call = queue_.Pop().call;
  ++running_;
  const TimePoint deadline = call->GetClientDeadline();
  const bool shed = overloaded_ && !queue_.empty() && now < deadline && IsLikelyToMissDeadline(*call, now);
  // An answer waits for the loop if more are about to follow. The last takes them along, before anything is tidied up.
  const bool loop_writes = !queue_.empty();
  on_errand ? lock.unlock() : WakeWorker(lock);
  if (shed) {
    call->Refuse(RpcErrorCode::kServerTooBusy,
                 Status::ServiceUnavailable("the service is too far behind to meet the call's deadline"));
  }
  const TimePoint returned_at = shed ? now : call->Run(now, loop_writes);
  lock.lock();
  overloaded_ = (overloaded_ || deadline <= returned_at) && !queue_.empty();
  if (--running_ == 0 && stopped_) nothing_running_.notify_all();
  return returned_at;
}

void WorkerPool::WakeWorker(std::unique_lock<std::mutex>& lock) {
  Worker* chosen = nullptr;
  if (CanRunLocked() && !worker_waking_) {
    if (!idle_.empty()) {
      chosen = idle_.back();
      idle_.pop_back();
      chosen->woken = worker_waking_ = true;
    } else if (workers_.size() < max_running_) {
      std::ignore = AddWorkerLocked();  // Failing that, a busy worker will come to the call.
    }
  }
  lock.unlock();
  if (chosen != nullptr) chosen->wake.notify_one();
}

Status WorkerPool::AddWorkerLocked() {
  Worker& worker = workers_.emplace_back();
  Result<std::thread> thread = StartThread("krpc-worker", [this, &worker] { Work(worker); });
  if (!thread.ok()) {
    workers_.pop_back();
    return thread.status();
  }
  worker.thread = std::move(*thread);
  worker_waking_ = true;
  return {};
}

}  // namespace krpc::internal
