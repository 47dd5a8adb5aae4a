#include "framing/buffer.h"

#include <algorithm>
#include <bit>
#include <utility>

// Lets AddressSanitizer see a use of a spare block as a use after free.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace krpc::internal {
namespace {

// malloc reuses smaller blocks well; larger ones it tends to give back to the kernel.
constexpr size_t kSmallestSpare = size_t{64} << 10;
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

Block Block::Allocate(size_t size) { return {std::make_unique_for_overwrite<char[]>(size), size}; }

bool BufferPool::budget_spent(size_t frame_bytes, size_t counted) const {
  if (bytes_in_use() - counted >= budget_) return true;
  if (parent_ == nullptr) return false;
  const size_t kept_back = bytes_in_use() + frame_bytes < kLightUse ? 0 : parent_->kept_for_light_use();
  return parent_->bytes_in_use() - counted >= parent_->budget_ - kept_back;
}

void BufferPool::Charge(ptrdiff_t bytes) {
  bytes_in_use_.fetch_add(static_cast<size_t>(bytes), std::memory_order_relaxed);
  if (parent_ != nullptr) parent_->Charge(bytes);
}

Block BufferPool::Take(size_t size) {
  if (parent_ != nullptr) return parent_->Take(size);
  Block block;
  if (size >= kSmallestSpare) {
    size = SizeClass(size);
    const std::lock_guard lock(mutex_);
    // The newest is the likeliest to be in the processor's cache.
    const auto found = std::find_if(spare_blocks_.rbegin(), spare_blocks_.rend(),
                                    [size](const Block& spare) { return spare.size == size; });
    if (found != spare_blocks_.rend()) {
      block = std::move(*found);
      spare_blocks_.erase(std::next(found).base());
      spare_bytes_ -= size;
      ASAN_UNPOISON_MEMORY_REGION(block.bytes.get(), size);
    }
  }
  if (block.bytes == nullptr) block = Block::Allocate(size);
  return block;
}

void BufferPool::Return(Block block) {
  if (parent_ != nullptr) return parent_->Return(std::move(block));
  if (block.size < kSmallestSpare || block.size > kMostSpareBytes) return;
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
  Charge(block_.size + kOverheadPerFrame);
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  Buffer(std::move(other)).Swap(*this);
  return *this;
}

Buffer::~Buffer() {
  if (pool_ == nullptr) return;
  pool_->Charge(-static_cast<ptrdiff_t>(charged_));
  pool_->Return(std::move(block_));
}

void Buffer::Charge(size_t bytes) {
  charged_ += bytes;
  pool_->Charge(static_cast<ptrdiff_t>(bytes));
}

void Buffer::Empty() {
  if (pool_ != nullptr) pool_->Return(std::exchange(block_, {}));
  data_ = nullptr;
  size_ = 0;
}

void Buffer::Swap(Buffer& other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(block_, other.block_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(charged_, other.charged_);
}

}  // namespace krpc::internal
