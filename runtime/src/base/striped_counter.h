#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <memory>

#include "base/thread.h"

namespace krpc::internal {

// A total that many cores can change without fighting over one cache line. Each thread gathers small changes in a
// stripe, and moves them to the total once they pass `batch`. Any thread may call it.
class StripedCounter {
 public:
  // With a `batch` of 0 it is a plain atomic.
  explicit StripedCounter(ptrdiff_t batch) : batch_(batch), stripes_(batch > 0 ? new Stripes : nullptr) {}

  void Add(ptrdiff_t change) {
    if (std::abs(change) >= batch_) {
      total_.fetch_add(change, std::memory_order_relaxed);
      return;
    }
    std::atomic<ptrdiff_t>& stripe = (*stripes_)[ThreadIndex() % kStripes].value;
    const ptrdiff_t gathered = stripe.fetch_add(change, std::memory_order_relaxed) + change;
    if (std::abs(gathered) <= batch_) return;
    total_.fetch_add(gathered, std::memory_order_relaxed);
    stripe.fetch_sub(gathered, std::memory_order_relaxed);
  }

  // Exact unless a change is under way.
  size_t Sum() const {
    ptrdiff_t sum = total_.load(std::memory_order_relaxed);
    if (stripes_ != nullptr) {
      for (const Stripe& stripe : *stripes_) sum += stripe.value.load(std::memory_order_relaxed);
    }
    return std::max<ptrdiff_t>(sum, 0);
  }

  // Whether Sum() is at least `limit`. It reads the stripes only when the total is close.
  bool Reaches(size_t limit) const {
    const size_t at_most = std::max<ptrdiff_t>(total_.load(std::memory_order_relaxed), 0) + kStripes * batch_;
    return at_most >= limit && Sum() >= limit;
  }

 private:
  static constexpr size_t kStripes = 16;

  struct alignas(64) Stripe {
    std::atomic<ptrdiff_t> value = 0;
  };
  using Stripes = std::array<Stripe, kStripes>;

  const ptrdiff_t batch_;
  const std::unique_ptr<Stripes> stripes_;
  std::atomic<ptrdiff_t> total_ = 0;
};

}  // namespace krpc::internal
