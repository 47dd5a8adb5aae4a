#include "batch/block_pool.h"

#include <algorithm>
#include <new>
#include <tuple>
#include <utility>

namespace krpc::exchange::internal {
namespace {

// The allocator reuses smaller ones well, and leaving them out keeps the search short.
constexpr size_t kSmallestPooled = size_t{32} << 10;

}  // namespace

void Block::Resize(size_t size) {
  char* const moved = static_cast<char*>(std::realloc(memory_.get(), std::max<size_t>(size, 1)));
  if (moved == nullptr) throw std::bad_alloc();
  std::ignore = memory_.release();
  memory_.reset(moved);
  size_ = size;
}

Block BlockPool::Take(size_t size) {
  Block block;
  if (size >= kSmallestPooled) {
    const std::lock_guard lock(mutex_);
    const auto fits = [size](const Block& kept) { return kept.size() >= size && kept.size() <= size + size / 8; };
    if (const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), fits); found != blocks_.rend()) {
      block = std::move(*found);
      blocks_.erase(std::next(found).base());
      bytes_ -= block.size();
    }
  }
  if (block.data() == nullptr) block.Resize(size);
  return block;
}

std::shared_ptr<const void> BlockPool::Lend(Block block) {
  struct Loan {
    Loan(Block lent, std::weak_ptr<BlockPool> from) : block(std::move(lent)), pool(std::move(from)) {}
    ~Loan() {
      if (const std::shared_ptr<BlockPool> lender = pool.lock()) lender->Keep(std::move(block));
    }

    Block block;
    std::weak_ptr<BlockPool> pool;
  };
  return std::make_shared<const Loan>(std::move(block), weak_from_this());
}

void BlockPool::Keep(Block block) {
  if (block.size() < kSmallestPooled) return;
  const std::lock_guard lock(mutex_);
  bytes_ += block.size();
  blocks_.push_back(std::move(block));
  // The oldest go, as they may be of a size that is no longer asked for.
  auto kept = blocks_.begin();
  for (; bytes_ > most_bytes_; ++kept) bytes_ -= kept->size();
  blocks_.erase(blocks_.begin(), kept);
}

}  // namespace krpc::exchange::internal
