#pragma once

#include <krpc/exchange/runtime_filter.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <span>
#include <tuple>
#include <utility>

namespace krpc::exchange::internal {

// Merges parts until it has those of all the producers that it awaits. Any thread may call any method.
class PartCollector {
 public:
  // With no producers, it wants nothing.
  PartCollector(std::span<const uint32_t> producers, bool first_is_enough)
      : first_is_enough_(first_is_enough), awaited_(producers.begin(), producers.end()) {}

  bool Wants(std::span<const uint32_t> producers) const {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(producers, [this](uint32_t producer) { return awaited_.contains(producer); });
  }

  // Gives the result to the one call that completes it, and else null. It changes `part` unless that is the result.
  std::shared_ptr<RuntimeFilter> Add(std::span<const uint32_t> producers, std::shared_ptr<RuntimeFilter> part) {
    const std::lock_guard lock(mutex_);
    size_t news = 0;
    for (const uint32_t producer : producers) news += awaited_.erase(producer);
    if (news == 0) return nullptr;
    if (merged_ == nullptr) {
      merged_ = std::move(part);
    } else {
      try {
        std::ignore = merged_->Merge(*part);  // A failure leaves it always true.
      } catch (const std::bad_alloc&) {
        merged_->MakeAlwaysTrue();
      }
    }
    if (first_is_enough_ || merged_->always_true()) awaited_.clear();
    return awaited_.empty() ? std::exchange(merged_, nullptr) : nullptr;
  }

  // True if it was still collecting.
  bool Close() {
    const std::lock_guard lock(mutex_);
    merged_.reset();
    return !std::exchange(awaited_, {}).empty();
  }

 private:
  const bool first_is_enough_;
  mutable std::mutex mutex_;
  std::set<uint32_t> awaited_;
  std::shared_ptr<RuntimeFilter> merged_;
};

}  // namespace krpc::exchange::internal
