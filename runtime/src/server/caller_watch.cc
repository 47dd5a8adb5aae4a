#include "server/caller_watch.h"

#include <algorithm>

#include "io/timer.h"

namespace krpc::internal {

Status CallerWatch::StatusOf(Departure departure) {
  if (departure == Departure::kCancelled) return Status::Aborted("the caller cancelled the call");
  return departure == Departure::kDisconnected ? Status::NetworkError("the caller's connection has closed") : Status();
}

Status CallerWatch::status(TimePoint now, TimePoint deadline) const {
  KRPC_RETURN_IF_ERROR(StatusOf(departure_));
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

const std::stop_token& CallerWatch::TokenWith(const std::stop_token& drain, const std::shared_ptr<EventLoop>& loop,
                                              TimePoint deadline) {
  const std::stop_token& own = Token(loop, deadline);
  const MutexLock lock(mutex_);
  if (either_ == nullptr) either_ = std::make_unique<EitherStop>(own, drain);
  return either_->token;
}

}  // namespace krpc::internal
