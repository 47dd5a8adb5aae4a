// The filters that keep keys as they are: min/max and IN-list.
#include <krpc/unique_id.h>

#include <algorithm>
#include <optional>

#include "batch/floats.h"
#include "batch/layout.h"
#include "batch/order.h"
#include "batch/vectorized.h"
#include "filter/key_set.h"

namespace krpc::exchange::internal {

template <typename Use>
void KeySet::RankRuns(const Keys& keys, const Use& use) const {
  std::array<uint64_t, kRowsPerRun> all;
  for (size_t first = 0; first < keys.rows(); first += kRowsPerRun) {
    const std::span<uint64_t> ranks = std::span(all).first(std::min(kRowsPerRun, keys.rows() - first));
    if (keys.values_ == nullptr) {
      RankColumn(type_, keys.column_, first, ranks);
    } else {
      for (size_t i = 0; i < ranks.size(); ++i)
        ranks[i] = keys.IsNull(first + i) ? 0 : RankOf(type_, keys.BytesAt(first + i));
    }
    use(first, ranks);
  }
}

namespace {

template <typename Bits>
void CopyCanonicalFloat(const char* from, char* to) {
  StoreAt(to, 0, CanonicalFloat(LoadAt<Bits>(from, 0)));
}

class RangeSet final : public KeySet {
 public:
  RangeSet(const FilterSpec& spec, const Type& type) : KeySet(spec, type) {}

  bool Insert(const Keys& keys) override {
    if (order_ == nullptr) return false;
    std::optional<std::string_view> least;
    std::optional<std::string_view> greatest;
    if (!bounds_.empty()) {
      least = bounds_.front();
      greatest = bounds_.back();
    }
    uint64_t low = least ? RankOf(type(), *least) : UINT64_MAX;
    uint64_t high = greatest ? RankOf(type(), *greatest) : 0;
    RankRuns(keys, [&](size_t first_row, std::span<const uint64_t> ranks) {
      for (size_t i = 0; i < ranks.size(); ++i) {
        if ((ranks[i] > low && ranks[i] < high) || keys.IsNull(first_row + i)) continue;
        const std::string_view key = keys.BytesAt(first_row + i);
        if (!least || std::is_lt(order_(key, *least))) least = key;
        if (!greatest || std::is_gt(order_(key, *greatest))) greatest = key;
        low = std::min(low, ranks[i]);
        high = std::max(high, ranks[i]);
      }
    });
    if (!least) return true;
    if (std::max(least->size(), greatest->size()) > FilterSpec::kMaxBoundBytes) return false;
    KeyCanonicalizer canonical(type());
    bounds_ = {std::string(canonical(*least)), std::string(canonical(*greatest))};
    return true;
  }

  void Find(const Keys& keys, std::span<uint8_t> found) const override {
    const std::string_view least = bounds_.front();
    const std::string_view greatest = bounds_.back();
    const uint64_t low = RankOf(type(), least);
    const uint64_t high = RankOf(type(), greatest);
    RankRuns(keys, [&](size_t first_row, std::span<const uint64_t> ranks) {
      Vectorized([=, to = &found[first_row]] {
        for (size_t i = 0; i < ranks.size(); ++i) to[i] = ranks[i] - low <= high - low ? 1 : 0;
      });
      if (HasExactRanks(type())) return;
      for (size_t i = 0, row = first_row; i < ranks.size(); ++i, ++row) {
        if ((ranks[i] != low && ranks[i] != high) || keys.IsNull(row)) continue;
        const std::string_view key = keys.BytesAt(row);
        found[row] = std::is_gteq(order_(key, least)) && std::is_lteq(order_(key, greatest)) ? 1 : 0;
      }
    });
  }

  std::vector<std::string> Values() const override { return bounds_; }

 private:
  const ValueOrder order_ = OrderOf(type());
  std::vector<std::string> bounds_;  // None or two.
};

class ListSet final : public KeySet {
 public:
  ListSet(const FilterSpec& spec, const Type& type) : KeySet(spec, type), max_values_(spec.max_values) {}

