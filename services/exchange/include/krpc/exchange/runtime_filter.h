#pragma once

#include <krpc/exchange/batch.h>
#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::exchange {
namespace internal {
class BloomSet;
class FilterCodec;
class KeySet;
}  // namespace internal

// A view of a column of join keys with its Arrow format. What it is made from must outlive it. If the arguments are
// malformed, RuntimeFilter::CheckKeys says why. Immutable, and safe to share among threads.
class Keys {
 public:
  // With a dictionary or runs, the keys are the values that the rows stand for.
  Keys(const Batch& batch, size_t column);

  // From memory in Arrow's layout, which is not checked.
  Keys(std::string_view format, size_t rows, ColumnBuffers buffers);

  // From a view of each value, as Column::BytesAt would give it. `validity` is as in ColumnBuffers.
  Keys(std::string_view format, std::span<const std::string_view> values, const uint8_t* validity = nullptr);

  size_t rows() const { return column_.rows; }
  bool IsNull(size_t row) const { return column_.IsNull(row); }
  std::string_view BytesAt(size_t row) const { return values_ != nullptr ? values_[row] : column_.BytesAt(row); }

 private:
  friend class RuntimeFilter;
  friend class internal::BloomSet;
  friend class internal::KeySet;

  bool may_have_nulls() const { return column_.buffers.validity != nullptr || column_.parts != nullptr; }

  std::string_view format_;
  Status status_;
  Column column_;
  const std::string_view* values_ = nullptr;
};

enum class FilterKind {
  kBloom,   // Also passes a share of the keys that it was not given.
  kMinMax,  // Passes the range of its keys. Always true for a type with no order, or a bound over kMaxBoundBytes.
  kInList,  // Exact. Always true beyond max_values keys, or kMaxListBytes of them.
};

// The kind, key type and size of a filter. All the parts of one filter must have the same spec.
struct FilterSpec {
  static constexpr size_t kMinBloomBytes = size_t{4} << 10;
  static constexpr size_t kMaxBloomBytes = size_t{512} << 20;
  static constexpr size_t kMaxBoundBytes = size_t{4} << 10;
  static constexpr size_t kMaxListBytes = size_t{1} << 20;
  static constexpr size_t kMaxListValues = 65'536;

  FilterKind kind = FilterKind::kBloom;

  // An Arrow format string. Units, scales and time zones are part of the type, and how strings are laid out
  // is not. Nested types cannot be keys.
  std::string key_format{};

  // A power of two. The default is for a planner with no statistics; see BloomBytesFor.
  size_t bloom_bytes = size_t{1} << 20;

  // For kInList.
  size_t max_values = 1024;
};

struct BloomSizing {
  double false_positive_rate = 0.1;

  // Each is rounded down to a power of two, and kept within FilterSpec's limits. If they conflict, max_bytes wins.
  size_t min_bytes = size_t{1} << 20;
  size_t max_bytes = size_t{16} << 20;
};

// The least bloom_bytes that meets the rate, or else the greatest allowed.
size_t BloomBytesFor(uint64_t distinct_keys, const BloomSizing& sizing = {});

// A summary of the keys on a join's build side. It passes every key that it was given, null included, and perhaps
// others. Keys are equal if their bytes are; floats also if both are zero or both NaN.
// Many threads may call the const methods at once, while none calls the others.
class RuntimeFilter {
 public:
  // It includes both ends. Strings are ordered by their bytes, and NaN is above every other float.
  struct Range {
    std::string min;
    std::string max;
  };

  // A filter that passes nothing yet.
  static Result<RuntimeFilter> Create(FilterSpec spec);

  RuntimeFilter(RuntimeFilter&&) noexcept;
  RuntimeFilter& operator=(RuntimeFilter&&) noexcept;
  ~RuntimeFilter();

  // Given another type, or a filter with another spec, these fail and leave the filter always true. So a failure need
  // not end the query.
  Status Insert(const Keys& keys);
  Status Merge(const RuntimeFilter& other);

  // Makes it pass every key. For a producer that gives up.
  void MakeAlwaysTrue();

  // Sets `passes`, which has a byte for each row, to 1 or 0, and returns how many are 1. If CheckKeys fails, or the
  // sizes differ, all are 1.
  size_t Apply(const Keys& keys, std::span<uint8_t> passes) const;

  // Fails unless the keys are of the filter's type.
  Status CheckKeys(const Keys& keys) const;

  const FilterSpec& spec() const { return spec_; }
  bool always_true() const { return always_true_; }
  bool passes_null() const { return always_true_ || has_null_; }
  bool passes_nothing() const { return !passes_null() && keys_ == nullptr; }

  // For a kMinMax that has a key other than null, and is not always true. Values are as Column::BytesAt gives them.
  std::optional<Range> range() const;

  // For a kInList that is not always true: its keys other than null, in order.
  std::optional<std::vector<std::string>> values() const;

 private:
  friend class internal::FilterCodec;

  RuntimeFilter(FilterSpec spec, Type type);
  internal::KeySet& MutableKeys();

  FilterSpec spec_;
  Type type_;
  bool always_true_ = false;
  bool has_null_ = false;
  std::unique_ptr<internal::KeySet> keys_;  // Null until a key other than null is inserted.
};

}  // namespace krpc::exchange
