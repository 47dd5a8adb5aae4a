#pragma once

#include <krpc/retry_policy.h>

#include <algorithm>
#include <mutex>

namespace krpc::internal {

// Keeps the retries to one peer to a share of its calls. Any thread may call it.
class RetryBudget {
 public:
  void NoteCall(const RetryPolicy& policy) {
    const std::lock_guard lock(mutex_);
    spent_ = std::max(0.0, spent_ - policy.budget_per_call);
  }

  bool TrySpend(const RetryPolicy& policy) {
    const std::lock_guard lock(mutex_);
    if (spent_ + 1 > policy.budget) return false;
    ++spent_;
    return true;
  }

 private:
  std::mutex mutex_;
  double spent_ = 0;
};

}  // namespace krpc::internal
