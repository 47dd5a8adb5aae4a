#include "admission/core.h"

#include "base/user_code.h"

namespace krpc::admission::internal {

Core::Turn::~Turn() {
  const std::vector<std::function<void()>> actions = std::exchange(core_->deferred_, {});
  const bool has_notices = !core_->notices_.empty() && !core_->is_notifying();
  lock_.unlock();
  for (const std::function<void()>& action : actions) action();
  if (!has_notices) return;
  if (notices_ == Notices::kRunHere) {
    core_->RunNotices();
  } else {
    core_->environment_->RunAfter(Duration::zero(), core_->AsTurn([] {}));
  }
}

Alarm Core::At(TimePoint when, std::function<void()> step) {
  return Alarm(environment_->RunAt(when, AsTurn(std::move(step))));
}

Alarm Core::After(Duration delay, std::function<void()> step) {
  return Alarm(environment_->RunAfter(delay, AsTurn(std::move(step))));
}

void Core::FinishNotices() {
  std::unique_lock lock(mutex_);
  if (notifier_ == std::this_thread::get_id() || (is_notifying() && IoThreads::OnIoThread())) return;
  batch_ended_.wait(lock, [this] { return !is_notifying(); });
  while (!notices_.empty()) RunBatch(lock);
}

// One batch at a time, so that callbacks which cause more of them do not keep the thread from its connections.
void Core::RunNotices() {
  std::unique_lock lock(mutex_);
  if (is_notifying()) return;
  RunBatch(lock);
  if (notices_.empty()) return;
  lock.unlock();
  // A callback may have destroyed the core's owner, and the rest are still due.
  environment_->RunAfter(Duration::zero(), [self = shared_from_this()] { self->RunNotices(); });
}

void Core::RunBatch(std::unique_lock<std::mutex>& lock) {
  std::vector<std::function<void()>> batch = std::exchange(notices_, {});
  notifier_ = std::this_thread::get_id();
  lock.unlock();
  for (std::function<void()>& notice : batch) {
    krpc::internal::RunLoggingExceptions("an admission callback", notice);
    notice = nullptr;  // It may own a ticket, whose release takes the lock.
  }
  lock.lock();
  notifier_ = {};
  batch_ended_.notify_all();
}

}  // namespace krpc::admission::internal
