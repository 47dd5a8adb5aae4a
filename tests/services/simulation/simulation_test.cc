// Control and admission together, in a simulation. docs/internals/simulation.md says what it checks.
#include <glog/logging.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "simulation/cluster.h"

namespace krpc::simulation {
namespace {

const std::vector<Fault> kEveryFault = {Fault::kCrashExecutor, Fault::kCrashCoordinator, Fault::kCrashController,
                                        Fault::kDrainExecutor, Fault::kDrainCoordinator, Fault::kSlowStops,
                                        Fault::kPartition,     Fault::kPartition,        Fault::kPartition};

uint64_t Setting(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  return text == nullptr ? otherwise : std::stoull(text);
}

Scenario Stormy(uint64_t seed) {
  return {.weather = {.lost = 5 * (seed % 4), .repeated = 10, .delayed = 2 + 6 * (seed % 3)},
          .faults = kEveryFault,
          .between_faults = seed % 5 < 2 ? 1500ms : 4000ms};
}

class SimulationTest : public ::testing::Test {
 protected:
  // Each lease that ends would log a warning.
  SimulationTest() { FLAGS_minloglevel = google::GLOG_ERROR; }

  // Gives the trace.
  uint64_t Simulate(uint64_t seed, const Scenario& scenario, Duration length = 60s) {
    Cluster cluster(seed, scenario);
    cluster.Stir(length);
    cluster.Settle();
    EXPECT_EQ(cluster.world.violation(), "") << "To repeat: KRPC_FIRST_SEED=" << seed << " KRPC_SEEDS=1";
    for (const auto& [what, count] : cluster.ledger.tally) tally_[what] += count;
    return cluster.world.trace();
  }

  void ForEachSeed(uint64_t usual_count, const std::function<void(uint64_t)>& body) {
    const uint64_t first = Setting("KRPC_FIRST_SEED", 1);
    const uint64_t end = first + Setting("KRPC_SEEDS", usual_count);
    for (uint64_t seed = first; seed < end && !HasFailure(); ++seed) body(seed);
    for (const auto& [what, count] : tally_) std::cout << what << ": " << count << "\n";
  }

