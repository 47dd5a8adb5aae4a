#include <algorithm>

#include "pages/pages.h"
#include "pages/readings.h"

namespace krpc::daemon {
namespace {

using admission::ControllerSnapshot;
using admission::ExecutorState;
using Bytes = StatusCell::Bytes;

constexpr size_t kMostRequestsListed = 1000;

const char* NameOf(ExecutorState state) {
  if (state == ExecutorState::kLive) return "live";
  return state == ExecutorState::kDraining ? "draining" : "absent";
}

std::vector<Reading> ReadingsOf(const ControllerSnapshot& snapshot) {
  int64_t slots = 0;
  for (const admission::ExecutorSnapshot& executor : snapshot.executors) slots += executor.slots_admitted;
  std::vector<Reading> readings = {
      {"admission_recovering", snapshot.recovering, "Whether it is still learning what runs."},
      {"admission_coordinators", snapshot.coordinators, "Coordinators with a lease."},
      {"admission_admitted_slots", slots, "Slots that queries hold, on all executors."}};
  for (const ExecutorState state : {ExecutorState::kLive, ExecutorState::kDraining, ExecutorState::kAbsent}) {
    const auto count = std::ranges::count(snapshot.executors, state, &admission::ExecutorSnapshot::state);
    readings.push_back({"admission_executors", count, "Executors that it knows.", {{"state", NameOf(state)}}});
  }
  for (const admission::PoolSnapshot& pool : snapshot.pools) {
    const PrometheusWriter::Labels labels = {{"pool", pool.options.name}};
    readings.emplace_back("pool_running_queries", pool.running, "Queries that hold resources.", labels);
    readings.emplace_back("pool_queued_queries", pool.queued, "Queries that wait.", labels);
    readings.emplace_back("pool_admitted_bytes", pool.memory_admitted_bytes, "Memory held, on all hosts.", labels);
    for (const auto& [outcome, count] :
         {std::pair{"admitted", pool.admitted}, std::pair{"rejected", pool.rejected},
          std::pair{"timed_out", pool.timed_out}, std::pair{"cancelled", pool.cancelled}}) {
      readings.push_back({"pool_requests_total", count, "Requests with a verdict.", {labels[0], {"outcome", outcome}}});
    }
  }
  return readings;
}

StatusTable PoolsTable(const ControllerSnapshot& snapshot) {
  StatusTable table{"pools",
                    {"pool", "running", "max_running", "queued", "max_queued", "memory", "max_memory", "admitted",
                     "rejected", "timed_out", "cancelled"}};
  for (const admission::PoolSnapshot& it : snapshot.pools) {
    const admission::PoolOptions& limits = it.options;
    table.rows.push_back({limits.name, it.running, limits.max_running, it.queued, limits.max_queued,
                          Bytes{it.memory_admitted_bytes},
                          limits.max_memory_bytes ? Bytes{*limits.max_memory_bytes} : StatusCell(), it.admitted,
                          it.rejected, it.timed_out, it.cancelled});
  }
  return table;
}

StatusTable RequestsTable(const ControllerSnapshot& snapshot) {
  StatusTable table{"queries", {"id", "pool", "user", "state", "age", "hosts", "slots_per_host", "waiting_for"}};
  for (const admission::QuerySnapshot& it : snapshot.queries) {
    if (table.rows.size() == kMostRequestsListed) {
      table.note =
          std::to_string(kMostRequestsListed) + " of " + std::to_string(snapshot.queries.size()) + " are listed.";
      break;
    }
    table.rows.push_back({it.query_id.ToString(), it.pool, it.user, it.running ? "running" : "queued", it.age,
                          it.hosts.size(), it.slots_per_host, it.reason});
  }
  return table;
}

StatusTable ExecutorsTable(const ControllerSnapshot& snapshot) {
  StatusTable table{"executors", {"address", "state", "queries", "memory_held", "memory", "slots_held", "slots"}};
  for (const admission::ExecutorSnapshot& it : snapshot.executors) {
    table.rows.push_back({it.address.ToString(), NameOf(it.state), it.queries, Bytes{it.memory_admitted_bytes},
                          Bytes{it.memory_bytes}, it.slots_admitted, it.slots});
  }
  return table;
}

}  // namespace

void AddPoolsPage(StatusServer& status, const admission::Controller& controller) {
  const auto read = [&controller] { return ReadingsOf(controller.Snapshot()); };
  AddPage(status, "pools", "Pools, the queries that they hold or queue, and the executors", read, [&controller] {
    const ControllerSnapshot snapshot = controller.Snapshot();
    return std::vector{PoolsTable(snapshot), RequestsTable(snapshot), ExecutorsTable(snapshot)};
  });
}

}  // namespace krpc::daemon
