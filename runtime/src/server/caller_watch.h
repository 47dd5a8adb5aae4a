#pragma once

#include <krpc/io_threads.h>
#include <krpc/status.h>

#include <atomic>
#include <memory>
#include <stop_token>

#include "base/mutex.h"
#include "io/event_loop.h"

namespace krpc::internal {

// Whether the caller of one call is still waiting. Any thread may call it.
class CallerWatch {
 public:
  enum class Departure { kNone, kCancelled, kDisconnected };

  CallerWatch() = default;
  CallerWatch(const CallerWatch&) = delete;
  CallerWatch& operator=(const CallerWatch&) = delete;
  ~CallerWatch() { deadline_timer_.Cancel(); }

  bool departed() const { return departure_ != Departure::kNone; }
  Status status(TimePoint now, TimePoint deadline) const;

  // Request a stop on the result once no lock is held, since that runs the application's callbacks.
  [[nodiscard]] std::stop_source Depart(Departure departure, TimePoint now);
  // On the connection's loop, as Depart is. kNoDeadline if it has not.
  TimePoint departed_at() const { return departed_at_; }

  // Made on first use, so that other calls pay for neither the token nor the timer.
  const std::stop_token& Token(const std::shared_ptr<EventLoop>& loop, TimePoint deadline);

 private:
  TimePoint departed_at_ = kNoDeadline;

  Mutex mutex_;
  std::atomic<Departure> departure_ = Departure::kNone;  // It changes under the lock.
  std::stop_source source_ KRPC_GUARDED_BY(mutex_){std::nostopstate};
  std::stop_token token_;  // Written once, under the lock, before anyone has it.
  Timer deadline_timer_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
