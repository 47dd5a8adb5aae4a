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
  static Status StatusOf(Departure departure);
  Status status(TimePoint now, TimePoint deadline) const;

  // Request a stop on the result once no lock is held, since that runs the application's callbacks.
  [[nodiscard]] std::stop_source Depart(Departure departure, TimePoint now);
  // On the connection's loop, as Depart is. kNoDeadline if it has not.
  TimePoint departed_at() const { return departed_at_; }

  // Made on first use, so that other calls pay for neither the token nor the timer.
  const std::stop_token& Token(const std::shared_ptr<EventLoop>& loop, TimePoint deadline);
  // The same for one that stops with that, or with `drain`.
  const std::stop_token& TokenWith(const std::stop_token& drain, const std::shared_ptr<EventLoop>& loop,
                                   TimePoint deadline);

 private:
  struct EitherStop {
    struct Relay {
      // With a copy, as the call may end meanwhile.
      void operator()() const { std::stop_source(source).request_stop(); }
      std::stop_source source;
    };

    EitherStop(const std::stop_token& one, const std::stop_token& other, const std::stop_source& source = {})
        : token(source.get_token()), first(one, Relay{source}), second(other, Relay{source}) {}

    const std::stop_token token;
    const std::stop_callback<Relay> first;
    const std::stop_callback<Relay> second;
  };

  TimePoint departed_at_ = kNoDeadline;

  Mutex mutex_;
  std::atomic<Departure> departure_ = Departure::kNone;  // It changes under the lock.
  std::stop_source source_ KRPC_GUARDED_BY(mutex_){std::nostopstate};
  std::stop_token token_;  // Written once, under the lock, before anyone has it.
  Timer deadline_timer_ KRPC_GUARDED_BY(mutex_);
  std::unique_ptr<EitherStop> either_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
