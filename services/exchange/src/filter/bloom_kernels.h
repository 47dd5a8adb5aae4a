// The bits of a Bloom filter. Their layout is part of the protocol; docs/services/runtime-filters.md gives it.
#pragma once

#include <cstdint>
#include <span>

namespace krpc::exchange::internal {

struct alignas(32) BloomBlock {
  uint32_t words[8];
};

// The number of blocks is a power of two.
struct BloomKernels {
  void (*insert)(std::span<BloomBlock> blocks, std::span<const uint32_t> hashes);
  // Writes 1 or 0 for each hash.
  void (*find)(std::span<const BloomBlock> blocks, std::span<const uint32_t> hashes, uint8_t* found);
};

BloomKernels PortableBloomKernels();

// Those for AVX2 if this processor has it.
BloomKernels FastestBloomKernels();

}  // namespace krpc::exchange::internal
