#include "server/caller_watch.h"

#include <algorithm>

#include "io/timer.h"

namespace krpc::internal {

Status CallerWatch::status(TimePoint now, TimePoint deadline) const {
  if (departure_ == Departure::kCancelled) return Status::Aborted("the caller cancelled the call");
  if (departure_ == Departure::kDisconnected) return Status::NetworkError("the caller's connection has closed");
  return deadline <= now ? Status::TimedOut("the caller's deadline has passed") : Status();
}

std::stop_source CallerWatch::Depart(Departure departure, TimePoint now) {
  departed_at_ = std::min(departed_at_, now);
  const MutexLock lock(mutex_);
  if (!departed()) departure_ = departure;
  return source_;
}

const std::stop_token& CallerWatch::Token(const std::shared_ptr<EventLoop>& loop, TimePoint deadline) {
  const MutexLock lock(mutex_);
  if (source_.stop_possible()) return token_;
  source_ = std::stop_source();
  token_ = source_.get_token();
  if (departed() || deadline <= loop->Now()) {
    source_.request_stop();
  } else if (deadline != kNoDeadline) {
    deadline_timer_ = TimerState::Start(loop, deadline, [source = source_]() mutable {
      const ApplicationCode running("a callback on a call's stop_token()");
      source.request_stop();
    });
  }
  return token_;
}

}  // namespace krpc::internal
