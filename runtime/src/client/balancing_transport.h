#pragma once

#include <krpc/balancing.h>

#include <memory>
#include <optional>

#include "client/address_group.h"
#include "client/transport.h"

namespace krpc::internal {

// Gives each call of one proxy to a server of a group, and moves it on while it provably has not run. It must outlast
// its calls.
class BalancingTransport final : public Transport {
 public:
  // It takes over a user's place in `group`.
  BalancingTransport(std::shared_ptr<AddressGroup> group, const ProxyOptions& options)
      : group_(std::move(group)),
        balancing_(options.balancing),
        rule_(options.address_rule),
        hedges_(options.hedge.has_value()) {}
  ~BalancingTransport() override { group_->Leave(); }

  void Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) override;

 private:
  class Call;

  bool is_sticky() const { return balancing_ == Balancing::kSticky && rule_ == nullptr; }
  bool measures_load() const { return balancing_ == Balancing::kLeastLoaded || rule_ != nullptr; }

  // An eligible backend that is not `excluded`, and if possible not the one of the call's last attempt.
  std::optional<size_t> Choose(const RosterView& view, const OutboundRequest& request, const auto& excluded) const;
  std::optional<size_t> ChooseAmong(const RosterView& view, const OutboundRequest& request, const auto& excluded) const;
  // A place in `view.eligible`, or beyond it.
  size_t FirstChoice(const RosterView& view, const OutboundRequest& request) const;
  // The calls that share a leader have the same.
  uint64_t SubjectOf(const OutboundRequest& request) const;

  const std::shared_ptr<AddressGroup> group_;
  const Balancing balancing_;
  const AddressRule rule_;
  const bool hedges_;
};

}  // namespace krpc::internal
