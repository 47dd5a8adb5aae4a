#include "wire/krpc/frame_sender.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "base/scope_guard.h"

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

// The duty to write what is queued, which one thread has at a time. Unless that thread gives it up in good order, the
// sender is broken, so that frames never wait for a thread which has gone.
class FrameSender::FlushRole {
 public:
  explicit FlushRole(FrameSender& sender) : sender_(sender) {
    const MutexLock lock(sender_.mutex_);
    is_held_ = !sender_.flushing_ && !sender_.blocked_ && sender_.stream_ != nullptr && sender_.unsent_bytes_ > 0;
    if (is_held_) sender_.flushing_ = true;
  }
  FlushRole(const FlushRole&) = delete;
  FlushRole& operator=(const FlushRole&) = delete;
  ~FlushRole() {
    if (is_held_) sender_.Break();
  }

  explicit operator bool() const { return is_held_; }

  // In the same step as the last look at the queue.
  void ReleaseLocked() {
    sender_.mutex_.AssumeHeld();
    is_held_ = sender_.flushing_ = false;
  }

 private:
  FrameSender& sender_;
  bool is_held_ = false;
};

void FrameSender::Open(std::shared_ptr<ByteStream> stream) {
  const MutexLock lock(mutex_);
  if (!closed_) stream_ = std::move(stream);
}

// Frames are always destroyed after the locks are released, because that runs the release callbacks of sidecars.
void FrameSender::Close() {
  Entries dropped;
  const MutexLock write_lock(write_mutex_);
  const MutexLock lock(mutex_);
  stream_ = nullptr;
  closed_ = true;
  dropped.swap(entries_);
  sent_entries_ = withdrawn_entries_ = 0;
  SetUnsentLocked(0);
}

void FrameSender::ShutDownSocket() {
  const MutexLock lock(mutex_);
  if (stream_ != nullptr) stream_->socket().ShutDown();
}

void FrameSender::Break() {
  ShutDownSocket();
  Close();
}

Ticket FrameSender::Enqueue(OutboundFrame&& frame) {
  const MutexLock lock(mutex_);
  if (!closed_) {
    if (entries_.size() == 1) entries_.reserve(kFullBatchFrames / 2);
    const Entry& entry = entries_.emplace_back(next_ticket_, std::move(frame));
    SetUnsentLocked(unsent_bytes_.load(std::memory_order_relaxed) + entry.frame.size + kOverheadPerFrame);
  }
  return next_ticket_++;
}

void FrameSender::DropSpentEntriesLocked() {
  if (sent_entries_ + withdrawn_entries_ <= entries_.size() / 2) return;
  std::erase_if(entries_, [](const Entry& each) { return each.is_spent(); });
  sent_entries_ = withdrawn_entries_ = 0;
  if (entries_.empty()) entries_ = Entries();
}

FrameSender::Progress FrameSender::Flush() try {
  if (unsent_bytes_ == 0) return Progress::kDone;
  std::vector<OutboundFrame> finished;
  FlushRole role(*this);
  for (int writes = 1; role; ++writes) {
    const MutexLock write_lock(write_mutex_);
    const MutexLock lock(mutex_);
    if (unsent_bytes_ > 0 && !WriteOnceLocked(finished)) break;
    if (!blocked_ && unsent_bytes_ > 0 && writes < kWritesPerTurn) continue;
    role.ReleaseLocked();
    if (blocked_) return Progress::kBlocked;
    if (unsent_bytes_ > 0) return Progress::kMore;
  }
  return Progress::kDone;
} catch (const std::bad_alloc&) {
  return Progress::kDone;
}

bool FrameSender::WriteOnceLocked(std::vector<OutboundFrame>& finished) {
  std::array<iovec, kPiecesPerWrite> storage;
  std::array<char, kJoinedBytesPerWrite> joined;
  const std::span pieces(storage.data(), GatherLocked(storage, joined));
  ByteStream& stream = *stream_;
  const size_t buffered_before = stream.buffered_bytes();
  // Before another thread can ask whether a frame has gone.
  const OnException doubt([this] {
    mutex_.AssumeHeld();
    first_unsent_ = next_ticket_;
    stream_->socket().ShutDown();
  });
  std::optional<Result<ByteStream::Sent>> outcome;
  {
    const MutexUnlock unlock(mutex_);
    outcome = stream.Send(pieces);
  }
  const Result<ByteStream::Sent>& sent = *outcome;
  if (!sent.ok()) return false;
  if (stream.encrypted()) SetUnsentLocked(unsent_bytes_ + stream.buffered_bytes() - buffered_before);
  AdvanceLocked(sent->bytes, finished);
  blocked_ = sent->blocked;
  return true;
}

