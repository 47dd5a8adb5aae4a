#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "base/recycling.h"
#include "connection/stream.h"
#include "framing/frame_writer.h"

namespace krpc::internal {

// The frames that wait for one socket. Any thread may call any method. Whichever thread flushes writes the frames of
// all the others with its own, and they do not wait for it.
class FrameSender {
 public:
  // A frame's place in line.
  using Ticket = uint64_t;

  enum class Progress {
    kDone,     // Nothing is left, or someone else is responsible for it.
    kMore,     // This thread has had its turn. Flush again soon.
    kBlocked,  // The socket is full. Call Unblock and Flush when it has room.
  };

  // Unsent bytes count against `budget`, which also gets the large blocks of sent frames to reuse.
  explicit FrameSender(std::shared_ptr<BufferPool> budget) : budget_(std::move(budget)) {}

  // Nothing is written before Open. Close drops all frames, then and later.
  void Open(std::shared_ptr<Stream> stream);
  void Close();

  Ticket Enqueue(OutboundFrame&& frame);

  // A failure closes the sender and shuts the socket down, so that its reader finds out.
  Progress Flush();
  void Unblock();

  // Before Open only. See OutboundFrame.
  void DropAdditions(bool keep_metadata);

  // Removes a frame that has not begun, giving true. One that has begun must be finished, and stops borrowing.
  bool Withdraw(Ticket ticket);

  // Copies what is unsent of a frame's borrowed sidecars.
  void StopBorrowing(Ticket ticket);

  // Whether the stream has taken the whole of a frame that was not withdrawn. Exact after Close.
  bool WasSent(Ticket ticket) const;

  size_t unsent_bytes() const { return unsent_bytes_; }

  // Whether so much is waiting that a write should not be put off for more. By then its cost is shared well enough, and
  // the peer can begin on these frames while we make the next.
  bool has_full_batch() const {
    return unsent_frames_.load(std::memory_order_relaxed) >= kFullBatchFrames || unsent_bytes_ >= kFullBatchBytes;
  }

 private:
  // Small frames are counted, not weighed, so that a batch of requests gives one batch of responses and no remainder.
  static constexpr size_t kFullBatchFrames = 32;
  static constexpr size_t kFullBatchBytes = size_t{16} << 10;

  struct Entry {
    Entry(Ticket place, OutboundFrame&& unsent) : ticket(place), frame(std::move(unsent)) {}

    Ticket ticket;
    OutboundFrame frame;
  };
  using Queue = std::deque<Entry, Recycling<Entry>>;

  Progress WriteOnce(std::vector<OutboundFrame>& finished);
  size_t GatherLocked(std::span<iovec> pieces, std::span<char> joined) const;
  void AdvanceLocked(size_t bytes, std::vector<OutboundFrame>& finished);
  void SetUnsentLocked(size_t bytes);
  Queue::iterator FindLocked(Ticket ticket);
  void StopBorrowingLocked(const Queue::iterator& entry);

  const std::shared_ptr<BufferPool> budget_;

  // Held, before mutex_, by whoever has the kernel reading the frames or would change those in the queue.
  std::mutex write_mutex_;

  mutable std::mutex mutex_;  // Guards what follows.
  std::shared_ptr<Stream> stream_;
  Queue queue_;
  size_t front_bytes_sent_ = 0;
  Ticket next_ticket_ = 0;
  Ticket first_unsent_ = 0;
  bool flushing_ = false;
  bool blocked_ = false;
  bool closed_ = false;
  // Read without the lock.
  std::atomic<size_t> unsent_bytes_ = 0;
  std::atomic<size_t> unsent_frames_ = 0;
};

}  // namespace krpc::internal
