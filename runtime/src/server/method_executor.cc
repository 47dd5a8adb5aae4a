#include "server/method_executor.h"

#include <deque>
#include <optional>
#include <utility>

#include "base/thread.h"
#include "base/time.h"
#include "base/user_code.h"
#include "io/loop_group.h"
#include "io/step_queue.h"
#include "server/worker_pool.h"

namespace krpc::internal {

// The steps that one thread has woken while it drove a loop, which may be a client's.
class MethodExecutor::QuickSteps final : public OffLoopWork {
 public:
  static void Add(Step step, EventLoop& loop) {
    thread_local const auto kOwn = std::make_shared<QuickSteps>();
    loop.AddOffLoopWork(*kOwn);
    const MutexLock lock(kOwn->mutex_);
    kOwn->steps_.push_back(std::move(step));
  }

  bool RunBriefly() override {
    const TimePoint end = RealNow() + kLongestTurn;
    while (std::optional<Step> step = Pop()) {
      const std::shared_ptr<MethodExecutor> executor = step->executor;
      const bool is_quick = executor->cost_.is_quick() && RealNow() < end;
      if (const WorkerPool::Slot slot = is_quick ? executor->pool_->TryTakeSlot() : nullptr) {
        SetRunning(executor.get());
        Run(std::move(*step), executor->loops_->Now());
        SetRunning(nullptr);
      } else {
        LeaveToWorkers(std::move(*step));
      }
    }
    return false;
  }

  void HandOver() override {
    {
      const MutexLock lock(mutex_);
      if (running_ != nullptr) std::exchange(running_, nullptr)->cost_.NoteStall(!IsRunnable(thread_));
    }
    while (std::optional<Step> step = Pop()) LeaveToWorkers(std::move(*step));
  }

 private:
  static constexpr Duration kLongestTurn = std::chrono::microseconds(250);

  std::optional<Step> Pop() {
    const MutexLock lock(mutex_);
    if (steps_.empty()) return std::nullopt;
    Step step = std::move(steps_.front());
    steps_.pop_front();
    return step;
  }

  void SetRunning(MethodExecutor* executor) {
    const MutexLock lock(mutex_);
    running_ = executor;
  }

  const pid_t thread_ = ThreadId();
  Mutex mutex_;  // Contended only once the thread has been displaced.
  std::deque<Step> steps_ KRPC_GUARDED_BY(mutex_);
  MethodExecutor* running_ KRPC_GUARDED_BY(mutex_) = nullptr;
};

MethodExecutor::MethodExecutor(const HostedMethod& method, const void* server, std::shared_ptr<WorkerPool> pool,
                               std::shared_ptr<LoopGroup> loops)
    : name_(method.name),
      dispatch_(method.dispatch),
      server_(server),
      pool_(std::move(pool)),
      loops_(std::move(loops)) {}

void MethodExecutor::Execute(std::function<void()> task) {
  if (dispatch_ == Dispatch::kInline) return ExecuteOnLoop(std::move(task));
  Step step{shared_from_this(), std::move(task)};
  EventLoop* const loop = EventLoop::Current();
  if (loop != nullptr && dispatch_ == Dispatch::kAdaptive && cost_.is_quick() && !pool_->has_queue()) {
    return QuickSteps::Add(std::move(step), *loop);
  }
  LeaveToWorkers(std::move(step));
}

bool MethodExecutor::NeedsThisThread() const { return server_of_this_thread == server_ || EventLoop::OnAnyLoop(); }

void MethodExecutor::ExecuteOnLoop(std::function<void()> task) {
  EventLoop::Task marked = [self = shared_from_this(), task = std::move(task)] {
    const ApplicationCode running("the inline handler", self->name_);
    task();
  };
  EventLoop* const loop = EventLoop::OnAnyLoop() ? EventLoop::Current() : loops_->NextLoop().get();
  if (!loop->Post(std::move(marked))) RunHere(std::move(marked));  // NOLINT(bugprone-use-after-move): Post left it.
}

void MethodExecutor::LeaveToWorkers(Step step) {
  const std::shared_ptr<WorkerPool> pool = step.executor->pool_;
  if (!pool->Resume(std::move(step))) RunHere(std::move(step.task));  // NOLINT(bugprone-use-after-move): it was left.
}

void MethodExecutor::Run(Step step, TimePoint now) {
  MethodExecutor& executor = *step.executor;
  server_of_this_thread = executor.server_;
  RunLoggingExceptions("a task", std::exchange(step.task, nullptr));
  server_of_this_thread = nullptr;
  executor.cost_.Add(executor.loops_->Now() - now);
}

}  // namespace krpc::internal
