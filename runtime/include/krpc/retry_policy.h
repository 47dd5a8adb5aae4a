#pragma once

#include <krpc/clock.h>

namespace krpc {

// Sends a call again after a failure that may pass: a network error, or a server that is busy, starting or stopping.
// That happens only if the call provably did not run, if its method has an `idempotency_level`, or if its method has
// `track_rpc_result`, in which case the call is given a request id unless it has one. Its deadline covers all attempts.
struct RetryPolicy {
  // Counting the first.
  int max_attempts = 4;

  // An attempt with no answer by then counts as lost. Without this, one that is never answered uses the whole deadline.
  TimeLimit attempt_timeout = kNoTimeout;

  // The wait before a retry is random, between half the backoff and all of it. The backoff doubles each time.
  TimeLimit initial_backoff = std::chrono::milliseconds(20);
  TimeLimit max_backoff = std::chrono::seconds(2);

  // Keeps retries from making an overload worse. Each retry takes 1 from `budget`, each call puts `budget_per_call`
  // back, and with less than 1 left no call is retried. Calls to the same address, or list, and plane share a budget.
  double budget = 100;
  double budget_per_call = 0.1;
};

}  // namespace krpc
