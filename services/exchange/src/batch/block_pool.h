#pragma once

#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

namespace krpc::exchange::internal {

// Memory that is not cleared, and can change its size.
class Block {
 public:
  char* data() const { return memory_.get(); }
  size_t size() const { return memory_ != nullptr ? size_ : 0; }

  // Keeps the bytes, but perhaps not their address. Throws std::bad_alloc.
  void Resize(size_t size);

 private:
  struct Free {
    void operator()(char* memory) const { std::free(memory); }
  };

  std::unique_ptr<char, Free> memory_;
  size_t size_ = 0;
};

// Keeps the blocks of batches that have been sent for the next ones. The allocator would give much of that memory back
// to the kernel, which would then clear it and fault it in again. Any thread may call any method.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  explicit BlockPool(size_t most_bytes) : most_bytes_(most_bytes) {}

  // One of `size`, or a little more.
  Block Take(size_t size);

  // The block comes back when the result is dropped, if the pool is still there.
  std::shared_ptr<const void> Lend(Block block);

 private:
  void Keep(Block block);

  const size_t most_bytes_;

  std::mutex mutex_;           // Guards what follows.
  std::vector<Block> blocks_;  // The latest, which is likeliest to be in the cache, is last.
  size_t bytes_ = 0;
};

}  // namespace krpc::exchange::internal
