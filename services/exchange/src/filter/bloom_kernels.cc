#include "filter/bloom_kernels.h"

#include <cstddef>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace krpc::exchange::internal {
namespace {

constexpr BloomBlock kBloomSalts = {
    {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31}};

constexpr size_t BlockOf(uint32_t hash, size_t blocks) {
  return (hash * uint64_t{0x7850f11ec6d14889} + 0x6773610597ca4c63) >> 32 & (blocks - 1);
}

constexpr uint32_t BitOfWord(uint32_t hash, size_t word) {
  return uint32_t{1} << (hash * kBloomSalts.words[word] >> 27);
}

void InsertPortably(std::span<BloomBlock> blocks, std::span<const uint32_t> hashes) {
  for (const uint32_t hash : hashes) {
    BloomBlock& block = blocks[BlockOf(hash, blocks.size())];
    for (size_t word = 0; word < 8; ++word) block.words[word] |= BitOfWord(hash, word);
  }
}

void FindPortably(std::span<const BloomBlock> blocks, std::span<const uint32_t> hashes, uint8_t* found) {
  for (const uint32_t hash : hashes) {
    const BloomBlock& block = blocks[BlockOf(hash, blocks.size())];
    uint32_t missing = 0;
    for (size_t word = 0; word < 8; ++word) missing |= BitOfWord(hash, word) & ~block.words[word];
    *found++ = missing == 0 ? 1 : 0;
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] inline __m256i LoadBlock(const BloomBlock& block) {
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(&block));
}

[[gnu::target("avx2")]] inline __m256i BitsOfBlock(uint32_t hash) {
  const __m256i products = _mm256_mullo_epi32(_mm256_set1_epi32(static_cast<int>(hash)), LoadBlock(kBloomSalts));
  return _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_srli_epi32(products, 27));
}

[[gnu::target("avx2")]] void InsertWithAvx2(std::span<BloomBlock> blocks, std::span<const uint32_t> hashes) {
  for (const uint32_t hash : hashes) {
    BloomBlock& block = blocks[BlockOf(hash, blocks.size())];
    _mm256_store_si256(reinterpret_cast<__m256i*>(&block), _mm256_or_si256(LoadBlock(block), BitsOfBlock(hash)));
  }
}

[[gnu::target("avx2")]] void FindWithAvx2(std::span<const BloomBlock> blocks, std::span<const uint32_t> hashes,
                                          uint8_t* found) {
  for (const uint32_t hash : hashes) {
    *found++ = _mm256_testc_si256(LoadBlock(blocks[BlockOf(hash, blocks.size())]), BitsOfBlock(hash));
  }
}
#endif

}  // namespace

BloomKernels PortableBloomKernels() { return {&InsertPortably, &FindPortably}; }

BloomKernels FastestBloomKernels() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return {&InsertWithAvx2, &FindWithAvx2};
#endif
  return PortableBloomKernels();
}

}  // namespace krpc::exchange::internal
