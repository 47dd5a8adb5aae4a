#include "server/worker_pool.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/machine.h"
#include "base/thread.h"
#include "base/user_code.h"
#include "server/session.h"

namespace krpc::internal {
namespace {

using std::chrono::milliseconds;

// How much the default number of slots may grow by, for handlers that are blocked.
constexpr size_t kMostGrowth = 16;

// The monitor looks often while it finds workers blocked, and ever more rarely while it does not.
constexpr Duration kShortestMonitorPeriod = milliseconds(1);
constexpr Duration kLongestMonitorPeriod = milliseconds(32);
constexpr size_t kWorkersPerLook = 16;

constexpr Duration kIdleWorkerLifetime = std::chrono::seconds(30);

// Under overload, the oldest call's deadline is always about to pass. Serving it would make every answer just too late.
bool IsLikelyToMissDeadline(const InboundCall& call, TimePoint now) {
  const TimePoint deadline = call.GetClientDeadline();
  if (deadline == kNoDeadline || deadline <= now) return false;
  const Duration for_the_way_back = (deadline - call.GetTimeReceived()) / 4;
  return deadline - now < call.method().cost.typical() + for_the_way_back;
}

void Notify(const std::shared_ptr<CondVar>& wake) {
  if (wake != nullptr) wake->NotifyOne();
}

}  // namespace

WorkerPool::Refusals::~Refusals() {
  while (!evicted.empty()) evicted.Pop()->Refuse(RpcErrorCode::kServerTooBusy, "the service's queue is full");
  while (!stopped.empty()) {
    InboundCall* const call = stopped.Pop();
    call->Refuse(call->session().stopping_code(), "the server is shutting down");
  }
}

WorkerPool::WorkerPool(const ServiceOptions& options, const Clock& clock)
    : fewest_slots_(options.threads > 0 ? options.threads : std::max(16, 2 * CoreCount())),
      most_slots_(options.threads > 0 ? fewest_slots_ : kMostGrowth * fewest_slots_),
      clock_(clock),
      slots_(fewest_slots_),
      queue_(options.max_queued_calls, options.max_queued_bytes),
      monitor_period_(kShortestMonitorPeriod) {}

Status WorkerPool::Start() {
  const MutexLock lock(mutex_);
  return workers_.empty() ? AddWorkerLocked() : Status();
}

void WorkerPool::Stop() {
  Refusals refusals;
  const MutexLock lock(mutex_);
  stopped_ = true;
  while (!queue_.empty()) refusals.stopped.Push(queue_.Pop().call);
  NoteQueueLocked();
}

void WorkerPool::WaitUntilIdle() {
  const MutexLock lock(mutex_);
  while (running_ > 0 || !steps_.empty()) nothing_running_.Wait(mutex_);
}

void WorkerPool::Join() {
  Workers workers;
  {
    const MutexLock lock(mutex_);
    joining_ = true;
    while (running_ > 0 || !steps_.empty()) nothing_running_.Wait(mutex_);
    ended_ = true;
    for (Worker& worker : workers_) worker.wake->NotifyOne();
    workers.swap(workers_);
  }
  for (Worker& worker : workers) worker.thread.join();
}

bool WorkerPool::Resume(MethodExecutor::Step&& step) {
  MutexLock lock(mutex_);
  if (joining_) return false;
  steps_.push_back(std::move(step));
  NoteQueueLocked();
  const std::shared_ptr<CondVar> picked = PickWorkerLocked();
  lock.Unlock();
  Notify(picked);
  return true;
}

void WorkerPool::Enqueue(CallList& calls, bool wake_worker, Refusals& refusals) {
  MutexLock lock(mutex_);
  while (!calls.empty()) {
    InboundCall* const call = calls.front();
    if (stopped_) {
      refusals.stopped.Push(calls.Pop());
      continue;
    }
    queue_.Push({call, &call->method(), call->session().caller_id(), call->GetClientDeadline(), call->size()});
    calls.Pop();
    // Slots that may yet be added do not count, so that a queue which is full is refused at once.
    const size_t free_slots = slots_ - std::min<size_t>(slots_, running_);
    while (const auto loser = queue_.Evict(free_slots, call->GetTimeReceived())) refusals.evicted.Push(loser->call);
    NoteQueueLocked();
  }
  const std::shared_ptr<CondVar> picked = wake_worker ? PickWorkerLocked() : nullptr;
  lock.Unlock();
  Notify(picked);
}

bool WorkerPool::HasReservedRoom(const HostedMethod& method, size_t bytes) {
  const MutexLock lock(mutex_);
  return CallQueue::FitsReservedRoom(method, bytes);
}

void WorkerPool::NoteQueueLocked() {
  const bool has_queue = stopped_ || HasWorkLocked();
  if (has_queue != has_queue_.load(std::memory_order_relaxed)) has_queue_ = has_queue;
  if (queue_.is_full_of_bulk() != is_full_of_bulk()) is_full_of_bulk_ = queue_.is_full_of_bulk();
}

bool WorkerPool::TryCountRunning() {
  size_t running = running_;
  while (running < slots_) {
    if (running_.compare_exchange_weak(running, running + 1)) return true;
  }
  return false;
}

WorkerPool::Slot WorkerPool::TryTakeSlot() { return Slot(TryCountRunning() ? this : nullptr); }

// Whoever queues a call reads the count after setting the flag, so one of the two sees the other.
void WorkerPool::ReleaseSlot::operator()(WorkerPool* pool) const {
  --pool->running_;
  if (!pool->has_queue_) return;
  MutexLock lock(pool->mutex_);
  if (pool->stopped_) pool->nothing_running_.NotifyAll();
  const std::shared_ptr<CondVar> picked = pool->PickWorkerLocked();
  lock.Unlock();
  Notify(picked);
}

void WorkerPool::AddHelpingLoops(int change) {
  const MutexLock lock(mutex_);
  helping_loops_ += change;
}

bool WorkerPool::IsFrontQuick() {
  if (!has_queue_) return false;
  const MutexLock lock(mutex_);
  return !queue_.empty() && queue_.Front().method->suits_reading_thread();
}

std::optional<WorkerPool::Taken> WorkerPool::TakeFrontIfQuick(TimePoint now) {
  if (!has_queue_) return std::nullopt;
  const MutexLock lock(mutex_);
  if (queue_.empty() || !queue_.Front().method->suits_reading_thread()) return std::nullopt;
  return TakeFrontLocked(now);
}

WorkerPool::Taken WorkerPool::TakeFrontLocked(TimePoint now) {
  InboundCall* const call = queue_.Pop().call;
  NoteQueueLocked();
  if (queue_.empty() && overloaded_) overloaded_ = false;
  return {call, overloaded_ && IsLikelyToMissDeadline(*call, now), !queue_.empty()};
}

TimePoint WorkerPool::Run(const Taken& taken, TimePoint now) {
  if (taken.is_shed) {
    taken.call->Refuse(RpcErrorCode::kServerTooBusy, "the service is too far behind to meet the call's deadline");
    return now;
  }
  const TimePoint deadline = taken.call->GetClientDeadline();
  const TimePoint returned_at = taken.call->Run(now, taken.more_follow);
  if (deadline <= returned_at && has_queue_) overloaded_ = true;
  return returned_at;
}

void WorkerPool::Work(Workers::iterator worker) {
  const MutexLock lock(mutex_);
  do {
    worker_waking_ = false;
    RunCallsLocked(*worker);
    if (stopped_) nothing_running_.NotifyAll();
    if (ended_) return;
  } while (WaitForWorkLocked(*worker));
  std::erase(idle_, &*worker);
  worker->thread.detach();
  workers_.erase(worker);
  slots_ = std::clamp(workers_.size(), fewest_slots_, slots_.load());
}

void WorkerPool::RunUnlocked(Worker& worker, const auto& work) {
  const std::shared_ptr<CondVar> next = PickWorkerLocked();
  const MutexUnlock unlock(mutex_);
  Notify(next);
  worker.in_handler.store(ThreadId(), std::memory_order_relaxed);
  work();
  worker.in_handler.store(0, std::memory_order_relaxed);
}

void WorkerPool::RunCallsLocked(Worker& worker) {
  while (HasWorkLocked() && TryCountRunning()) {
    ++workers_in_handlers_;
    const TimePoint now = clock_.Now();
    is_turn_of_steps_ = !steps_.empty() && (queue_.empty() || !is_turn_of_steps_);
    if (is_turn_of_steps_) {
      MethodExecutor::Step step = std::move(steps_.front());
      steps_.pop_front();
      NoteQueueLocked();
      RunUnlocked(worker, [&] { MethodExecutor::Run(std::move(step), now); });
    } else {
      const Taken taken = TakeFrontLocked(now);
      RunUnlocked(worker, [&] { Run(taken, now); });
    }
    --workers_in_handlers_;
    --running_;
  }
}

bool WorkerPool::NeedsMonitorLocked() const { return !has_monitor_ && HasWorkLocked() && most_slots_ > fewest_slots_; }

bool WorkerPool::WaitForWorkLocked(Worker& worker) {
  worker.woken = false;
  idle_.push_back(&worker);
  while (!worker.woken && !ended_) {
    if (!NeedsMonitorLocked()) {
      const bool is_surplus = !worker.wake->WaitFor(mutex_, kIdleWorkerLifetime) && workers_.size() > 1;
      if (is_surplus && !worker.woken && !ended_ && !HasWorkLocked()) return false;
      while (workers_.size() == 1 && !worker.woken && !ended_) worker.wake->Wait(mutex_);
      continue;
    }
    has_monitor_ = true;
    if (!worker.wake->WaitFor(mutex_, monitor_period_) && HasWorkLocked()) AdjustSlotsLocked();
    has_monitor_ = false;
    Notify(worker.woken ? nullptr : PickWorkerLocked(/*for_monitor=*/false));
  }
  return true;
}

// It aims for as many handlers that are not blocked as there are slots at the fewest.
void WorkerPool::AdjustSlotsLocked() {
  std::array<pid_t, kWorkersPerLook> sample{};
  size_t sampled = 0;
  size_t in_handlers = 0;
  for (const Worker& worker : workers_) {
    const pid_t thread = worker.in_handler.load(std::memory_order_relaxed);
    if (thread != 0 && sampled < sample.size()) sample[sampled++] = thread;
    in_handlers += thread != 0 ? 1 : 0;
  }
  // The next look begins elsewhere.
  for (size_t i = 0; i < sampled; ++i) workers_.splice(workers_.end(), workers_, workers_.begin());
  size_t blocked = 0;
  {
    const MutexUnlock unlock(mutex_);
    for (size_t i = 0; i < sampled; ++i) blocked += IsRunnable(sample[i]) ? 0 : 1;
  }
  // A slot that no worker has is a loop's, and is held for long only by a handler that has blocked there.
  const size_t running = running_;
  const size_t all_blocked =
      blocked * in_handlers / std::max<size_t>(sampled, 1) + running - std::min(running, in_handlers);
  const size_t slots = std::min(fewest_slots_ + all_blocked, most_slots_);
  monitor_period_ = slots > slots_ + fewest_slots_ / 4 ? kShortestMonitorPeriod
                                                       : std::min(2 * monitor_period_, kLongestMonitorPeriod);
  slots_ = slots;
}

std::shared_ptr<CondVar> WorkerPool::PickWorkerLocked(bool for_monitor) {
  if (!HasWorkLocked() || worker_waking_ || (running_ >= slots_ && !(for_monitor && NeedsMonitorLocked())))
    return nullptr;
  if (helping_loops_ > 0 && helping_loops_ + workers_in_handlers_ >= CoreCount() && steps_.empty() &&
      queue_.Front().method->suits_reading_thread()) {
    return nullptr;
  }
  if (idle_.empty()) {
    // Failing that, a busy worker will come to the call. The one beyond the slots is the monitor.
    if (workers_.size() < most_slots_ + (most_slots_ > fewest_slots_ ? 1 : 0)) {
      RunLoggingExceptions("the runtime", [this] {
        mutex_.AssumeHeld();
        std::ignore = AddWorkerLocked();
      });
    }
    return nullptr;
  }
  Worker& worker = *idle_.back();
  idle_.pop_back();
  worker.woken = worker_waking_ = true;
  return worker.wake;
}

Status WorkerPool::AddWorkerLocked() {
  if (idle_.capacity() <= workers_.size()) idle_.reserve(2 * workers_.size() + 1);
  Workers added(1);
  Result<std::thread> thread =
      StartThread("krpc-worker", [self = shared_from_this(), worker = added.begin()] { self->Work(worker); });
  if (!thread.ok()) return thread.status();
  added.front().thread = std::move(*thread);
  workers_.splice(workers_.end(), added);
  worker_waking_ = true;
  return {};
}

}  // namespace krpc::internal
