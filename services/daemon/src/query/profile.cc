#include "query/profile.h"

#include <array>
#include <string>
#include <unordered_map>

#include "schedule/counters.h"
#include "schedule/plan_check.h"

namespace krpc::daemon {
namespace {

namespace counter = exec::counter;

constexpr int64_t kMillisecond = 1'000'000;

struct CounterColumn {
  const char* name;
  const char* counter;
  int64_t unit = 1;
};

constexpr std::array<CounterColumn, 11> kCounterColumns = {{
    {"rows_in", counter::kRowsReceived},
    {"bytes_in", counter::kBytesReceived},
    {"rows_out", counter::kRowsOut},
    {"bytes_out", counter::kBytesOut},
    {"cpu_ms", counter::kCpuTime, kMillisecond},
    {"build_wait_ms", counter::kBuildWait, kMillisecond},
    {"input_wait_ms", counter::kInputWait, kMillisecond},
    {"output_wait_ms", counter::kOutputWait, kMillisecond},
    {"filter_wait_ms", counter::kFilterWait, kMillisecond},
    {"filters", counter::kFiltersArrived},
    {"rows_filtered", counter::kRowsFiltered},
}};

// An executor may report any number, so the sum must be free to wrap.
void AddCount(int64_t& total, int64_t count) {
  total = static_cast<int64_t>(static_cast<uint64_t>(total) + static_cast<uint64_t>(count));
}

std::string SinkText(const catalog::FragmentPB& fragment) {
  if (fragment.has_plan_root()) return "plan root";
  if (fragment.has_table()) return "table";
  const std::string consumer = std::to_string(exec::ConsumerOf(fragment).value_or(0));
  if (fragment.has_data_stream()) return "data stream to " + consumer;
  return (fragment.has_hash_join_builder() ? "hash join builder for " : "nested-loop join builder for ") + consumer;
}

std::vector<control::Counters> FragmentTotals(const exec::Layout& layout,
                                              const std::vector<control::HostProgress>& hosts) {
  std::vector<control::Counters> totals(layout.plan().fragments_size());
  std::unordered_map<UniqueId, size_t> fragment_of;
  for (size_t fragment = 0; fragment < totals.size(); ++fragment) {
    for (size_t position = 0; position < layout.InstanceCount(fragment); ++position) {
      fragment_of[layout.InstanceId(fragment, position)] = fragment;
    }
  }
  for (const control::HostProgress& host : hosts) {
    for (const control::InstanceProgress& instance : host.instances) {
      for (const auto& [name, count] : instance.counters) AddCount(totals[fragment_of.at(instance.id)][name], count);
    }
  }
  return totals;
}

}  // namespace

ProgressPB ProgressOf(const std::vector<control::HostProgress>& hosts) {
  ProgressPB progress;
  progress.set_stage(ProgressPB::RUNNING);
  for (const control::HostProgress& host : hosts) {
    for (const control::InstanceProgress& instance : host.instances) {
      progress.set_instances(progress.instances() + 1);
      if (instance.finished) progress.set_finished_instances(progress.finished_instances() + 1);
      const auto rows = instance.counters.find(counter::kRowsOut);
      if (rows != instance.counters.end()) progress.set_rows_produced(progress.rows_produced() + rows->second);
    }
  }
  return progress;
}

ProfilePB ProfileOf(const exec::Layout& layout, const std::vector<control::HostProgress>& hosts) {
  ProfilePB profile;
  const auto add_column = [&](const char* name, const char* type) {
    ColumnPB& column = *profile.add_columns();
    column.set_name(name);
    column.set_type(type);
  };
  add_column("fragment", "int");
  add_column("sink", "string");
  add_column("instances", "int");
  for (const CounterColumn& column : kCounterColumns) add_column(column.name, "bigint");
  add_column("work", "string");

  std::vector<control::Counters> totals = FragmentTotals(layout, hosts);
  for (size_t id = 0; id < totals.size(); ++id) {
    RowPB& row = *profile.add_rows();
    row.add_values(std::to_string(id));
    row.add_values(SinkText(layout.fragment(id)));
    row.add_values(std::to_string(layout.InstanceCount(id)));
    for (const CounterColumn& column : kCounterColumns) {
      row.add_values(std::to_string(totals[id][column.counter] / column.unit));
    }
    row.add_values(layout.fragment(id).summary());
  }
  return profile;
}

}  // namespace krpc::daemon
