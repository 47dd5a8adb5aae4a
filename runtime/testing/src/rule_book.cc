#include "rule_book.h"

#include <algorithm>
#include <utility>

namespace krpc::testing::internal {
namespace {

bool IsOnSide(const std::string& node, const Nodes& side, const Nodes& other_side) {
  return side.empty() ? !other_side.contains(node) : side.contains(node);
}

bool Picks(const Calls& calls, const Route& route, const Method& method) {
  const auto fits = [](const std::string& wanted, const std::string& name) { return wanted.empty() || wanted == name; };
  return fits(calls.from, route.caller) && fits(calls.to, route.server) && fits(calls.service, method.service) &&
         fits(calls.method, method.name);
}

}  // namespace

bool Link::Carries(const std::string& sender, const std::string& receiver) const {
  return (IsOnSide(sender, from, to) && IsOnSide(receiver, to, from)) ||
         (both_ways && IsOnSide(receiver, from, to) && IsOnSide(sender, to, from));
}

std::shared_ptr<RuleState> RuleBook::Add(RuleState rule) {
  rule.id = ++version_;
  auto added = std::make_shared<RuleState>(std::move(rule));
  if (added->calls.times != 0U) (added->target == Target::kLink ? link_rules_ : call_rules_)[added->id] = added;
  return added;
}

void RuleBook::Remove(RuleState& rule) {
  ++version_;
  rule.removed = true;
  (rule.target == Target::kLink ? link_rules_ : call_rules_).erase(rule.id);
}

void RuleBook::RemoveAll() {
  removed_below_ = ++version_;
  call_rules_.clear();
  link_rules_.clear();
}

std::shared_ptr<const RuleState> RuleBook::Apply(Target target, const Route& route, const Method& method) {
  for (const auto& [id, rule] : call_rules_) {
    if (rule->target != target || !Picks(rule->calls, route, method)) continue;
    if (rule->skipped < rule->calls.skip) {
      ++rule->skipped;
      continue;
    }
    std::shared_ptr<RuleState> applied = rule;
    if (++applied->hits == applied->calls.times) call_rules_.erase(applied->id);
    return applied;
  }
  return nullptr;
}

void RuleBook::NoteUnreadable(Target target, const Route& route) {
  const auto might_apply = [&](const auto& entry) {
    const Calls& calls = entry.second->calls;
    return entry.second->target == target && Picks(calls, route, {calls.service, calls.method});
  };
  if (!status_.ok() || std::ranges::none_of(call_rules_, might_apply)) return;
  status_ =
      Status::NotSupported("a fault of calls missed those from " + route.caller + " to " + route.server +
                           ", because their connection is encrypted. Use a fault of links, or turn encryption off");
}

}  // namespace krpc::testing::internal
