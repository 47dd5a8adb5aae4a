#pragma once

#include <krpc/clock.h>
#include <krpc/status.h>
#include <krpc/testing/rule.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "base/time.h"

namespace krpc::testing::internal {

using krpc::internal::After;

enum class Target { kRequests, kReplies, kLink };
enum class Effect { kDrop, kDelay, kCut, kBlock };

struct Method {
  std::string service;
  std::string name;
};

// The nodes at the ends of a connection.
struct Route {
  std::string caller;
  std::string server;
};

struct Link {
  bool Carries(const std::string& sender, const std::string& receiver) const;

  Nodes from{};
  Nodes to{};
  bool both_ways = false;
};

struct RuleState {
  Target target;
  Effect effect;
  Calls calls{};  // Unless the target is kLink.
  Link link{};    // If it is.
  Duration delay{};
  size_t cut_after = 0;

  uint64_t id = 0;
  size_t skipped = 0;
  size_t hits = 0;
  bool removed = false;
};

// The rules in force. Not thread-safe.
class RuleBook {
 public:
  using Rules = std::map<uint64_t, std::shared_ptr<RuleState>>;  // By id, and so by age.

  std::shared_ptr<RuleState> Add(RuleState rule);
  void Remove(RuleState& rule);
  void RemoveAll();

  // False for a rule that has merely been used up, as it may still be holding frames.
  bool IsRemoved(const RuleState& rule) const { return rule.removed || rule.id < removed_below_; }

  // The rule for a request or a reply, with its hit counted, or null.
  std::shared_ptr<const RuleState> Apply(Target target, const Route& route, const Method& method);

  // For bytes in which no call can be seen. If a rule might have applied to them, status() says so from then on.
  void NoteUnreadable(Target target, const Route& route);
  const Status& status() const { return status_; }

  const Rules& link_rules() const { return link_rules_; }

  // Changes whenever a rule is added or removed.
  uint64_t version() const { return version_; }

 private:
  Rules call_rules_;
  Rules link_rules_;
  uint64_t version_ = 0;
  uint64_t removed_below_ = 0;
  Status status_;
};

}  // namespace krpc::testing::internal
