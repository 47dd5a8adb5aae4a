#pragma once

#include <krpc/io_threads.h>

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <stop_token>

#include "base/mutex.h"

namespace krpc::internal {

// Counts a server's open calls, and lets the thread that stops it wait for them and for its connections.
// Any thread may call it.
class Drain : public std::enable_shared_from_this<Drain> {
 public:
  struct Settle {
    void operator()(std::atomic<size_t>* count) const {
      if (--*count == 0) drain->NoteProgress();
    }
    Drain* drain;
  };
  // A call counts as open while it has this, which must not outlast the Drain.
  using OpenCall = std::unique_ptr<std::atomic<size_t>, Settle>;

  // `loop` is the index of the call's. Each has a count of its own, so that cores do not fight over one.
  OpenCall CountCall(size_t loop) {
    std::atomic<size_t>& count = open_calls_[loop % open_calls_.size()].count;
    ++count;
    return {&count, Settle{this}};
  }
  size_t open_calls() const;

  // The earliest deadline that is given holds.
  void Begin(TimePoint deadline);

  // After Begin, with no lock held, as it runs the application's callbacks.
  void TellHandlers() { begun_source_.request_stop(); }
  std::stop_token token() const { return begun_source_.get_token(); }

  // Something has changed that WaitUntil may be waiting for.
  void NoteProgress();

  // After Begin. False if the deadline came first.
  bool WaitUntil(IoThreads& io, const std::function<bool()>& done);

 private:
  struct alignas(64) Count {
    std::atomic<size_t> count = 0;
  };

  std::array<Count, 16> open_calls_;
  std::atomic<bool> begun_ = false;
  std::stop_source begun_source_;

  Mutex mutex_;
  CondVar progress_;
  TimePoint deadline_ KRPC_GUARDED_BY(mutex_) = kNoDeadline;
};

using OpenCall = Drain::OpenCall;

}  // namespace krpc::internal
