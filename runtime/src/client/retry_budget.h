#pragma once

#include <krpc/retry_policy.h>

#include <algorithm>
#include <atomic>

namespace krpc::internal {

// Keeps the retries to one peer to a share of its calls. Any thread may call it.
class RetryBudget {
 public:
  // It writes nothing while the budget is whole.
  void NoteCall(const RetryPolicy& policy) {
    double spent = spent_.load(std::memory_order_relaxed);
    while (spent > 0 && !spent_.compare_exchange_weak(spent, std::max(0.0, spent - policy.budget_per_call))) {
    }
  }

  bool TrySpend(const RetryPolicy& policy) {
    double spent = spent_.load(std::memory_order_relaxed);
    while (spent + 1 <= policy.budget) {
      if (spent_.compare_exchange_weak(spent, spent + 1)) return true;
    }
    return false;
  }

 private:
  std::atomic<double> spent_ = 0;
};

}  // namespace krpc::internal
