#pragma once

#include <krpc/sidecar.h>

#include <cstddef>
#include <string_view>
#include <utility>

#include "call/buffer.h"

namespace krpc::http {

// Counts bytes against a pool, which must outlast it.
class Charge {
 public:
  Charge() = default;
  Charge(internal::BufferPool& pool, size_t bytes) : pool_(&pool) { Set(bytes); }
  Charge(Charge&& other) noexcept : pool_(other.pool_), bytes_(std::exchange(other.bytes_, 0)) {}
  Charge& operator=(Charge&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() { Set(0); }

  size_t bytes() const { return bytes_; }
  void Set(size_t bytes) {
    if (bytes != bytes_) pool_->Charge(static_cast<ptrdiff_t>(bytes - std::exchange(bytes_, bytes)));
  }

 private:
  internal::BufferPool* pool_ = nullptr;
  size_t bytes_ = 0;
};

// Bytes to send, and what holds them.
struct Chunk {
  static Chunk Copy(std::string_view bytes, internal::BufferPool& pool) {
    Chunk chunk{.block = internal::Block::Allocate(bytes.size()), .charge = {pool, bytes.size()}};
    chunk.bytes = {chunk.block.bytes.get(), bytes.copy(chunk.block.bytes.get(), bytes.size())};
    return chunk;
  }

  std::string_view bytes{};
  internal::Block block{};
  Sidecar shared{};
  Charge charge{};
};

}  // namespace krpc::http