  std::map<std::string, uint64_t> tally_;
};

TEST_F(SimulationTest, KeepsEveryRuleThroughEveryFault) {
  ForEachSeed(3, [&](uint64_t seed) { Simulate(seed, Stormy(seed)); });
  if (Setting("KRPC_SEEDS", 3) < 3) return;
  for (const char* what : {"succeeded", "failed", "refused", "told why queued", "hosts given up", "strays"}) {
    EXPECT_GT(tally_[what], 0) << what;
  }
}

// The default leases fit together: a dead coordinator's work has stopped before its share is given away.
TEST_F(SimulationTest, NoStrayExceedsALimitWhenCoordinatorsDie) {
  const Scenario scenario{.excuses_strays = false, .faults = {Fault::kCrashCoordinator}};
  ForEachSeed(1, [&](uint64_t seed) { Simulate(seed, scenario); });
}

TEST_F(SimulationTest, NoStrayExceedsALimitWhenExecutorsAndControllersDie) {
  const Scenario scenario{.excuses_strays = false,
                          .faults = {Fault::kCrashExecutor, Fault::kDrainExecutor, Fault::kCrashController},
                          .between_faults = 6s};
  ForEachSeed(1, [&](uint64_t seed) { Simulate(seed, scenario); });
}

// Admission counts its lease from the cut, and the executors count theirs from the death.
TEST_F(SimulationTest, AQueryWaitsForTheMemoryOfACoordinatorThatWasCutOffAndThenDied) {
  Cluster cluster(1, {.executors = 1, .coordinators = 2});
  const Query* const orphan = cluster.coordinator(0).Submit(Cluster::WideQuery(1h));
  cluster.Run(1s);
  const Query* const next = cluster.coordinator(1).Submit(Cluster::WideQuery(1s));
  cluster.network.Cut(cluster.coordinator(0).process().address, kControllerAddress, 1h);
  cluster.Run(6s);
  cluster.coordinator(0).Crash();
  cluster.Run(5s);
  EXPECT_EQ(orphan->parts.at(0).running, 1);
  EXPECT_TRUE(next->has_ticket && !next->parts.at(0).started);
  cluster.Run(10s);
  EXPECT_TRUE(next->outcome.has_value() && next->outcome->ok());
  EXPECT_EQ(cluster.world.violation(), "");
}

TEST_F(SimulationTest, TheSeedDecidesTheTrace) {
  const auto trace = [](uint64_t seed) {
    Cluster cluster(seed, Stormy(7));
    cluster.Stir(20s);
    return cluster.world.trace();
  };
  const uint64_t first = trace(7);
  EXPECT_EQ(trace(7), first);
  EXPECT_NE(trace(8), first);
}

Scenario Thousand() {
  return {.executors = 1000,
          .audit_interval = 2s,
          .weather = {.lost = 1, .repeated = 5, .delayed = 1},
          .faults = kEveryFault,
          .between_faults = 2s,
          .between_queries = 1s};
}

TEST_F(SimulationTest, AThousandExecutorsBriefly) {
  Scenario scenario = Thousand();
  scenario.executor_lease = 120s;  // Or renewing it would be most of the work.
  scenario.audit_interval = 10s;
  Simulate(1, scenario, 4s);
}

TEST_F(SimulationTest, LongWithAThousandExecutors) { Simulate(Setting("KRPC_FIRST_SEED", 1), Thousand(), 40s); }

struct Cost {
  Traffic control;
  Traffic admission;
  uint64_t coordinator_steps = 0;
};

// Of a query that runs for half a second on every executor, once the sessions are open.
Cost CostOfAQuery(size_t executors) {
  Cluster cluster(1, {.executors = executors, .coordinators = 1, .executor_lease = 1h, .audit_interval = 1s});
  Cost cost;
  for (int round = 0; round < 2; ++round) {
    cluster.network.traffic.clear();
    const uint64_t steps_before = cluster.coordinator(0).process().steps;
    const Query* const query = cluster.coordinator(0).Submit(Cluster::WideQuery(500ms));
    cluster.Run(1s);
    EXPECT_TRUE(query->parts.size() == executors && query->released && query->outcome->ok());
    cost.coordinator_steps = cluster.coordinator(0).process().steps - steps_before;
  }
  for (const auto& [kind, traffic] : cluster.network.traffic) {
    if (kind == "AdmissionHeartbeatRequestPB") continue;
    Traffic& sum = kind.starts_with("Admit") || kind.starts_with("Release") ? cost.admission : cost.control;
    sum.calls += traffic.calls;
    sum.bytes += traffic.bytes;
  }
  EXPECT_EQ(cluster.world.violation(), "");
  return cost;
}

TEST_F(SimulationTest, TheCostOfAQueryIsLinearInItsHosts) {
  for (const size_t hosts : {10, 100, 1000}) {
    const Cost cost = CostOfAQuery(hosts);
    std::cout << hosts << " hosts: control " << cost.control.calls << " calls, " << cost.control.bytes
              << " bytes; admission " << cost.admission.calls << " calls, " << cost.admission.bytes << " bytes; "
              << cost.coordinator_steps << " steps of the coordinator\n";
    EXPECT_EQ(cost.control.calls, 2 * hosts);
    EXPECT_LE(cost.control.bytes, 1300 * hosts);
    EXPECT_LE(cost.admission.calls, 20);
    EXPECT_LE(cost.admission.bytes, 200 + 100 * hosts);
    EXPECT_LE(cost.coordinator_steps, 40 + 4 * hosts);
  }
}

}  // namespace
}  // namespace krpc::simulation
