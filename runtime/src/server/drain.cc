#include "server/drain.h"

#include <algorithm>

namespace krpc::internal {

size_t Drain::open_calls() const {
  size_t sum = 0;
  for (const Count& each : open_calls_) sum += each.count;
  return sum;
}

void Drain::Begin(TimePoint deadline) {
  const MutexLock lock(mutex_);
  begun_ = true;
  deadline_ = std::min(deadline_, deadline);
  progress_.NotifyAll();
}

void Drain::NoteProgress() {
  if (!begun_) return;
  const MutexLock lock(mutex_);
  progress_.NotifyAll();
}

bool Drain::WaitUntil(IoThreads& io, const std::function<bool()>& done) {
  const MutexLock lock(mutex_);
  while (!done()) {
    if (io.Now() >= deadline_) return false;
    // The deadline is on the I/O threads' clock, so it is one of their timers that ends the wait.
    const Timer timer = io.RunAt(deadline_, [self = shared_from_this()] { self->NoteProgress(); });
    progress_.Wait(mutex_);
    timer.Cancel();
  }
  return true;
}

}  // namespace krpc::internal
