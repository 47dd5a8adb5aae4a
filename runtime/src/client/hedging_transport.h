#pragma once

#include <krpc/balancing.h>
#include <krpc/retry_policy.h>

#include <memory>
#include <optional>
#include <utility>

#include "client/client_core.h"
#include "client/retry_budget.h"
#include "client/transport.h"

namespace krpc::internal {

// Races a second attempt against a slow one, as a HedgePolicy asks. It must outlast its calls.
class HedgingTransport final : public Transport {
 public:
  // `next` owns `client` and `budget`. A RetryingTransport with `retry`, if there is one, refills the budget.
  HedgingTransport(ClientCore& client, const HedgePolicy& policy, const std::optional<RetryPolicy>& retry,
                   RetryBudget& budget, std::shared_ptr<Transport> next)
      : client_(client), policy_(policy), retry_(retry), budget_(budget), next_(std::move(next)) {}

  void Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) override;

 private:
  class Race;

  ClientCore& client_;
  const HedgePolicy policy_;
  const std::optional<RetryPolicy> retry_;
  RetryBudget& budget_;
  const std::shared_ptr<Transport> next_;
};

}  // namespace krpc::internal
