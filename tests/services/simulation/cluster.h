// A controller, coordinators and executors with the default leases, under a random load and random faults.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "simulation/roles.h"

namespace krpc::simulation {

enum class Fault {
  kCrashExecutor,
  kCrashCoordinator,
  kCrashController,
  kDrainExecutor,
  kDrainCoordinator,
  kPartition,
  kSlowStops,
};

struct Scenario {
  size_t executors = 5;
  size_t coordinators = 3;
  Duration executor_lease = admission::ControllerOptions().executor_lease;
  bool excuses_strays = true;
  // Reading the controller's books takes a pass over the executors. With 0, it follows each of the controller's steps.
  Duration audit_interval = 0s;

  // For Stir.
  Weather weather{};
  std::vector<Fault> faults{};
  Duration between_faults = 4s;
  Duration between_queries = 500ms;
};

class Cluster {
 public:
  Cluster(uint64_t seed, Scenario scenario);
  ~Cluster();

  // Each stops at the first violation.
  void Run(Duration length);
  // Runs with random queries and the scenario's faults.
  void Stir(Duration length);
  // Without new faults, checks that a query succeeds on every executor, and that nothing is held afterwards.
  void Settle();

  // A query for every executor, of one instance on each.
  static Query WideQuery(Duration longest_run);

  Coordinator& coordinator(size_t index) { return *coordinators_[index]; }
  Process& controller() { return *controller_; }

  World world;
  Network network{world};
  Ledger ledger;

 private:
  void BootController();
  void BootExecutor(size_t index);
  void BootCoordinator(size_t index);
  void ReplaceTheDead(uint64_t percent);
  void SubmitAtRandom();
  void Inflict(Fault fault);
  void CrashAndTell(Role& role);
  void Partition();
  std::string Held();

  const Scenario scenario_;
  std::vector<std::unique_ptr<Role>> lives_;
  std::vector<Executor*> executors_;
  std::vector<Coordinator*> coordinators_;
  std::shared_ptr<Process> controller_;
  bool is_closing_ = false;
  uint64_t audited_steps_ = 0;
  TimePoint next_audit_;
};

}  // namespace krpc::simulation
