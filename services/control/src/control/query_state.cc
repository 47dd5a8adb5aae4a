#include "control/query_state.h"

#include <set>
#include <string>
#include <utility>

#include "base/text.h"
#include "common/reachable.h"
#include "common/wire.h"
#include "control/limits.h"

namespace krpc::control::internal {
namespace {

using krpc::internal::Quoted;

// For each query, so that one with many items keeps no other's out.
constexpr size_t kMostUndeliveredItemBytes = size_t{4} << 20;

Result<QueryState::Host> EncodeHost(const UniqueId& query_id, HostPlan plan) {
  KRPC_RETURN_IF_ERROR(common::CheckReachable(plan.address));
  if (plan.instances.empty()) return Status::InvalidArgument("it has no instances");
  if (plan.instances.size() > kMostInstances) {
    return Status::InvalidArgument("it has more than " + std::to_string(kMostInstances) + " instances");
  }
  QueryState::Host host;
  host.progress.address = plan.address;
  host.node_id = plan.node_id;

  HostPlanPB message;
  common::ToProto(query_id, message.mutable_query_id());
  if (plan.node_id.has_value()) common::ToProto(*plan.node_id, message.mutable_node_id());
  message.set_memory_limit_bytes(plan.memory_limit_bytes);
  message.set_plan(std::move(plan.plan));
  for (InstancePlan& instance : plan.instances) {
    host.progress.instances.push_back({.id = instance.id});
    HostPlanPB::Instance* entry = message.add_instances();
    common::ToProto(instance.id, entry->mutable_id());
    entry->set_plan(std::move(instance.plan));
  }
  std::string bytes;
  if (!message.SerializeToString(&bytes)) return Status::InvalidArgument("its plans are over 2 GiB");
  host.plan = Sidecar::FromString(std::move(bytes));
  return host;
}

// Stops at the first excess, so that its own work is bounded too.
Status CheckReport(const QueryReportPB& report, std::span<const Sidecar> profiles, size_t instances) {
  const auto too_much = [](const std::string& what) { return Status::Corruption("its report has too " + what); };
  const auto unknown = [] { return Status::Corruption("its report names an instance that it was not given"); };
  if (std::cmp_greater(report.instances_size(), instances)) return unknown();
  for (const InstanceReportPB& entry : report.instances()) {
    if (entry.index() >= instances) return unknown();
    size_t counter_bytes = 0;
    for (const auto& counter : entry.counters()) {
      counter_bytes += Weight(counter.name());
      if (counter_bytes > kCounterBytesPerQuery / instances) return too_much("many counters");
    }
    if (!entry.has_profile_sidecar()) continue;
    if (entry.profile_sidecar() >= profiles.size()) return too_much("few sidecars");
    if (profiles[entry.profile_sidecar()].size() > kProfileBytesPerQuery / instances)
      return too_much("large a profile");
  }
  size_t item_bytes = 0;
  for (const QueryReportPB::Item& item : report.items()) {
    if (item.instance() >= instances) return unknown();
    if (item.value().size() > kItemBytesPerReport) return too_much("large an item");
    if (item_bytes >= kItemBytesPerReport) return too_much("many items");
    item_bytes += Weight(item.value());
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<QueryState>> QueryState::Create(QueryPlan plan, QueryCallbacks callbacks) {
  if (plan.hosts.empty()) return Status::InvalidArgument("the query has no hosts");
  auto query = std::make_shared<QueryState>();
  std::set<std::string> addresses;
  for (HostPlan& host_plan : plan.hosts) {
    const auto [address, is_new] = addresses.insert(host_plan.address.ToString());
    Result<Host> host = EncodeHost(plan.id, std::move(host_plan));
    if (!host.ok()) return host.status().Prepend("host " + std::to_string(query->hosts.size()) + " of the query");
    if (!is_new) return Status::InvalidArgument("the query names host " + Quoted(*address) + " twice");
    query->hosts.push_back(std::move(*host));
  }
  query->id = plan.id;
  query->context = Sidecar::FromString(std::move(plan.context));
  query->callbacks_ = std::make_shared<const QueryCallbacks>(std::move(callbacks));
  return query;
}

Result<bool> QueryState::Apply(NodeStrand& strand, size_t host, const QueryReportPB& report,
                               std::span<const Sidecar> profiles) {
  Host& from = hosts[host];
  std::vector<InstanceProgress>& instances = from.progress.instances;
  KRPC_RETURN_IF_ERROR(CheckReport(report, profiles, instances.size()));
  if (report.first_item() > from.next_item) return Status::Corruption("its report skips items");

  if (report.sequence() > from.last_sequence) {
    from.last_sequence = report.sequence();
    for (const InstanceReportPB& entry : report.instances()) {
      InstanceProgress& instance = instances[entry.index()];
      instance.finished = entry.finished();
      instance.counters.clear();
      for (const auto& counter : entry.counters()) instance.counters[counter.name()] = counter.value();
      if (entry.has_profile_sidecar()) instance.profile = profiles[entry.profile_sidecar()];
    }
  }
  const uint64_t end = report.first_item() + report.items_size();
  if (from.next_item < end && *undelivered_ >= kMostUndeliveredItemBytes) return false;
  for (; from.next_item < end; ++from.next_item) {
    if (!callbacks_->on_item) continue;
    const QueryReportPB::Item& item = report.items(static_cast<int>(from.next_item - report.first_item()));
    *undelivered_ += Weight(item.value());
    strand.Defer([callbacks = callbacks_, undelivered = undelivered_, host, instance = item.instance(),
                  value = item.value()]() mutable {
      *undelivered -= Weight(value);
      callbacks->on_item(host, instance, std::move(value));
    });
  }
  return true;
}

void QueryState::NoteFailure(NodeStrand& strand, const Status& failure) {
  if (ignores_failures_) return;
  if (!failure.IsAborted()) {
    SetOutcome(strand, failure);
  } else if (first_abort_.ok()) {
    first_abort_ = failure;
  }
}

void QueryState::NoteCancel(NodeStrand& strand, const Status& reason) {
  if (!ignores_failures_) SetOutcome(strand, reason);
}

void QueryState::SetOutcome(NodeStrand& strand, const Status& outcome) {
  if (std::exchange(has_outcome_, true) || !callbacks_->on_outcome) return;
  strand.Defer([callbacks = callbacks_, outcome] { callbacks->on_outcome(outcome); });
}

void QueryState::EndHost(NodeStrand& strand, size_t host, const Status& status) {
  hosts[host].progress.result = status;
  hosts[host].plan = {};
  ++hosts_done_;
  if (callbacks_->on_host_done) {
    strand.Defer([callbacks = callbacks_, host, status] { callbacks->on_host_done(host, status); });
  }
  if (!status.ok()) NoteFailure(strand, status);
  if (!all_done()) return;

  SetOutcome(strand, first_abort_);
  context = {};
  stop_alarm = {};
  strand.Defer([callbacks = std::move(callbacks_)] {
    if (callbacks->on_released) callbacks->on_released();
  });
}

}  // namespace krpc::control::internal
