#include "admission/core.h"

#include "base/user_code.h"

namespace krpc::admission::internal {

Core::Turn::~Turn() {
  const std::vector<std::function<void()>> actions = std::exchange(core_->deferred_, {});
  const bool has_notices = !core_->notices_.empty() && !core_->running_notices_;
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

void Core::RunNotices() {
  std::unique_lock lock(mutex_);
  if (std::exchange(running_notices_, true)) return;
  while (!notices_.empty()) {
    std::function<void()> notice = std::exchange(notices_.front(), nullptr);
    notices_.pop_front();
    lock.unlock();
    krpc::internal::RunLoggingExceptions("an admission callback", notice);
    notice = nullptr;  // It may own a ticket, whose release takes the lock.
    lock.lock();
  }
  running_notices_ = false;
}

}  // namespace krpc::admission::internal
