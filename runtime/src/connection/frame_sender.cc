#include "connection/frame_sender.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace krpc::internal {
namespace {

constexpr size_t kPiecesPerWrite = 256;

// The kernel spends longer on a small piece than it takes to copy it, so those are joined first.
constexpr size_t kSmallPiece = 512;
constexpr size_t kJoinedBytesPerWrite = size_t{8} << 10;

// So that a caller is not kept writing for others, nor a loop from its other connections.
constexpr int kWritesPerTurn = 4;

// What a frame costs in memory beyond its bytes, so that a limit on unsent bytes bounds a flood of tiny frames too.
constexpr size_t kOverheadPerFrame = 96;

}  // namespace

void FrameSender::Open(std::shared_ptr<Stream> stream) {
  const std::lock_guard lock(mutex_);
  if (!closed_) stream_ = std::move(stream);
}

// Frames are always destroyed after the locks are released, because that runs the release callbacks of sidecars.
void FrameSender::Close() {
  Queue dropped;
  const std::lock_guard write_lock(write_mutex_);
  const std::lock_guard lock(mutex_);
  closed_ = true;
  stream_ = nullptr;
  dropped.swap(queue_);
  SetUnsentLocked(0);
}

FrameSender::Ticket FrameSender::Enqueue(OutboundFrame&& frame) {
  const std::lock_guard lock(mutex_);
  if (!closed_) {
    const Entry& entry = queue_.emplace_back(next_ticket_, std::move(frame));
    SetUnsentLocked(unsent_bytes_ + entry.frame.size + kOverheadPerFrame);
  }
  return next_ticket_++;
}

FrameSender::Progress FrameSender::Flush() {
  {
    const std::lock_guard lock(mutex_);
    if (flushing_ || blocked_ || stream_ == nullptr || unsent_bytes_ == 0) return Progress::kDone;
    flushing_ = true;
  }
  std::vector<OutboundFrame> finished;
  for (int writes = 0; writes < kWritesPerTurn; ++writes) {
    if (const Progress progress = WriteOnce(finished); progress != Progress::kMore) return progress;
  }
  const std::lock_guard lock(mutex_);
  flushing_ = false;
  return Progress::kMore;
}

FrameSender::Progress FrameSender::WriteOnce(std::vector<OutboundFrame>& finished) {
  std::array<iovec, kPiecesPerWrite> storage;
  std::array<char, kJoinedBytesPerWrite> joined;
  std::unique_lock write_lock(write_mutex_);
  std::unique_lock lock(mutex_);
  const std::span pieces(storage.data(), GatherLocked(storage, joined));
  if (unsent_bytes_ > 0) {
    lock.unlock();
    const size_t buffered_before = stream_->buffered_bytes();
    const Result<Stream::Sent> sent = stream_->Send(pieces);
    if (!sent.ok()) {
      stream_->socket().ShutDown();
      write_lock.unlock();
      Close();
      return Progress::kDone;
    }
    lock.lock();
    SetUnsentLocked(unsent_bytes_ + stream_->buffered_bytes() - buffered_before);
    AdvanceLocked(sent->bytes, finished);
    blocked_ = sent->blocked;
  }
  if (!blocked_ && unsent_bytes_ > 0) return Progress::kMore;
  flushing_ = false;
  return blocked_ ? Progress::kBlocked : Progress::kDone;
}

size_t FrameSender::GatherLocked(std::span<iovec> pieces, std::span<char> joined) const {
  size_t count = 0;
  bool joining = false;
  size_t skip = front_bytes_sent_;
  const auto add = [&](const char* data, size_t size) {
    const size_t skipped = std::min(skip, size);
    skip -= skipped;
    if (skipped == size || count == pieces.size()) return;
    data += skipped;
    size -= skipped;
    const bool joins = size <= std::min(kSmallPiece, joined.size());
    if (joins) {
      data = static_cast<const char*>(std::memcpy(joined.data(), data, size));
      joined = joined.subspan(size);
    }
    if (joins && joining) {
      pieces[count - 1].iov_len += size;
    } else {
      pieces[count++] = {const_cast<char*>(data), size};
    }
    joining = joins;
  };
  for (auto entry = queue_.begin(); entry != queue_.end() && count < pieces.size(); ++entry) {
    add(entry->frame.head.bytes.get(), entry->frame.head.size);
    for (const Sidecar& sidecar : entry->frame.sidecars) add(sidecar.data(), sidecar.size());
  }
  return count;
}

