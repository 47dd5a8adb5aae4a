#include <arpa/inet.h>
#include <krpc/testing/network.h>

#include <utility>
#include <vector>

#include "relay.h"

namespace krpc::testing {
namespace {

using internal::Effect;
using internal::Target;

class NodeResolver final : public Resolver {
 public:
  NodeResolver(std::shared_ptr<internal::Relay> relay, std::string node)
      : relay_(std::move(relay)), node_(std::move(node)) {}

  Result<std::vector<Address>> Resolve(const Address& name) override {
    const Result<Address> entrance = relay_->EntranceAddress(node_, name);
    if (!entrance.ok()) return entrance.status();
    return std::vector<Address>{*entrance};
  }

 private:
  const std::shared_ptr<internal::Relay> relay_;
  const std::string node_;
};

// A client takes no other kind of address to its resolver.
bool HasNodeName(const Address& address) {
  in_addr ignored{};
  return !address.is_unix() && address.host().find(':') == std::string::npos &&
         inet_pton(AF_INET, address.host().c_str(), &ignored) != 1;
}

}  // namespace

size_t Rule::hits() const { return relay_ == nullptr ? 0 : relay_->HitsOf(*state_); }

bool Rule::WaitForHits(size_t count, TimeLimit patience) const {
  return relay_ == nullptr ? count == 0 : relay_->WaitForHits(*state_, count, patience);
}

void Rule::Remove() const {
  if (relay_ != nullptr) relay_->Remove(*state_);
}

Network::Network(NetworkOptions options)
    : io_threads_(std::make_shared<IoThreads>(IoOptions{.clock = std::move(options.clock)})),
      relay_(std::make_shared<internal::Relay>(*io_threads_, options.max_held_bytes)) {}

Network::~Network() { relay_->Stop(); }

Status Network::status() const { return relay_->status(); }

Result<Address> Network::ListenAddress(const Address& name) {
  KRPC_RETURN_IF_ERROR(name.status());
  if (!HasNodeName(name)) {
    return Status::InvalidArgument("calls to " + name.ToString() +
                                   " would go around the test network; give the node a name, as in \"db1:7000\"");
  }
  return relay_->ServerAddress(name);
}

std::shared_ptr<Resolver> Network::ResolverFor(std::string node) {
  return std::make_shared<NodeResolver>(relay_, std::move(node));
}

Rule Network::DropRequests(Calls calls) { return Add({Target::kRequests, Effect::kDrop, std::move(calls)}); }

Rule Network::DropReplies(Calls calls) { return Add({Target::kReplies, Effect::kDrop, std::move(calls)}); }

Rule Network::DelayRequests(Calls calls, TimeLimit delay) {
  return Add({.target = Target::kRequests, .effect = Effect::kDelay, .calls = std::move(calls), .delay = delay});
}

Rule Network::DelayReplies(Calls calls, TimeLimit delay) {
  return Add({.target = Target::kReplies, .effect = Effect::kDelay, .calls = std::move(calls), .delay = delay});
}

Rule Network::CutRequests(Calls calls, size_t after_bytes) {
  return Add(
      {.target = Target::kRequests, .effect = Effect::kCut, .calls = std::move(calls), .cut_after = after_bytes});
}

Rule Network::CutReplies(Calls calls, size_t after_bytes) {
  return Add({.target = Target::kReplies, .effect = Effect::kCut, .calls = std::move(calls), .cut_after = after_bytes});
}

Rule Network::Partition(Nodes one_side, Nodes other_side) {
  internal::Link link{.from = std::move(one_side), .to = std::move(other_side), .both_ways = true};
  return Add({.target = Target::kLink, .effect = Effect::kBlock, .link = std::move(link)});
}

Rule Network::PartitionOneWay(Nodes from, Nodes to) {
  return Add({.target = Target::kLink, .effect = Effect::kBlock, .link = {std::move(from), std::move(to)}});
}

Rule Network::DelayBytes(Nodes from, Nodes to, TimeLimit delay) {
  internal::Link link{std::move(from), std::move(to)};
  return Add({.target = Target::kLink, .effect = Effect::kDelay, .link = std::move(link), .delay = delay});
}

Rule Network::CutBytes(Nodes from, Nodes to, size_t after_bytes) {
  internal::Link link{std::move(from), std::move(to)};
  return Add({.target = Target::kLink, .effect = Effect::kCut, .link = std::move(link), .cut_after = after_bytes});
}

size_t Network::Disconnect(const Nodes& one_side, const Nodes& other_side) {
  return relay_->Disconnect({.from = one_side, .to = other_side, .both_ways = true});
}

void Network::Heal() { relay_->RemoveAll(); }

Rule Network::Add(internal::RuleState rule) { return {relay_, relay_->Add(std::move(rule))}; }

}  // namespace krpc::testing
