// The messages of a stream lie in batches, so that small ones share an allocation, a frame and a wake-up.
#pragma once

#include <krpc/sidecar.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "call/buffer.h"
#include "call/outbound.h"
#include "call/payload.h"

namespace krpc::internal {

// Each message follows a zero byte and its length, in four bytes and big-endian. That is gRPC's form too.
inline constexpr size_t kMessagePrefixBytes = 5;

inline void WriteMessagePrefix(size_t message_size, char* out) {
  out[0] = 0;
  for (size_t i = 1; i < kMessagePrefixBytes; ++i) out[i] = static_cast<char>(message_size >> (32 - 8 * i));
}

inline size_t SizeInMessagePrefix(const char* prefix) {
  size_t size = 0;
  for (size_t i = 1; i < kMessagePrefixBytes; ++i) size = size << 8 | static_cast<uint8_t>(prefix[i]);
  return size;
}

// No batch of several messages is larger. A message with sidecars is alone in its batch.
inline constexpr size_t kLargestSharedBatch = size_t{64} << 10;

// What a batch takes of its stream's window. Sidecars cost memory even when they are empty.
inline size_t CostOfBatch(size_t bytes, size_t sidecars) { return bytes + (sidecars > 0 ? 1024 + 32 * sidecars : 0); }

// Takes the first message off `batch`. Nothing if that does not begin with a whole one.
inline std::optional<std::string_view> TakeMessage(std::string_view& batch) {
  if (batch.size() < kMessagePrefixBytes || batch[0] != 0) return std::nullopt;
  const size_t size = SizeInMessagePrefix(batch.data());
  if (size > batch.size() - kMessagePrefixBytes) return std::nullopt;
  const std::string_view message(batch.data() + kMessagePrefixBytes, size);
  batch.remove_prefix(kMessagePrefixBytes + size);
  return message;
}

// Messages that have been written and not yet given to a wire. It counts against `pool` until then.
class OutboundBatch {
 public:
  OutboundBatch(std::shared_ptr<BufferPool> pool, size_t capacity, std::span<const Sidecar> sidecars);
  OutboundBatch(const OutboundBatch&) = delete;
  OutboundBatch& operator=(const OutboundBatch&) = delete;
  ~OutboundBatch();

  static void* operator new(size_t size) { return Recycler::Take(size); }
  static void operator delete(void* batch) { Recycler::Return(batch, sizeof(OutboundBatch)); }

  size_t capacity() const { return block_.size; }
  size_t room() const { return sidecars_.empty() ? block_.size - used_ : 0; }
  std::string_view messages() const { return {block_.bytes.get(), used_}; }
  std::span<const Sidecar> sidecars() const { return sidecars_; }
  // Of the messages and the sidecars.
  size_t size() const { return used_ + sidecar_bytes_; }
  size_t cost() const { return CostOfBatch(size(), sidecars_.size()); }
  size_t count() const { return count_; }

  // `message` has been measured, and fits with its prefix.
  void Add(const MessageRef& message) {
    char* const out = block_.bytes.get() + used_;
    const size_t size = *message.size;
    WriteMessagePrefix(size, out);
    message.SerializeTo(out + kMessagePrefixBytes);
    used_ += kMessagePrefixBytes + size;
    ++count_;
  }

  // Gives the memory of messages() away.
  Sidecar ShareMessages();

  void StopCounting() { pool_->Charge(-static_cast<ptrdiff_t>(std::exchange(counted_, 0))); }

  std::unique_ptr<OutboundBatch> next;

 private:
  const std::shared_ptr<BufferPool> pool_;
  Block block_;
  size_t used_ = 0;
  size_t count_ = 0;
  std::vector<Sidecar> sidecars_;
  size_t sidecar_bytes_ = 0;
  size_t counted_ = 0;
};

// Messages that have arrived and not yet been read.
class InboundBatch {
 public:
  explicit InboundBatch(Payload&& frame) : frame_(std::move(frame)), messages_(frame_.message()) {}

  static void* operator new(size_t size) { return Recycler::Take(size); }
  static void operator delete(void* batch) { Recycler::Return(batch, sizeof(InboundBatch)); }

  std::string_view messages() const { return messages_; }
  const std::vector<Sidecar>& sidecars() const { return frame_.sidecars(); }
  size_t cost() const { return CostOfBatch(messages_.size() + sidecar_bytes(), sidecars().size()); }

  // Copies the messages of `frame` behind its own, if both are small. So messages that come one by one to a reader that
  // has stopped take little more memory than they do of the window.
  bool TryJoin(const Payload& frame);

  std::unique_ptr<InboundBatch> next;

 private:
  size_t sidecar_bytes() const { return frame_.size() - frame_.message().size(); }

  Payload frame_;
  Buffer joined_;  // In place of the frame.
  std::string_view messages_;
};

// Batches, oldest first. It allocates nothing, so that an idle stream is small.
template <typename Batch>
class BatchQueue {
 public:
  BatchQueue() = default;
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue() {
    while (!empty()) Pop();
  }

  bool empty() const { return first_ == nullptr; }
  // Each is null if it is empty.
  Batch* oldest() const { return first_.get(); }
  Batch* newest() const { return last_; }

  void Push(std::unique_ptr<Batch> batch) {
    std::unique_ptr<Batch>& place = empty() ? first_ : last_->next;
    last_ = batch.get();
    place = std::move(batch);
  }

  std::unique_ptr<Batch> Pop() {
    std::unique_ptr<Batch> oldest = std::move(first_);
    first_ = std::move(oldest->next);
    if (empty()) last_ = nullptr;
    return oldest;
  }

  void MoveTo(BatchQueue& other) {
    while (!empty()) other.Push(Pop());
  }

 private:
  std::unique_ptr<Batch> first_;
  Batch* last_ = nullptr;
};

}  // namespace krpc::internal
