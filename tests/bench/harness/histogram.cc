#include "harness/histogram.h"

#include <algorithm>
#include <cmath>

namespace krpc_bench {

void Histogram::Merge(const Histogram& other) {
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
}

double Histogram::Percentile(double fraction) const {
  const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(count_)));
  uint64_t seen = 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    seen += buckets_[i];
    if (static_cast<double>(seen) < rank) continue;
    const size_t shift = std::max<size_t>(i / kBucketsPerOctave, 1) - 1;
    const uint64_t lowest = (i - shift * kBucketsPerOctave) << shift;
    const uint64_t middle = lowest + (uint64_t{1} << shift) / 2;
    return static_cast<double>(middle);
  }
  return 0;
}

}  // namespace krpc_bench
