#include "framing/buffer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/sanitizer.h"

// Lets AddressSanitizer see a use of a spare block as a use after free.
#ifdef KRPC_INTERNAL_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace krpc::internal {
namespace {

constexpr size_t kMostSpareBytes = size_t{64} << 20;

// Stands for the call that goes with a frame, so that a flood of empty frames spends the budget too.
constexpr size_t kOverheadPerFrame = 1024;

// A connection with less than this in memory, its new frame included, may use the last eighth of the parent's budget.
// So heavy callers cannot lock light ones out.
constexpr size_t kLightUse = size_t{64} << 10;

// Eight sizes to each doubling, so that frames of about one size share blocks.
size_t SizeClass(size_t size) {
  const size_t step = std::bit_floor(size) / 8;
  return (size + step - 1) / step * step;
}

}  // namespace

bool BufferPool::budget_spent(size_t frame_bytes, size_t counted) const {
  if (bytes_in_use() - counted >= budget_) return true;
  if (parent_ == nullptr) return false;
  const size_t kept_back = bytes_in_use() + frame_bytes < kLightUse ? 0 : parent_->kept_for_light_use();
  return parent_->bytes_in_use() - counted >= parent_->budget_ - kept_back;
}

bool BufferPool::TryChargeWithin(size_t limit, size_t bytes, size_t overdraft) {
  size_t in_use = bytes_in_use();
  do {
    if (in_use + bytes > overdraft && in_use + bytes - overdraft > limit) return false;
  } while (!bytes_in_use_.compare_exchange_weak(in_use, in_use + bytes, std::memory_order_relaxed));
  if (parent_ == nullptr ||
      parent_->TryChargeWithin(parent_->budget_ - parent_->kept_for_light_use(), bytes, overdraft)) {
    return true;
  }
  bytes_in_use_.fetch_sub(bytes, std::memory_order_relaxed);
  return false;
}

Block BufferPool::TakeLarge(size_t size) {
  if (parent_ != nullptr) return parent_->TakeLarge(size);
  const size_t capacity = SizeClass(size);
  Block block;
  std::unique_lock lock(mutex_);
  // The newest is the likeliest to be in the processor's cache.
  const auto found = std::find_if(spare_blocks_.rbegin(), spare_blocks_.rend(),
                                  [capacity](const Block& spare) { return spare.size == capacity; });
  if (found == spare_blocks_.rend()) {
    lock.unlock();
    block = Block::Allocate(capacity);
  } else {
    block = std::move(*found);
    spare_blocks_.erase(std::next(found).base());
    spare_bytes_ -= capacity;
    ASAN_UNPOISON_MEMORY_REGION(block.bytes.get(), capacity);
  }
  block.size = size;
  return block;
}

void BufferPool::Return(Block block) {
  if (parent_ != nullptr) return parent_->Return(std::move(block));
  block.size = block.capacity();
  if (block.size > kMostSpareBytes) return;
  ASAN_POISON_MEMORY_REGION(block.bytes.get(), block.size);
  const std::lock_guard lock(mutex_);
  spare_bytes_ += block.size;
  spare_blocks_.push_back(std::move(block));
  while (spare_bytes_ > kMostSpareBytes) {
    spare_bytes_ -= spare_blocks_.front().size;
    spare_blocks_.erase(spare_blocks_.begin());
  }
}

Buffer::Buffer(std::shared_ptr<BufferPool> pool, size_t size, size_t alignment, size_t aligned_offset)
    : pool_(std::move(pool)), block_(pool_->Take(size + alignment - 1)), size_(size) {
  const uintptr_t misaligned = reinterpret_cast<uintptr_t>(block_.bytes.get()) + aligned_offset;
  data_ = block_.bytes.get() + (-misaligned & (alignment - 1));
  Charge(block_.capacity() + kOverheadPerFrame);
}

void Buffer::Release() {
  pool_->Charge(-static_cast<ptrdiff_t>(charged_));
  Empty();
}

void Buffer::Charge(size_t bytes) {
  charged_ += bytes;
  pool_->Charge(static_cast<ptrdiff_t>(bytes));
}

void Buffer::Empty() {
  if (BufferPool::IsWorthReturning(block_)) pool_->Return(std::move(block_));
  block_.bytes = nullptr;
  data_ = nullptr;
  size_ = 0;
}

}  // namespace krpc::internal
