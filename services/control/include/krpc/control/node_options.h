#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/control/fragment_runner.h>
#include <krpc/control/shutdown.h>
#include <krpc/unique_id.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace krpc::control {

struct NodeOptions {
  // Where executors reach this node's server, so not a wildcard such as 0.0.0.0. Only a coordinator needs it.
  std::optional<Address> address{};

  // Only an executor needs it.
  std::shared_ptr<FragmentRunner> runner{};

  // Names this life of the process, so it must be new at each start. Unset means a random one.
  std::optional<UniqueId> id{};

  // A coordinator and an executor give up on their queries after this long without word from each other. It is renewed
  // eight times in each such period. The coordinator's setting holds for both. From 10 ms to 24 hours.
  TimeLimit lease = std::chrono::seconds(8);

  // How often an executor sends the counters, profiles and items that are new. A failure and the end go at once.
  // At least 1 ms.
  TimeLimit report_interval = std::chrono::seconds(1);

  // How long a coordinator waits for the final report of a live host that it has told to stop.
  TimeLimit stop_timeout = std::chrono::seconds(30);

  // A start waits, for up to a lease, while the memory limits of the queries that run here leave no room for its own.
  // Set it to what the executor offers for admission, which may give away the share of a query that has yet to stop.
  std::optional<uint64_t> max_memory_bytes{};

  // The most queries that it executes, and the most that it coordinates. More are refused with ServiceUnavailable.
  size_t max_queries = 10'000;

  // An executor refuses further coordinators likewise.
  size_t max_coordinators = 10'000;

  // An executor keeps a marker for each query that has started or was cancelled, so that a late or repeated call cannot
  // start it. This is the limit for each coordinator. Beyond it, every start older than the markers is refused.
  size_t max_markers = 10'000;

  DrainOptions drain{};
};

// What a node holds. All but `renewals` return to 0 when it has been idle for eight leases.
struct NodeStats {
  // As an executor. A query counts until its instances have finished and its final report is answered or unwanted.
  size_t executing_queries = 0;
  size_t coordinators = 0;
  // With `max_memory_bytes`: the sum of the limits of the queries that have an instance running.
  uint64_t memory_bytes = 0;
  // See NodeOptions::max_markers.
  size_t markers = 0;
  // How often a coordinator has answered a renewal.
  uint64_t renewals = 0;

  // As a coordinator. A query counts until all its hosts are done.
  size_t coordinated_queries = 0;
  size_t executors = 0;
  // The tokens of Node::AcceptRequest.
  size_t client_requests = 0;
};

}  // namespace krpc::control
