#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/time.h"
#include "call/buffer.h"

namespace krpc::internal {

// The credit that each side of a stream begins with. A sender that has any may send a message of any size.
inline constexpr int32_t kFirstWindow = 64 << 10;
inline constexpr int32_t kLargestWindow = 64 << 20;

// The receiver's side of one direction's flow control. Its owner locks it.
//
// The window grows whenever the reader has had to wait for a sender that was out of credit. So it comes to fill the
// link, with no measure of that, and stays small for a reader that is slow.
class ReceiveWindow {
 public:
  // Growth counts against `budget` until Release.
  void Release(BufferPool& budget) { budget.Charge(kFirstWindow - std::exchange(size_, kFirstWindow)); }

  // False if the sender had no credit.
  bool NoteArrival(size_t cost, bool sender_is_out, BufferPool& budget) {
    if (senders_credit_ <= 0) return false;
    senders_credit_ -= static_cast<int64_t>(cost);
    if (starved_since_ != kNoDeadline) Grow(RealNow() - std::exchange(starved_since_, kNoDeadline), budget);
    sender_is_out_ = sender_is_out;
    return true;
  }

  void NoteReaderWaits() {
    if (std::exchange(sender_is_out_, false)) starved_since_ = RealNow();
  }

  // Gives the credit to send, if enough is owed to be worth a frame.
  uint32_t NoteRead(size_t cost) {
    owed_ += cost;
    if (owed_ < static_cast<uint32_t>(size_) / 2) return 0;
    senders_credit_ += owed_;
    return std::exchange(owed_, 0);
  }

 private:
  // A shorter wait is only the time that it takes to read what has come already.
  static constexpr Duration kShortestStarvation = std::chrono::microseconds(20);
  static constexpr Duration kLongLink = std::chrono::milliseconds(2);

  void Grow(Duration starved_for, BufferPool& budget) {
    if (starved_for < kShortestStarvation) return;
    const int32_t more = std::min(starved_for < kLongLink ? size_ : 3 * size_, kLargestWindow - size_);
    if (more == 0 || !budget.TryCharge(more, /*overdraft=*/0)) return;
    size_ += more;
    owed_ += more;
  }

  int64_t senders_credit_ = kFirstWindow;
  TimePoint starved_since_ = kNoDeadline;
  int32_t size_ = kFirstWindow;
  uint32_t owed_ = 0;
  bool sender_is_out_ = false;
};

}  // namespace krpc::internal
