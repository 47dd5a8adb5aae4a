// The filters that keep keys as they are: min/max and IN-list.
#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <unordered_set>

#include "batch/floats.h"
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
  Bits bits;
  std::memcpy(&bits, from, sizeof(bits));
  bits = CanonicalFloat(bits);
  std::memcpy(to, &bits, sizeof(bits));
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
    for (size_t row = 0; row < keys.rows(); ++row) {
      if (keys.IsNull(row)) continue;
      const std::string_view key = canonical(keys.BytesAt(row));
      if (values_.contains(key)) continue;
      bytes_ += key.size();
      if (values_.size() == max_values_ || bytes_ > FilterSpec::kMaxListBytes) return false;
      values_.emplace(key);
    }
    return true;
  }

  void Find(const Keys& keys, std::span<uint8_t> found) const override {
    KeyCanonicalizer canonical(type());
    for (size_t row = 0; row < keys.rows(); ++row) {
      if (!keys.IsNull(row)) found[row] = values_.contains(canonical(keys.BytesAt(row))) ? 1 : 0;
    }
  }

  std::vector<std::string> Values() const override {
    std::vector<std::string> sorted(values_.begin(), values_.end());
    std::ranges::sort(sorted, [order = OrderOf(type())](std::string_view left, std::string_view right) {
      return order != nullptr ? std::is_lt(order(left, right)) : left < right;
    });
    return sorted;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  const size_t max_values_;
  std::unordered_set<std::string, Hash, std::equal_to<>> values_;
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