void FrameSender::AdvanceLocked(size_t bytes, std::vector<OutboundFrame>& finished) {
  size_t freed = bytes;
  front_bytes_sent_ += bytes;
  while (!queue_.empty() && front_bytes_sent_ >= queue_.front().frame.size) {
    Entry& sent = queue_.front();
    front_bytes_sent_ -= sent.frame.size;
    first_unsent_ = sent.ticket + 1;
    if (BufferPool::IsWorthReturning(sent.frame.head)) budget_->Return(std::move(sent.frame.head));
    if (!sent.frame.sidecars.empty()) finished.push_back(std::move(sent.frame));
    queue_.pop_front();
    freed += kOverheadPerFrame;
  }
  SetUnsentLocked(unsent_bytes_ - freed);
}

void FrameSender::SetUnsentLocked(size_t bytes) {
  unsent_frames_.store(queue_.size(), std::memory_order_relaxed);
  const size_t before = unsent_bytes_.exchange(bytes);
  budget_->Charge(static_cast<ptrdiff_t>(bytes - before));
}

void FrameSender::DropAdditions(bool keep_metadata) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : queue_) {
    const size_t before = entry.frame.size;
    entry.frame.DropAdditions(keep_metadata);
    SetUnsentLocked(unsent_bytes_ - before + entry.frame.size);
  }
}

void FrameSender::Unblock() {
  const std::lock_guard lock(mutex_);
  blocked_ = false;
}

bool FrameSender::Withdraw(Ticket ticket) {
  OutboundFrame withdrawn;
  const std::lock_guard write_lock(write_mutex_);
  const std::lock_guard lock(mutex_);
  const auto entry = FindLocked(ticket);
  if (entry == queue_.end()) return ticket >= first_unsent_;
  if (entry == queue_.begin() && front_bytes_sent_ > 0) {
    StopBorrowingLocked(entry);
    return false;
  }
  withdrawn = std::move(entry->frame);
  queue_.erase(entry);
  SetUnsentLocked(unsent_bytes_ - withdrawn.size - kOverheadPerFrame);
  return true;
}

void FrameSender::StopBorrowing(Ticket ticket) {
  const std::lock_guard write_lock(write_mutex_);
  const std::lock_guard lock(mutex_);
  if (const auto entry = FindLocked(ticket); entry != queue_.end()) StopBorrowingLocked(entry);
}

void FrameSender::StopBorrowingLocked(const Queue::iterator& entry) {
  OutboundFrame& frame = entry->frame;
  size_t start = frame.head.size;
  for (Sidecar& sidecar : frame.sidecars) {
    if (sidecar.borrowed()) {
      const bool begun = entry == queue_.begin() && front_bytes_sent_ > start;
      const size_t sent = begun ? std::min(front_bytes_sent_ - start, sidecar.size()) : 0;
      // The bytes already sent leave the frame, as if they had never been part of it.
      sidecar = Sidecar::FromString(std::string(sidecar.view().substr(sent)));
      frame.size -= sent;
      front_bytes_sent_ -= sent;
    }
    start += sidecar.size();
  }
}

FrameSender::Queue::iterator FrameSender::FindLocked(Ticket ticket) {
  const auto found = std::ranges::lower_bound(queue_, ticket, {}, &Entry::ticket);
  return found != queue_.end() && found->ticket == ticket ? found : queue_.end();
}

bool FrameSender::WasSent(Ticket ticket) const {
  const std::lock_guard lock(mutex_);
  return ticket < first_unsent_;
}

}  // namespace krpc::internal
