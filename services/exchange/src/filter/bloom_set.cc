#include <algorithm>
#include <bit>
#include <cmath>
#include <new>

#include "filter/key_set.h"

namespace krpc::exchange {
namespace internal {
namespace {

constexpr uint64_t kBloomSeed = 1234;

// The keys in a block follow a Poisson distribution, and each sets one bit in each of its 8 words.
double ExpectedFalsePositives(uint64_t keys, size_t bytes) {
  const double mean = static_cast<double>(keys) * sizeof(BloomBlock) / static_cast<double>(bytes);
  if (mean > 500) return 1;
  double rate = static_cast<double>(keys) / 0x1p32;  // Keys that share a hash.
  double chance = std::exp(-mean);
  for (int in_block = 1; in_block < 2 * mean + 50; ++in_block) {
    chance *= mean / in_block;
    rate += chance * std::pow(1 - std::pow(31.0 / 32, in_block), 8);
  }
  return rate;
}

}  // namespace

BloomSet::BloomSet(const FilterSpec& spec, const Type& type)
    : KeySet(spec, type),
      memory_(new(std::nothrow) BloomBlock[spec.bloom_bytes / sizeof(BloomBlock)]()),
      blocks_(memory_.get(), memory_ != nullptr ? spec.bloom_bytes / sizeof(BloomBlock) : 0) {}

template <typename Use>
void BloomSet::NarrowHashRuns(const Keys& keys, const Use& use) const {
  std::array<uint32_t, kRowsPerRun> narrow;
  HashRuns(keys, kBloomSeed, [&](size_t first_row, std::span<const uint64_t> wide) {
    Vectorized([wide, to = narrow.data()] {
      for (size_t i = 0; i < wide.size(); ++i) to[i] = static_cast<uint32_t>(wide[i] - (wide[i] >> 32));
    });
    use(first_row, std::span(narrow).first(wide.size()));
  });
}

bool BloomSet::Insert(const Keys& keys) {
  if (blocks_.empty()) return false;
  NarrowHashRuns(keys, [&](size_t first_row, std::span<uint32_t> hashes) {
    if (keys.may_have_nulls()) {
      size_t kept = 0;
      for (size_t i = 0; i < hashes.size(); ++i) {
        if (!keys.IsNull(first_row + i)) hashes[kept++] = hashes[i];
      }
      hashes = hashes.first(kept);
    }
    kernels_.insert(blocks_, hashes);
  });
  return true;
}

bool BloomSet::Merge(const KeySet& other) {
  const std::span<const BloomBlock> theirs = static_cast<const BloomSet&>(other).blocks_;
  for (size_t i = 0; i < blocks_.size(); ++i) {
    BloomBlock block = theirs[i];  // A copy cannot overlap, so this is vectorised.
    for (size_t word = 0; word < 8; ++word) block.words[word] |= blocks_[i].words[word];
    blocks_[i] = block;
  }
  return !blocks_.empty();
}

void BloomSet::Find(const Keys& keys, std::span<uint8_t> found) const {
  NarrowHashRuns(
      keys, [&](size_t first_row, std::span<uint32_t> hashes) { kernels_.find(blocks_, hashes, &found[first_row]); });
}

}  // namespace internal

size_t BloomBytesFor(uint64_t distinct_keys, const BloomSizing& sizing) {
  const auto allowed = [](size_t bytes) {
    return std::bit_floor(std::clamp(bytes, FilterSpec::kMinBloomBytes, FilterSpec::kMaxBloomBytes));
  };
  const size_t most = allowed(sizing.max_bytes);
  size_t bytes = std::min(allowed(sizing.min_bytes), most);
  while (bytes < most && internal::ExpectedFalsePositives(distinct_keys, bytes) > sizing.false_positive_rate)
    bytes *= 2;
  return bytes;
}

}  // namespace krpc::exchange
