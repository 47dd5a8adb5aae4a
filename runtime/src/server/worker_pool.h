#pragma once

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "server/call_list.h"
#include "server/call_queue.h"
#include "server/method_executor.h"

namespace krpc::internal {

// The queue of one service, its workers, and the slots that limit how many of its handlers run at once, wherever they
// do. Any thread may call it.
//
// Unless the application has fixed the number of slots, it follows the load: while calls wait, an idle worker asks the
// kernel how many of the busy ones are blocked, and adds slots to make up for them.
class WorkerPool : public std::enable_shared_from_this<WorkerPool> {
 public:
  struct ReleaseSlot {
    void operator()(WorkerPool* pool) const;
  };
  using Slot = std::unique_ptr<WorkerPool, ReleaseSlot>;

  // A call that has left the queue.
  struct Taken {
    InboundCall* call;
    bool is_shed;
    bool more_follow;
  };

  // Calls that found no place. It refuses them when it is destroyed, so let it outlast all locks.
  struct Refusals {
    Refusals() = default;
    Refusals(const Refusals&) = delete;
    ~Refusals();

    CallList evicted;
    CallList stopped;
  };

  WorkerPool(const ServiceOptions& options, const Clock& clock);

  const Clock& clock() const { return clock_; }

  // Starts one worker, so that calls make progress even if no more threads can be had.
  Status Start();

  // Refuses the calls in the queue and all later ones. Coroutines still go on.
  void Stop();

  // Both after Stop. They return once no handler or step is running or waiting, and the second ends the workers.
  void WaitUntilIdle();
  void Join();

  // Has a worker run `step`. Steps take turns with calls, and need no limit, as a coroutine has one at a time.
  // False, with `step` untouched, once Join has begun.
  bool Resume(MethodExecutor::Step&& step);

  // Moves `calls` to the queue. If it throws, they stay that have not been moved.
  void Enqueue(CallList& calls, bool wake_worker, Refusals& refusals);

  bool HasReservedRoom(const HostedMethod& method, size_t bytes);
  bool is_full_of_bulk() const { return is_full_of_bulk_.load(std::memory_order_relaxed); }

  // For a thread that runs calls itself.

  // False while no call or step is waiting and the pool has not stopped. A call may then pass the queue by.
  bool has_queue() const { return has_queue_; }
  bool stopped() const { return stopped_; }
  // Null if there is none. To release it wakes a worker, if calls are waiting.
  Slot TryTakeSlot();
  // Counts the loops that will keep coming back while the call at the front is quick. With one, such calls get only a
  // thread for each core: more would just take turns, and the loop has a watchdog in case they block after all.
  void AddHelpingLoops(int change);
  bool IsFrontQuick();
  // These two need a slot. The second gives the time at which the handler returned.
  std::optional<Taken> TakeFrontIfQuick(TimePoint now);
  TimePoint Run(const Taken& taken, TimePoint now);

 private:
  struct Worker {
    std::thread thread;
    const std::shared_ptr<CondVar> wake = std::make_shared<CondVar>();  // It is notified outside the lock.
    bool woken = true;
    std::atomic<pid_t> in_handler = 0;  // Its thread's id, while it is.
  };
  using Workers = std::list<Worker>;

  bool TryCountRunning();
  bool HasWorkLocked() const KRPC_REQUIRES(mutex_) { return !queue_.empty() || !steps_.empty(); }
  Taken TakeFrontLocked(TimePoint now) KRPC_REQUIRES(mutex_);
  void NoteQueueLocked() KRPC_REQUIRES(mutex_);
  bool NeedsMonitorLocked() const KRPC_REQUIRES(mutex_);

  void Work(Workers::iterator worker);
  void RunCallsLocked(Worker& worker) KRPC_REQUIRES(mutex_);
  void RunUnlocked(Worker& worker, const auto& work) KRPC_REQUIRES(mutex_);
  // Gives false if the worker has been idle for so long that it should end.
  bool WaitForWorkLocked(Worker& worker) KRPC_REQUIRES(mutex_);
  void AdjustSlotsLocked() KRPC_REQUIRES(mutex_);

  // Gives the worker to notify once the lock is released, or null.
  std::shared_ptr<CondVar> PickWorkerLocked(bool for_monitor = true) KRPC_REQUIRES(mutex_);
  Status AddWorkerLocked() KRPC_REQUIRES(mutex_);

  const size_t fewest_slots_;
  const size_t most_slots_;
  const Clock& clock_;

  // They change under the lock, and are read without it.
  std::atomic<size_t> slots_;
  std::atomic<bool> has_queue_ = false;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> is_full_of_bulk_ = false;

  std::atomic<bool> overloaded_ = false;  // From when a call misses its deadline until the queue is empty.
  alignas(64) std::atomic<size_t> running_ = 0;

  alignas(64) Mutex mutex_;
  CallQueue queue_ KRPC_GUARDED_BY(mutex_);
  std::deque<MethodExecutor::Step> steps_ KRPC_GUARDED_BY(mutex_);
  bool is_turn_of_steps_ KRPC_GUARDED_BY(mutex_) = false;
  bool joining_ KRPC_GUARDED_BY(mutex_) = false;
  bool ended_ KRPC_GUARDED_BY(mutex_) = false;
  Workers workers_ KRPC_GUARDED_BY(mutex_);
  std::vector<Worker*> idle_ KRPC_GUARDED_BY(mutex_);  // The last has the warmest cache.
  // One worker wakes at a time, and wakes the next if calls are left. So a burst of short calls wakes few.
  bool worker_waking_ KRPC_GUARDED_BY(mutex_) = false;
  int helping_loops_ KRPC_GUARDED_BY(mutex_) = 0;
  int workers_in_handlers_ KRPC_GUARDED_BY(mutex_) = 0;
  bool has_monitor_ KRPC_GUARDED_BY(mutex_) = false;
  Duration monitor_period_ KRPC_GUARDED_BY(mutex_);
  CondVar nothing_running_;
};

}  // namespace krpc::internal
