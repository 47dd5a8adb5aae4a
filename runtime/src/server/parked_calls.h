#pragma once

#include <atomic>
#include <utility>

#include "server/call_list.h"

namespace krpc::internal {

// The calls of one session that wait for their caller to read its answers. Once one is parked, later ones are too, so
// that they keep their order. They are released a few at a time, since most may have to come back. Its owner locks it.
class ParkedCalls {
 public:
  // This alone needs no lock.
  bool is_in_use() const { return is_in_use_.load(std::memory_order_relaxed); }

  // Whether calls are parked, and all that were released have got as far as running.
  bool awaits_release() const { return is_in_use() && released_ == 0; }

  // For a call that is about to run. True if it has been parked instead.
  bool Arrive(InboundCall* call, bool is_backlogged) {
    const bool was_released = call->is_released_;
    const bool parks = is_backlogged || (was_released ? !returned_.empty() : is_in_use());
    if (parks) (was_released ? returned_ : waiting_).Push(call);
    NoteRefused(call);
    return parks;
  }

  void NoteRefused(InboundCall* call) {
    if (std::exchange(call->is_released_, false)) --released_;
    is_in_use_.store(released_ > 0 || !returned_.empty() || !waiting_.empty(), std::memory_order_relaxed);
  }

  CallList ReleaseSome() {
    CallList calls;
    while (released_ == calls.size() && calls.size() < kReleasedAtOnce && !(returned_.empty() && waiting_.empty())) {
      InboundCall* const call = (returned_.empty() ? waiting_ : returned_).Pop();
      call->is_released_ = true;
      calls.Push(call);
      ++released_;
    }
    return calls;
  }

  CallList TakeAll() {
    while (!waiting_.empty()) returned_.Push(waiting_.Pop());
    return std::move(returned_);
  }

 private:
  static constexpr size_t kReleasedAtOnce = 32;

  CallList returned_;  // Released and parked again, and so the oldest.
  CallList waiting_;
  size_t released_ = 0;
  std::atomic<bool> is_in_use_ = false;
};

}  // namespace krpc::internal
