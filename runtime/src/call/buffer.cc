#include "call/buffer.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "base/sanitizer.h"
#include "call/page_offset.h"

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

constexpr size_t kLargestBatch = size_t{128} << 10;

// Eight sizes to each doubling, so that frames of about one size share blocks.
size_t SizeClass(size_t size) {
  const size_t step = std::bit_floor(size) / 8;
  return (size + step - 1) / step * step;
}

}  // namespace

std::shared_ptr<BufferPool> BufferPool::ForAllCores(size_t budget) {
  return std::make_shared<BufferPool>(budget, nullptr, std::min(budget / 1024, kLargestBatch));
}

bool BufferPool::budget_spent(size_t frame_bytes, size_t counted) const {
  const size_t in_use = bytes_in_use();
  if (in_use - counted >= budget_) return true;
  if (parent_ == nullptr || parent_->budget_ == SIZE_MAX) return false;
  const size_t kept_back = in_use + frame_bytes < kLightUse ? 0 : parent_->kept_for_light_use();
  return parent_->bytes_in_use_.Reaches(parent_->budget_ - kept_back + counted);
}

bool BufferPool::TryChargeWithin(size_t limit, size_t bytes, size_t overdraft) {
  const MutexLock lock(mutex_);
  if (const size_t after = bytes_in_use() + bytes; after > overdraft && after - overdraft > limit) return false;
  if (parent_ != nullptr &&
      !parent_->TryChargeWithin(parent_->budget_ - parent_->kept_for_light_use(), bytes, overdraft)) {
    return false;
  }
  bytes_in_use_.Add(static_cast<ptrdiff_t>(bytes));
  return true;
}

Block BufferPool::TakeLarge(size_t size) {
  if (parent_ != nullptr) return parent_->TakeLarge(size);
  const size_t capacity = SizeClass(size);
  Block block;
  MutexLock lock(mutex_);
  // The newest is the likeliest to be in the processor's cache.
  const auto found = std::find_if(spare_blocks_.rbegin(), spare_blocks_.rend(),
                                  [capacity](const Block& spare) { return spare.size == capacity; });
  if (found != spare_blocks_.rend()) {
    block = std::move(*found);
    spare_blocks_.erase(std::next(found).base());
    spare_bytes_ -= capacity;
    ASAN_UNPOISON_MEMORY_REGION(block.bytes.get(), capacity);
  }
  lock.Unlock();
  if (block.bytes == nullptr) block = Block::Allocate(capacity);
  block.size = size;
  return block;
}

void BufferPool::Return(Block block) {
  if (parent_ != nullptr) return parent_->Return(std::move(block));
  block.size = block.capacity();
  if (block.size > kMostSpareBytes) return;
  ASAN_POISON_MEMORY_REGION(block.bytes.get(), block.size);
  const MutexLock lock(mutex_);
  // Destructors come here, so it must not throw.
  try {
    spare_bytes_ += spare_blocks_.emplace_back(std::move(block)).size;
  } catch (const std::bad_alloc&) {
    return;
  }
  while (spare_bytes_ > kMostSpareBytes) {
    spare_bytes_ -= spare_blocks_.front().size;
    spare_blocks_.erase(spare_blocks_.begin());
  }
}

Buffer::Buffer(std::shared_ptr<BufferPool> pool, size_t size, size_t alignment, size_t aligned_offset)
    : pool_(std::move(pool)), size_(size) {
  const size_t margin = PageMarginFor(size);
  block_ = pool_->Take(size + margin + alignment - 1);
  data_ = block_.bytes.get();
  if ((reinterpret_cast<uintptr_t>(data_) + alignment - 1) % kPageBytes < margin + alignment - 1) data_ += margin;
  data_ += -(reinterpret_cast<uintptr_t>(data_) + aligned_offset) & (alignment - 1);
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
