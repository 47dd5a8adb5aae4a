// Memory for frames.
#pragma once

#include <krpc/export.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/recycling.h"
#include "base/striped_counter.h"

namespace krpc::internal {

struct Block {
  struct Free {
    void operator()(char* bytes) const { Recycler::Return(bytes, size); }
    size_t size;
  };

  static Block Allocate(size_t size) { return {{static_cast<char*>(Recycler::Take(size)), Free{size}}, size}; }

  size_t capacity() const { return bytes.get_deleter().size; }

  std::unique_ptr<char, Free> bytes;
  size_t size = 0;
};

// Counts the frames that one client or server has in memory against its budget, and keeps a few large blocks for
// reuse, because faulting fresh pages in costs more than the kernel's copy into them. Any thread may call it.
class KRPC_EXPORT BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  // For a whole client or server.
  static std::shared_ptr<BufferPool> ForAllCores(size_t budget);

  // A pool with a `parent` is one connection's share of it. Its bytes count in both. See StripedCounter for `batch`.
  explicit BufferPool(size_t budget = SIZE_MAX, std::shared_ptr<BufferPool> parent = nullptr, ptrdiff_t batch = 0)
      : budget_(budget), parent_(std::move(parent)), bytes_in_use_(batch) {}

  size_t budget() const { return budget_; }
  size_t bytes_in_use() const { return bytes_in_use_.Sum(); }

  // Whether a frame of `frame_bytes`, of which `counted` are in use here already, must be turned away. It asks if the
  // budget is spent by others, not if the frame would fit, so that large frames lose no more often than small.
  bool budget_spent(size_t frame_bytes = 0, size_t counted = 0) const;

  // Whether all that is left is the part kept for light callers.
  bool nearly_spent() const { return bytes_in_use_.Reaches(budget_ - kept_for_light_use()); }

  // Whether half of the parent's budget is in use.
  bool is_contended() const { return parent_ != nullptr && parent_->bytes_in_use_.Reaches(parent_->budget_ / 2); }

  // For memory that is not a Buffer. Negative `bytes` give it back.
  void Charge(ptrdiff_t bytes) {
    for (BufferPool* pool = this; pool != nullptr; pool = pool->parent_.get()) pool->bytes_in_use_.Add(bytes);
  }

  // Charges `bytes` only if no budget would be passed by more than `overdraft`. What is kept for light callers is not
  // to be had this way.
  bool TryCharge(size_t bytes, size_t overdraft) { return TryChargeWithin(budget_, bytes, overdraft); }

  // Neither counts against the budget. A block need not be returned, and need not have come from here.
  Block Take(size_t size) { return size < kSmallestSpare ? Block::Allocate(size) : TakeLarge(size); }
  static bool IsWorthReturning(const Block& block) { return block.bytes != nullptr && block.size >= kSmallestSpare; }
  void Return(Block block);

 private:
  // malloc reuses smaller blocks well; larger ones it tends to give back to the kernel.
  static constexpr size_t kSmallestSpare = size_t{64} << 10;

  size_t kept_for_light_use() const { return budget_ / 8; }
  bool TryChargeWithin(size_t limit, size_t bytes, size_t overdraft);
  Block TakeLarge(size_t size);

  const size_t budget_;
  const std::shared_ptr<BufferPool> parent_;
  StripedCounter bytes_in_use_;

  Mutex mutex_;
  std::vector<Block> spare_blocks_ KRPC_GUARDED_BY(mutex_);  // Oldest first.
  size_t spare_bytes_ KRPC_GUARDED_BY(mutex_) = 0;
};

// Uninitialised bytes from a pool.
class KRPC_EXPORT Buffer {
 public:
  Buffer() = default;
  // `data() + aligned_offset` is a multiple of `alignment`.
  Buffer(std::shared_ptr<BufferPool> pool, size_t size, size_t alignment, size_t aligned_offset);
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    if (pool_ != nullptr) Release();
    pool_ = std::move(other.pool_);
    block_ = std::move(other.block_);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    charged_ = std::exchange(other.charged_, 0);
    return *this;
  }
  ~Buffer() {
    if (pool_ != nullptr) Release();
  }

  char* data() const { return data_; }
  size_t size() const { return size_; }
  BufferPool* pool() const { return pool_.get(); }
  size_t bytes_counted() const { return charged_; }

  // Counts `bytes` more against the budget for as long as this buffer lives.
  void Charge(size_t bytes);

  // Gives the memory back, and goes on counting it for what was made from it.
  void Empty();

 private:
  void Release();

  std::shared_ptr<BufferPool> pool_;
  Block block_;
  char* data_ = nullptr;
  size_t size_ = 0;
  size_t charged_ = 0;
};

}  // namespace krpc::internal
