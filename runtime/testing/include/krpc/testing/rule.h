#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace krpc::testing {
namespace internal {
class Relay;
struct RuleState;
}  // namespace internal

// Picks calls, as in `{.to = "b", .method = "Add", .times = 1}`. An empty name matches all.
struct Calls {
  // The nodes of the caller and of the server, also in a rule for replies.
  std::string from{};
  std::string to{};

  // The service's full name and the method's bare one, as in the .proto file.
  std::string service{};
  std::string method{};

  // The rule lets this many matching calls by, and then applies to `times` of them, or until it is removed.
  size_t skip = 0;
  std::optional<size_t> times{};
};

// One side of a link, by the names of its nodes. Empty means every node that the other side does not name.
using Nodes = std::set<std::string>;

// Names a fault that was added to a Network. Dropping it does not remove the fault. Any thread may use it, also after
// the network is gone.
class KRPC_EXPORT Rule {
 public:
  // A rule that is never hit.
  Rule() = default;

  // How many requests or replies it has applied to. A rule for a link counts each direction of a connection once, when
  // it first holds up or cuts that.
  size_t hits() const;

  // Blocks until hits() is at least `count`. False if `patience` runs out first, in real time, or the network is gone.
  [[nodiscard]] bool WaitForHits(size_t count = 1, TimeLimit patience = std::chrono::seconds(30)) const;

  // Ends the fault, and sends on whatever it is holding.
  void Remove() const;

 private:
  friend class Network;
  Rule(std::shared_ptr<internal::Relay> relay, std::shared_ptr<internal::RuleState> state)
      : relay_(std::move(relay)), state_(std::move(state)) {}

  std::shared_ptr<internal::Relay> relay_;
  std::shared_ptr<internal::RuleState> state_;
};

}  // namespace krpc::testing
