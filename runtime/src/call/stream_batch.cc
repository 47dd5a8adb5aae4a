#include "call/stream_batch.h"

#include <string>

namespace krpc::internal {
namespace {

constexpr size_t kJoinedBytes = size_t{8} << 10;

}  // namespace

OutboundBatch::OutboundBatch(std::shared_ptr<BufferPool> pool, size_t capacity, std::span<const Sidecar> sidecars)
    : pool_(std::move(pool)), block_(pool_->Take(capacity)), sidecars_(sidecars.begin(), sidecars.end()) {
  for (Sidecar& sidecar : sidecars_) {
    if (sidecar.borrowed()) sidecar = Sidecar::FromString(std::string(sidecar.view()));
    sidecar_bytes_ += sidecar.size();
  }
  counted_ = sizeof(*this) + capacity + sidecar_bytes_;
  pool_->Charge(static_cast<ptrdiff_t>(counted_));
}

OutboundBatch::~OutboundBatch() {
  if (counted_ > 0) StopCounting();
  if (BufferPool::IsWorthReturning(block_)) pool_->Return(std::move(block_));
}

Sidecar OutboundBatch::ShareMessages() {
  struct Lent {
    ~Lent() {
      if (BufferPool::IsWorthReturning(block)) pool->Return(std::move(block));
    }
    std::shared_ptr<BufferPool> pool;
    Block block;
  };
  const auto lent = std::allocate_shared<Lent>(Recycling<Lent>());
  lent->pool = pool_;
  lent->block = std::move(block_);
  return Sidecar::Share(lent, lent->block.bytes.get(), used_);
}

bool InboundBatch::TryJoin(const Payload& frame) {
  const std::string_view added = frame.message();
  if (!sidecars().empty() || !frame.sidecars().empty() || messages_.size() + added.size() > kJoinedBytes) return false;
  if (joined_.data() == nullptr) {
    Buffer joined(frame.pool().shared_from_this(), kJoinedBytes, /*alignment=*/1, /*aligned_offset=*/0);
    messages_ = {joined.data(), messages_.copy(joined.data(), kJoinedBytes)};
    joined_ = std::move(joined);
    frame_ = {};
  }
  messages_ = {joined_.data(), messages_.size() + added.copy(joined_.data() + messages_.size(), added.size())};
  return true;
}

}  // namespace krpc::internal