  bool Insert(const Keys& keys) override {
    KeyCanonicalizer canonical(type());
    bool fits = true;
    HashRuns(keys, seed_, [&](size_t first_row, std::span<const uint64_t> hashes) {
      for (size_t i = 0, row = first_row; fits && i < hashes.size(); ++i, ++row) {
        if (!keys.IsNull(row) && !Contains(hashes[i], keys, row)) fits = Add(hashes[i], canonical(keys.BytesAt(row)));
      }
    });
    return fits;
  }

  void Find(const Keys& keys, std::span<uint8_t> found) const override {
    HashRuns(keys, seed_, [&](size_t first_row, std::span<const uint64_t> hashes) {
      for (size_t i = 0; i < hashes.size(); ++i)
        found[first_row + i] = Contains(hashes[i], keys, first_row + i) ? 1 : 0;
    });
  }

  std::vector<std::string> Values() const override {
    std::vector<std::string> sorted = values_;
    std::ranges::sort(sorted, [order = OrderOf(type())](std::string_view left, std::string_view right) {
      return order != nullptr ? std::is_lt(order(left, right)) : left < right;
    });
    return sorted;
  }

 private:
  // Most slots are empty, so that a key that is absent is seldom compared, and its branch is foreseen.
  static constexpr size_t kSlotsForEachValue = 8;

  bool Contains(uint64_t hash, const Keys& keys, size_t row) const {
    for (size_t at = hash;; ++at) {
      const uint32_t number = slots_[at & (slots_.size() - 1)];
      if (number == 0) return false;
      if (hashes_[number - 1] != hash) continue;
      // No two words of one size have the same FastHash.
      if (HasExactRanks(type()) || (!keys.IsNull(row) && values_[number - 1] == keys.BytesAt(row))) return true;
    }
  }

  bool Add(uint64_t hash, std::string_view value) {
    bytes_ += value.size();
    if (values_.size() == max_values_ || bytes_ > FilterSpec::kMaxListBytes) return false;
    values_.emplace_back(value);
    hashes_.push_back(hash);
    size_t placed = values_.size() - 1;
    if (kSlotsForEachValue * values_.size() > slots_.size()) {
      slots_.assign(2 * slots_.size(), 0);
      placed = 0;
    }
    while (placed < values_.size()) {
      size_t at = hashes_[placed];
      while (slots_[at & (slots_.size() - 1)] != 0) ++at;
      slots_[at & (slots_.size() - 1)] = ++placed;
    }
    return true;
  }

  const size_t max_values_;
  // Random, so that a peer cannot choose values that fall in one slot.
  const uint64_t seed_ = UniqueId::Random().low;
  std::vector<std::string> values_;
  std::vector<uint64_t> hashes_;
  // Each is 0, or counts values from 1. There is a power of two.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(1024);
  size_t bytes_ = 0;
};

}  // namespace

bool KeySet::Merge(const KeySet& other) {
  const std::vector<std::string> values = other.Values();
  const std::vector<std::string_view> views(values.begin(), values.end());
  return Insert(Keys(format_, views));
}

std::unique_ptr<KeySet> MakeRangeSet(const FilterSpec& spec, const Type& type) {
  return std::make_unique<RangeSet>(spec, type);
}

std::unique_ptr<KeySet> MakeListSet(const FilterSpec& spec, const Type& type) {
  return std::make_unique<ListSet>(spec, type);
}

std::string_view KeyCanonicalizer::OfFloat(std::string_view key) {
  if (key.size() == sizeof(uint16_t)) CopyCanonicalFloat<uint16_t>(key.data(), scratch_.data());
  if (key.size() == sizeof(uint32_t)) CopyCanonicalFloat<uint32_t>(key.data(), scratch_.data());
  if (key.size() == sizeof(uint64_t)) CopyCanonicalFloat<uint64_t>(key.data(), scratch_.data());
  return {scratch_.data(), key.size()};
}

}  // namespace krpc::exchange::internal
