#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "framing/frame_writer.h"
#include "net/socket.h"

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

  // Nothing is written before Open. Close drops all frames, then and later.
  void Open(std::shared_ptr<const Socket> socket);
  void Close();

  Ticket Enqueue(OutboundFrame frame);

  // A failure closes the sender and shuts the socket down, so that its reader finds out.
  Progress Flush();
  void Unblock();

  // Removes a frame that has not begun, giving true. One that has begun must be finished, and stops borrowing.
  bool Withdraw(Ticket ticket);

  // Copies what is unsent of a frame's borrowed sidecars.
  void StopBorrowing(Ticket ticket);

  // Whether the kernel has taken the whole of a frame that was not withdrawn. Exact after Close.
  bool WasSent(Ticket ticket) const;

  size_t unsent_bytes() const { return unsent_bytes_; }

 private:
  struct Entry {
    Ticket ticket;
    OutboundFrame frame;
  };
  using Queue = std::deque<Entry>;

  Progress WriteOnce(std::vector<OutboundFrame>& finished);
  size_t GatherLocked(std::span<iovec> pieces) const;
  void AdvanceLocked(size_t bytes, std::vector<OutboundFrame>& finished);
  Queue::iterator FindLocked(Ticket ticket);
  void StopBorrowingLocked(const Queue::iterator& entry);

  // Held, before mutex_, by whoever has the kernel reading the frames or would change those in the queue.
  std::mutex write_mutex_;

  mutable std::mutex mutex_;  // Guards what follows.
  std::shared_ptr<const Socket> socket_;
  Queue queue_;
  size_t front_bytes_sent_ = 0;
  Ticket next_ticket_ = 0;
  Ticket first_unsent_ = 0;
  bool flushing_ = false;
  bool blocked_ = false;
  bool closed_ = false;
  std::atomic<size_t> unsent_bytes_ = 0;  // Read without the lock.
};

}  // namespace krpc::internal
