#include <krpc/event.h>
#include <krpc/task_group.h>

#include <deque>
#include <optional>
#include <tuple>

#include "base/mutex.h"
#include "base/user_code.h"
#include "io/event_loop.h"
#include "io/step_queue.h"

namespace krpc {

// The steps of the tasks pass through a queue here, so that a thread which waits for them can run them itself if their
// executor needs that thread.
class TaskGroup::State final : public Executor, public std::enable_shared_from_this<State> {
 public:
  explicit State(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}

  static Status JoinedByOwnTask() { return Status::IllegalState("a task cannot join its own group"); }

  bool is_running_here() const { return running_here == this; }
  void Stop() const { std::stop_source(stop_).request_stop(); }

  void Spawn(Task<Status> task) {
    Task<> counted = Run(shared_from_this(), std::move(task));
    ++tasks_;
    internal::StartTask(std::move(counted), {shared_from_this(), stop_.get_token()});
  }

  void Execute(std::function<void()> step) override {
    internal::MutexLock lock(mutex_);
    steps_.push_back(std::move(step));
    changed_.NotifyAll();
    const std::shared_ptr<Executor> executor = executor_;
    lock.Unlock();
    std::function<void()> run = [self = shared_from_this()] {
      const internal::MutexLock again(self->mutex_);
      self->RunStepLocked();
    };
    executor != nullptr ? executor->Execute(std::move(run)) : internal::RunHere(std::move(run));
  }

  bool NeedsThisThread() const override {
    internal::MutexLock lock(mutex_);
    const std::shared_ptr<Executor> executor = executor_;
    lock.Unlock();
    return executor != nullptr && executor->NeedsThisThread();
  }

  // So that its last owner is not a step that is just ending on one of its own threads.
  std::shared_ptr<Executor> TakeExecutor() {
    const internal::MutexLock lock(mutex_);
    return std::exchange(executor_, nullptr);
  }

  // Blocks until only `others` tasks are left.
  Status Wait(size_t others) {
    const bool helps = NeedsThisThread();
    const internal::MutexLock lock(mutex_);
    while (tasks_ > others) helps && !steps_.empty() ? RunStepLocked() : changed_.Wait(mutex_);
    return failure_;
  }

  static Task<Status> Join(std::shared_ptr<State> self) {
    internal::TaskPromise* const task = co_await internal::ThisTask();
    if (task->context->executor == self) co_return JoinedByOwnTask();
    const std::stop_callback on_stop(task->context->stop, [&self] { self->Stop(); });
    task->SetContext(task->context->executor, {});
    while (true) {
      Task<Status> emptied = self->emptied_.Wait();
      if (const std::optional<Status> outcome = self->OutcomeIfEmpty()) co_return *outcome;
      KRPC_CO_RETURN_IF_ERROR(co_await emptied);
    }
  }

 private:
  static Task<> Run(std::shared_ptr<State> self, Task<Status> task) {
    co_await ResumeOn(self);
    Status status;
    try {
      Task<Status> running = std::move(task);  // So that all it holds is gone before it counts as ended.
      status = co_await running;
    } catch (...) {
      internal::LogCurrentException("a task of a group");
      status = Status::RuntimeError("a task threw an exception, which is in the log");
    }
    self->NoteEnd(status);
  }

  void RunStepLocked() KRPC_REQUIRES(mutex_) {
    if (steps_.empty()) return;
    std::function<void()> step = std::move(steps_.front());
    steps_.pop_front();
    const internal::MutexUnlock unlock(mutex_);
    const State* const outer = std::exchange(running_here, this);
    internal::RunLoggingExceptions("a task", std::exchange(step, nullptr));
    running_here = outer;
  }

  void NoteEnd(const Status& status) {
    internal::MutexLock lock(mutex_);
    if (failure_.ok() && !(status.IsAborted() && stop_.stop_requested())) failure_ = status;
    const bool is_empty = --tasks_ == 0;
    changed_.NotifyAll();
    lock.Unlock();
    if (is_empty) emptied_.NotifyAll();
  }

  std::optional<Status> OutcomeIfEmpty() {
    const internal::MutexLock lock(mutex_);
    return tasks_ == 0 ? std::optional(failure_) : std::nullopt;
  }

  static constinit inline thread_local const State* running_here = nullptr;

  const std::stop_source stop_;
  Event emptied_;

  mutable internal::Mutex mutex_;
  std::shared_ptr<Executor> executor_ KRPC_GUARDED_BY(mutex_);
  internal::CondVar changed_;
  std::deque<std::function<void()>> steps_ KRPC_GUARDED_BY(mutex_);
  std::atomic<size_t> tasks_ = 0;  // It falls under the lock.
  Status failure_ KRPC_GUARDED_BY(mutex_);
};

TaskGroup::TaskGroup(std::shared_ptr<Executor> executor) : state_(std::make_shared<State>(std::move(executor))) {}

TaskGroup::~TaskGroup() {
  Stop();
  // A task may hold the last reference to what owns its group.
  std::ignore = state_->Wait(state_->is_running_here() ? 1 : 0);
  state_->TakeExecutor();
}

void TaskGroup::Spawn(Task<Status> task) { state_->Spawn(std::move(task)); }

void TaskGroup::Spawn(Task<> task) {
  Spawn([](Task<> inner) -> Task<Status> {
    co_await inner;
    co_return Status::OK();
  }(std::move(task)));
}

void TaskGroup::Stop() { state_->Stop(); }

Status TaskGroup::Join() {
  if (state_->is_running_here()) return State::JoinedByOwnTask();
  if (internal::EventLoop::OnAnyLoop()) return Status::IllegalState("an I/O thread may not block; use JoinAsync");
  return state_->Wait(0);
}

Task<Status> TaskGroup::JoinAsync() { return State::Join(state_); }

}  // namespace krpc
