#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "base/recycling.h"
#include "call/outbound.h"
#include "io/byte_stream.h"

namespace krpc::internal {

// The frames that wait for one socket. Any thread may call any method. Whichever thread flushes writes the frames of
// all the others with its own, and they do not wait for it.
//
// Only Enqueue throws. Any other failure closes the sender and shuts the socket down, so that its reader finds out.
class FrameSender {
 public:
  enum class Progress {
    kDone,     // Nothing is left, or someone else is responsible for it.
    kMore,     // This thread has had its turn. Flush again soon.
    kBlocked,  // The socket is full. Call Unblock and Flush when it has room.
  };

  // Unsent bytes count against `budget`, which also gets the large blocks of sent frames to reuse.
  explicit FrameSender(std::shared_ptr<BufferPool> budget) : budget_(std::move(budget)) {}

  // Nothing is written before Open. Close drops all frames, then and later.
  void Open(std::shared_ptr<ByteStream> stream);
  void Close();
  // After a frame was lost. The first lets no later one arrive, and the second also closes.
  void ShutDownSocket();
  void Break();

  Ticket Enqueue(OutboundFrame&& frame);

  Progress Flush();
  void Unblock();

  // Removes a frame that has not begun, giving true, as it does for one that Close dropped. One that has begun must be
  // finished, and stops borrowing.
  bool Withdraw(Ticket ticket);

  // Copies what is unsent of a frame's borrowed sidecars.
  void StopBorrowing(Ticket ticket);

  size_t unsent_bytes() const { return unsent_bytes_; }

  // Whether so much is waiting that a write should not be put off for more. By then its cost is shared well enough, and
  // the peer can begin on these frames while we make the next. Half of a few `calls_in_flight` is enough for that.
  bool has_full_batch(size_t calls_in_flight = SIZE_MAX) const {
    const size_t frames = unsent_frames_.load(std::memory_order_relaxed);
    return frames >= std::clamp(calls_in_flight / 2, kFewFrames, kFullBatchFrames) ||
           unsent_bytes_ >= (frames < kFewFrames ? 4 : 1) * kFullBatchBytes;
  }

 private:
  class FlushRole;

  // Small frames are counted, not weighed, so that a batch of requests gives one batch of responses and no remainder.
  static constexpr size_t kFullBatchFrames = 32;
  static constexpr size_t kFewFrames = 4;
  static constexpr size_t kFullBatchBytes = size_t{16} << 10;

  struct Entry {
    Entry(Ticket place, OutboundFrame&& unsent) : ticket(place), frame(std::move(unsent)) {}

    // Sent or withdrawn. It is left in place, as to close the gap for each of many would take quadratic time.
    bool is_spent() const { return frame.size == 0; }

    Ticket ticket;
    OutboundFrame frame;
  };
  // Not a deque, which would cost each idle connection 700 bytes.
  using Entries = std::vector<Entry, Recycling<Entry>>;

  std::span<Entry> queue() KRPC_REQUIRES(mutex_) { return std::span(entries_).subspan(sent_entries_); }
  void DropSpentEntriesLocked() KRPC_REQUIRES(mutex_);

  // False if the socket has failed.
  bool WriteOnceLocked(std::vector<OutboundFrame>& finished) KRPC_REQUIRES(write_mutex_, mutex_);
  size_t GatherLocked(std::span<iovec> pieces, std::span<char> joined) KRPC_REQUIRES(mutex_);
  void AdvanceLocked(size_t bytes, std::vector<OutboundFrame>& finished) KRPC_REQUIRES(mutex_);
  void SetUnsentLocked(size_t bytes) KRPC_REQUIRES(mutex_);
  // Null if it is not in the queue.
  Entry* FindLocked(Ticket ticket) KRPC_REQUIRES(mutex_);
  // False if there was no memory for that. The socket has then been shut down, and the sender must be closed.
  bool StopBorrowingLocked(Entry& entry) KRPC_REQUIRES(mutex_);

  const std::shared_ptr<BufferPool> budget_;

  // Held by whoever has the kernel reading the frames, or would change those in the queue.
  Mutex write_mutex_;

  Mutex mutex_;
  std::shared_ptr<ByteStream> stream_ KRPC_GUARDED_BY(mutex_);
  Entries entries_ KRPC_GUARDED_BY(mutex_);
  uint32_t sent_entries_ KRPC_GUARDED_BY(mutex_) = 0;  // They come before the queue.
  uint32_t withdrawn_entries_ KRPC_GUARDED_BY(mutex_) = 0;
  size_t front_bytes_sent_ KRPC_GUARDED_BY(mutex_) = 0;
  Ticket next_ticket_ KRPC_GUARDED_BY(mutex_) = 0;
  Ticket first_unsent_ KRPC_GUARDED_BY(mutex_) = 0;
  // They change under the lock, and are read without it.
  std::atomic<size_t> unsent_bytes_ = 0;
  std::atomic<uint32_t> unsent_frames_ = 0;

  bool closed_ KRPC_GUARDED_BY(mutex_) = false;
  bool blocked_ KRPC_GUARDED_BY(mutex_) = false;
  bool flushing_ KRPC_GUARDED_BY(mutex_) = false;
};

}  // namespace krpc::internal
