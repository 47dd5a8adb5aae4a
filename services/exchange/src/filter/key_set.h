// What each kind of filter keeps of the keys that are not null.
#pragma once

#include <krpc/exchange/runtime_filter.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "batch/hash.h"
#include "batch/vectorized.h"
#include "filter/bloom_kernels.h"

namespace krpc::exchange::internal {

// Its callers have checked that keys and other sets are of its type and spec.
class KeySet {
 public:
  virtual ~KeySet() = default;

  // False if the set cannot hold them, and is of no more use.
  [[nodiscard]] virtual bool Insert(const Keys& keys) = 0;
  [[nodiscard]] virtual bool Merge(const KeySet& other);

  // For a set that has a key. What it writes for a null means nothing.
  virtual void Find(const Keys& keys, std::span<uint8_t> found) const = 0;

  // In order, the keys that would make the same set. A Bloom filter has none.
  virtual std::vector<std::string> Values() const { return {}; }

 protected:
  // So many hashes or ranks stay in the cache.
  static constexpr size_t kRowsPerRun = 512;

  explicit KeySet(const FilterSpec& spec, const Type& type) : format_(spec.key_format), type_(type) {}

  const Type& type() const { return type_; }

  // Calls `use(first_row, hashes)` for each run of rows. The hash of a null means nothing.
  template <typename Use>
  void HashRuns(const Keys& keys, uint64_t seed, const Use& use) const;

  // Calls `use(first_row, ranks)` for each run of rows. See RankOf.
  template <typename Use>
  void RankRuns(const Keys& keys, const Use& use) const;

 private:
  const std::string format_;
  const Type type_;
};

std::unique_ptr<KeySet> MakeRangeSet(const FilterSpec& spec, const Type& type);
std::unique_ptr<KeySet> MakeListSet(const FilterSpec& spec, const Type& type);

class BloomSet final : public KeySet {
 public:
  BloomSet(const FilterSpec& spec, const Type& type);

  bool Insert(const Keys& keys) override;
  bool Merge(const KeySet& other) override;
  void Find(const Keys& keys, std::span<uint8_t> found) const override;

  // Empty if there was no memory for them.
  std::span<char> bits() const { return {reinterpret_cast<char*>(blocks_.data()), blocks_.size_bytes()}; }

 private:
  // HashRuns, with the hashes that the kernels take.
  template <typename Use>
  void NarrowHashRuns(const Keys& keys, const Use& use) const;

  const BloomKernels kernels_ = FastestBloomKernels();
  const std::unique_ptr<BloomBlock[]> memory_;
  const std::span<BloomBlock> blocks_;
};

// Gives equal keys the same bytes. A result lasts until the next call.
class KeyCanonicalizer {
 public:
  explicit KeyCanonicalizer(const Type& type) : is_float_(type.kind == Type::Kind::kFloat) {}

  std::string_view operator()(std::string_view key) { return is_float_ ? OfFloat(key) : key; }

 private:
  std::string_view OfFloat(std::string_view key);

  const bool is_float_;
  std::array<char, sizeof(double)> scratch_{};
};

template <typename Use>
void KeySet::HashRuns(const Keys& keys, uint64_t seed, const Use& use) const {
  std::array<uint64_t, kRowsPerRun> all;
  KeyCanonicalizer canonical(type_);
  for (size_t first = 0; first < keys.rows(); first += kRowsPerRun) {
    const std::span<uint64_t> hashes = std::span(all).first(std::min(kRowsPerRun, keys.rows() - first));
    Vectorized([=] { std::ranges::fill(hashes, seed); });
    if (keys.values_ == nullptr) {
      HashColumn(keys.column_, first, hashes);
    } else {
      for (size_t i = 0; i < hashes.size(); ++i) {
        if (!keys.IsNull(first + i)) hashes[i] = FastHash64(canonical(keys.values_[first + i]), seed);
      }
    }
    use(first, hashes);
  }
}

}  // namespace krpc::exchange::internal
