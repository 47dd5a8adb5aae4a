#pragma once

#include <krpc/clock.h>
#include <krpc/result.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::admission {

// The limits that a group of queries share. A limit that is not set does not apply.
struct PoolOptions {
  std::string name = "default";

  // 0 disables the pool.
  std::optional<uint32_t> max_running{};

  // 0 means no queue: a query that cannot start at once is rejected.
  uint32_t max_queued = 200;
  TimeLimit queue_timeout = std::chrono::seconds(60);

  // For all the pool's queries, on all hosts together. 0 disables the pool.
  std::optional<uint64_t> max_memory_bytes{};

  // A query's estimate is raised or lowered into this range.
  uint64_t min_memory_per_host_bytes = 0;
  std::optional<uint64_t> max_memory_per_host_bytes{};

  // A user's queries, running and queued together. More are rejected. `user_quotas` replaces it for those it names.
  std::optional<uint32_t> max_queries_per_user{};
  std::map<std::string, uint32_t> user_quotas{};

  // Pools that wait for the same executors are given them in proportion to their weights.
  uint32_t weight = 1;

  // How many later queries may start while one of this pool waits for memory or slots. After that they wait behind it.
  uint32_t max_passes = 16;
};

// Read pools in protobuf's text format, as pools.proto describes them. A mistake gives InvalidArgument with its line
// and cause, and a file that cannot be read IOError. Any thread may call these.
Result<std::vector<PoolOptions>> ParsePools(std::string_view text);
Result<std::vector<PoolOptions>> ReadPoolsFile(const std::string& path);

}  // namespace krpc::admission
