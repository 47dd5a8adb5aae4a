#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace krpc_bench {

// Counts values in a fixed space, each to within 0.4%.
class Histogram {
 public:
  void Add(uint64_t value) {
    const int width = static_cast<int>(std::bit_width(value));
    const size_t shift = width > kBits ? width - kBits : 0;
    ++buckets_[shift * kBucketsPerOctave + (value >> shift)];
    ++count_;
  }

  void Merge(const Histogram& other);
  uint64_t count() const { return count_; }

  // The least value that `fraction` of the values do not exceed, or 0 if there are none.
  double Percentile(double fraction) const;

 private:
  static constexpr int kBits = 8;
  static constexpr size_t kBucketsPerOctave = size_t{1} << (kBits - 1);

  uint64_t count_ = 0;
  std::array<uint64_t, (64 - kBits + 2) * kBucketsPerOctave> buckets_{};
};

}  // namespace krpc_bench
