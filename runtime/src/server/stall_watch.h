#pragma once

#include <krpc/export.h>

#include <functional>
#include <memory>
#include <utility>

#include "io/watchers.h"
#include "server/session.h"

namespace krpc::internal {

// Has a session closed whose peer stops in the middle of a request, or stops reading its answers. Use it on its loop.
class KRPC_EXPORT StallWatch {
 public:
  StallWatch(const Session& session, std::function<void(const Status&)> close)
      : session_(session), close_(std::move(close)) {}

  // Each takes the time of the last progress, or kNoDeadline if nothing is awaited of the peer.
  void NoteReading(TimePoint since) {
    reading_since_ = since;
    if (since != kNoDeadline && !is_set()) SetTimer();
  }
  void NoteWriting(TimePoint since);

  void Stop() { alarm_ = nullptr; }

 private:
  struct Alarm {
    explicit Alarm(EventLoop& loop) : timer(loop) {}

    TimePoint at;
    LoopTimer timer;
  };

  bool is_set() const { return alarm_ != nullptr; }
  void SetTimer();
  void Look();

  const Session& session_;
  const std::function<void(const Status&)> close_;
  TimePoint reading_since_ = kNoDeadline;
  TimePoint writing_since_ = kNoDeadline;
  std::unique_ptr<Alarm> alarm_;  // An idle connection has none.
};

}  // namespace krpc::internal
