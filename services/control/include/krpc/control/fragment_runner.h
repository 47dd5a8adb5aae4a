// What an engine supplies to be an executor.
#pragma once

#include <krpc/address.h>
#include <krpc/control/plan.h>
#include <krpc/status.h>
#include <krpc/unique_id.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace krpc::control {

// A QueryPlan as one of its hosts sees it.
struct Assignment {
  UniqueId query_id{};
  Address coordinator{};
  std::string context{};
  uint64_t memory_limit_bytes = 0;
  std::string host_plan{};
  std::vector<InstancePlan> instances{};
};

// Links a query's instances on this host to its coordinator. `instance` is a position in Assignment::instances; one
// that is out of range or has finished gives InvalidArgument. Any thread may call any method, also after the node has
// gone, and none blocks. Destroying the reporter fails the instances that have not finished. The library implements it;
// derive from it only to test an engine.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // Stops when the instances should: on a cancel, a failure anywhere, or the loss of the coordinator.
  // Its callbacks run on an I/O thread, and must not block.
  virtual std::stop_token stop_token() const = 0;

  // Each replaces what was set before, and goes with the next report. A query's instances on this host have equal
  // shares of 1 MiB for counters and of 16 MiB for profiles. Larger ones are refused, and the query goes on.
  virtual Status SetCounters(size_t instance, Counters counters) = 0;
  virtual Status SetProfile(size_t instance, std::string profile) = 0;

  // Sends something that must count exactly once, such as a file written or a warning. It is refused if it is over
  // 1 MiB, or with ServiceUnavailable while 64 MiB are waiting to be sent.
  virtual Status AddItem(size_t instance, std::string item) = 0;

  // Call it when the instance has let go of its memory. A failure fails the query. Aborted means "stopped because of
  // something else", and gives way to any other failure. Later calls for the same instance do nothing.
  virtual void Finish(size_t instance, Status status) = 0;
};

// The engine. A node makes one call to it at a time. A node that is destroyed lets go of it on an I/O thread.
class FragmentRunner {
 public:
  virtual ~FragmentRunner() = default;

  // Hands the instances to threads of the engine's. It runs once for each query, on an I/O thread, and must not block.
  // A failure or an exception fails the query.
  virtual Status Start(Assignment assignment, std::shared_ptr<Reporter> reporter) = 0;
};

}  // namespace krpc::control