size_t FrameSender::GatherLocked(std::span<iovec> pieces, std::span<char> joined) {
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
  for (const Entry& entry : queue()) {
    if (count == pieces.size()) break;
    add(entry.frame.head.bytes.get(), entry.frame.head.size);
    for (const Sidecar& sidecar : entry.frame.sidecars) add(sidecar.data(), sidecar.size());
  }
  return count;
}

void FrameSender::AdvanceLocked(size_t bytes, std::vector<OutboundFrame>& finished) {
  size_t freed = bytes;
  front_bytes_sent_ += bytes;
  while (!queue().empty() && front_bytes_sent_ >= queue().front().frame.size) {
    Entry& sent = queue().front();
    if (sent.is_spent()) {
      --withdrawn_entries_;
    } else {
      freed += kOverheadPerFrame;
    }
    front_bytes_sent_ -= sent.frame.size;
    first_unsent_ = std::max(first_unsent_, sent.ticket + 1);
    if (BufferPool::IsWorthReturning(sent.frame.head)) budget_->Return(std::move(sent.frame.head));
    if (!sent.frame.sidecars.empty()) finished.push_back(std::move(sent.frame));
    sent.frame = {};
    ++sent_entries_;
  }
  DropSpentEntriesLocked();
  SetUnsentLocked(unsent_bytes_ - freed);
}

void FrameSender::SetUnsentLocked(size_t bytes) {
  unsent_frames_.store(queue().size() - withdrawn_entries_, std::memory_order_relaxed);
  const size_t before = unsent_bytes_.exchange(bytes);
  budget_->Charge(static_cast<ptrdiff_t>(bytes - before));
}

void FrameSender::Unblock() {
  const MutexLock lock(mutex_);
  blocked_ = false;
}

bool FrameSender::Withdraw(Ticket ticket) {
  OutboundFrame withdrawn;
  MutexLock write_lock(write_mutex_);
  MutexLock lock(mutex_);
  Entry* const entry = FindLocked(ticket);
  if (entry == nullptr) return ticket >= first_unsent_;
  if (ticket < first_unsent_ || (entry == queue().data() && front_bytes_sent_ > 0)) {
    if (StopBorrowingLocked(*entry)) return false;
    lock.Unlock();
    write_lock.Unlock();
    Close();
    return false;
  }
  withdrawn = std::exchange(entry->frame, {});
  ++withdrawn_entries_;
  DropSpentEntriesLocked();
  SetUnsentLocked(unsent_bytes_ - withdrawn.size - kOverheadPerFrame);
  return true;
}

void FrameSender::StopBorrowing(Ticket ticket) {
  {
    const MutexLock write_lock(write_mutex_);
    const MutexLock lock(mutex_);
    if (Entry* const entry = FindLocked(ticket); entry == nullptr || StopBorrowingLocked(*entry)) return;
  }
  Close();
}

bool FrameSender::StopBorrowingLocked(Entry& entry) {
  OutboundFrame& frame = entry.frame;
  size_t start = frame.head.size;
  for (Sidecar& sidecar : frame.sidecars) {
    if (sidecar.borrowed()) {
      const bool begun = &entry == queue().data() && front_bytes_sent_ > start;
      const size_t sent = begun ? std::min(front_bytes_sent_ - start, sidecar.size()) : 0;
      try {
        sidecar = Sidecar::FromString(std::string(sidecar.view().substr(sent)));
      } catch (const std::bad_alloc&) {
        stream_->socket().ShutDown();
        return false;
      }
      // The bytes already sent leave the frame, as if they had never been part of it.
      frame.size -= sent;
      front_bytes_sent_ -= sent;
    }
    start += sidecar.size();
  }
  return true;
}

FrameSender::Entry* FrameSender::FindLocked(Ticket ticket) {
  const auto found = std::ranges::lower_bound(queue(), ticket, {}, &Entry::ticket);
  return found != queue().end() && found->ticket == ticket ? &*found : nullptr;
}

}  // namespace krpc::internal
