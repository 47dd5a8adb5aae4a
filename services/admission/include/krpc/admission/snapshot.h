// What is held at one moment, for tests and for an operator's page. Names and reasons hold users' text: escape them.
#pragma once

#include <krpc/admission/pools.h>
#include <krpc/admission/request.h>
#include <krpc/clock.h>
#include <krpc/status.h>
#include <krpc/unique_id.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace krpc::admission {

struct PoolSnapshot {
  PoolOptions options;
  size_t running = 0;
  size_t queued = 0;
  uint64_t memory_admitted_bytes = 0;

  // Outcomes since the controller started.
  uint64_t admitted = 0;
  uint64_t rejected = 0;
  uint64_t timed_out = 0;
  uint64_t cancelled = 0;
};

enum class ExecutorState {
  kLive,
  kDraining,
  kAbsent,  // It has no lease, or a later executor has its address. It is listed while queries hold some of it.
};

struct ExecutorSnapshot {
  UniqueId id;
  Address address;
  ExecutorState state = ExecutorState::kAbsent;

  // What it offers, which is 0 until it has registered with this controller.
  uint64_t memory_bytes = 0;
  int64_t slots = 0;

  uint64_t memory_admitted_bytes = 0;
  int64_t slots_admitted = 0;
  size_t queries = 0;
};

struct QuerySnapshot {
  UniqueId query_id;
  UniqueId coordinator_id;
  std::string pool;
  std::string user;
  bool running = false;

  // Since it was submitted, or since a restarted controller learnt that it runs.
  Duration age{};

  // While it is queued: what it was last found to wait for.
  std::string reason;

  // While it runs: the hosts that it has not released, and its slots on each.
  std::vector<ScheduledHost> hosts;
  int slots_per_host = 0;
};

struct ControllerSnapshot {
  // It is still learning what runs, and admits nothing.
  bool recovering = false;

  std::vector<PoolSnapshot> pools;
  std::vector<ExecutorSnapshot> executors;
  std::vector<QuerySnapshot> queries;

  // How many coordinators have a lease.
  size_t coordinators = 0;

  // Entries kept to answer repeated calls about requests that have ended. Heartbeats clear them.
  size_t remembered = 0;
};

struct ClientSnapshot {
  UniqueId coordinator_id;

  // OK while it has a lease, and otherwise why not.
  Status lease;

  // These three are as of the controller's last answer to a heartbeat.
  size_t live_executors = 0;
  bool recovering = false;
  // A query of any coordinator waits to be admitted.
  bool has_queued = false;

  // Requests without a verdict, and tickets not yet released.
  std::vector<QuerySnapshot> queries;
};

}  // namespace krpc::admission
