#include "schedule/scheduler.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <set>
#include <utility>

#include "schedule/plan_check.h"

namespace krpc::exec {
namespace {

using Ranges = google::protobuf::RepeatedPtrField<catalog::ScanRangePB>;

// Of a fragment that is not a join builder.
size_t UsefulInstances(const catalog::FragmentPB& fragment) {
  if (fragment.placement() == catalog::FragmentPB::PARTITIONED) return std::numeric_limits<int>::max();
  int ranges = 1;
  if (fragment.placement() == catalog::FragmentPB::SCAN) {
    for (const catalog::InputPB& input : fragment.inputs()) ranges = std::max(ranges, input.scan().ranges_size());
  }
  return ranges;
}

std::vector<uint32_t> HostsOf(const catalog::QueryPlanPB& plan, size_t id, size_t hosts, size_t instances_per_host) {
  const catalog::FragmentPB& fragment = plan.fragments(static_cast<int>(id));
  if (IsJoinBuilder(fragment)) {
    std::vector<uint32_t> beside = HostsOf(plan, *ConsumerOf(fragment), hosts, instances_per_host);
    if (fragment.placement() == catalog::FragmentPB::EACH_INSTANCE) return beside;
    const std::set<uint32_t> distinct(beside.begin(), beside.end());
    return {distinct.begin(), distinct.end()};
  }
  std::vector<uint32_t> placed(std::min(UsefulInstances(fragment), hosts * instances_per_host));
  for (size_t position = 0; position < placed.size(); ++position) placed[position] = position % hosts;
  return placed;
}

// Gives each instance a run of neighbouring ranges, which it reads with the fewest files open, and none nothing while
// another has two.
std::vector<ScanRangesPB> Divide(Ranges ranges, size_t instances) {
  const auto weight = [](const catalog::ScanRangePB& range) { return static_cast<double>(range.bytes()) + 1; };
  double bytes_left = 0;
  for (const catalog::ScanRangePB& range : ranges) bytes_left += weight(range);
  std::vector<ScanRangesPB> shares(instances);
  auto next = ranges.begin();
  for (size_t position = 0; position < instances; ++position) {
    const auto others = static_cast<ptrdiff_t>(instances - position - 1);
    double room = bytes_left / static_cast<double>(others + 1);
    ScanRangesPB& share = shares[position];
    while (next != ranges.end() &&
           (share.ranges().empty() || others == 0 || (ranges.end() - next > others && weight(*next) / 2 <= room))) {
      room -= weight(*next);
      bytes_left -= weight(*next);
      *share.add_ranges() = std::move(*next++);
    }
  }
  return shares;
}

// Takes the ranges out of the fragment.
std::vector<InstancePB> MakeInstances(catalog::FragmentPB& fragment, size_t id, size_t count) {
  std::vector<InstancePB> instances(count);
  for (size_t position = 0; position < count; ++position) {
    instances[position].set_fragment(id);
    instances[position].set_position(position);
  }
  for (catalog::InputPB& input : *fragment.mutable_inputs()) {
    Ranges ranges;
    if (input.has_scan()) ranges.Swap(input.mutable_scan()->mutable_ranges());
    std::vector<ScanRangesPB> shares = Divide(std::move(ranges), count);
    for (size_t position = 0; position < count; ++position)
      *instances[position].add_inputs() = std::move(shares[position]);
  }
  return instances;
}

}  // namespace

size_t UsefulHosts(const catalog::QueryPlanPB& plan) {
  size_t hosts = 1;
  for (const catalog::FragmentPB& fragment : plan.fragments()) hosts = std::max(hosts, UsefulInstances(fragment));
  return hosts;
}

QuerySchedule ScheduleQuery(catalog::QueryPlanPB plan, const std::vector<Address>& hosts, size_t instances_per_host) {
  QuerySchedule schedule;
  schedule.instances.resize(hosts.size());
  for (const Address& host : hosts) schedule.context.add_hosts(host.ToString());
  for (int id = 0; id < plan.fragments_size(); ++id) {
    const std::vector<uint32_t> placed = HostsOf(plan, id, hosts.size(), instances_per_host);
    schedule.context.add_fragments()->mutable_hosts()->Add(placed.begin(), placed.end());
  }
  // Only now, as the places above depend on the ranges.
  for (int id = 0; id < plan.fragments_size(); ++id) {
    const auto& placed = schedule.context.fragments(id).hosts();
    for (InstancePB& instance : MakeInstances(*plan.mutable_fragments(id), id, placed.size())) {
      const uint32_t host = placed[static_cast<int>(instance.position())];
      schedule.instances[host].push_back(std::move(instance));
    }
  }
  *schedule.context.mutable_plan() = std::move(plan);
  return schedule;
}

}  // namespace krpc::exec
