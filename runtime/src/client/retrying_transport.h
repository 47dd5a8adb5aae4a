#pragma once

#include <krpc/retry_policy.h>

#include <memory>
#include <utility>

#include "client/client_core.h"
#include "client/retry_budget.h"
#include "client/transport.h"

namespace krpc::internal {

// Makes attempts at each call on another transport, as a RetryPolicy allows. It must outlast its calls.
class RetryingTransport final : public Transport {
 public:
  // `next` owns `client` and `budget`.
  RetryingTransport(ClientCore& client, const RetryPolicy& policy, RetryBudget& budget, std::shared_ptr<Transport> next)
      : client_(client), policy_(policy), budget_(budget), next_(std::move(next)) {}

  void Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) override;

 private:
  class Call;

  ClientCore& client_;
  const RetryPolicy policy_;
  RetryBudget& budget_;
  const std::shared_ptr<Transport> next_;
};

}  // namespace krpc::internal
