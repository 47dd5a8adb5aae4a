#include "admission/placement.h"

#include <algorithm>
#include <tuple>

#include "admission/messages.h"

namespace krpc::admission::internal {
namespace {

using std::to_string;

uint64_t MemoryPerHost(const Request& request, const PoolOptions& pool) {
  uint64_t most = std::min(pool.max_memory_per_host_bytes.value_or(kMaxHostMemory), kMaxHostMemory);
  if (pool.max_memory_bytes) most = std::min(most, *pool.max_memory_bytes / std::max(request.min_hosts, 1));
  return std::min(
      std::max({request.memory_per_host_bytes, request.min_memory_per_host_bytes, pool.min_memory_per_host_bytes}),
      most);
}

// The live executors, sorted by what they can do for one query.
struct Survey {
  Survey(const Request& request, const PoolSnapshot& pool, const ExecutorTable& executors) {
    const uint64_t memory = MemoryPerHost(request, pool.options);
    for (const auto& [id, executor] : executors.entries()) {
      if (executor.state != ExecutorState::kLive || std::ranges::binary_search(request.excluded, id)) continue;
      ++live;
      if (executor.memory_bytes < request.min_memory_per_host_bytes || executor.slots < request.slots_per_host) {
        too_small = &executor;
        continue;
      }
      ++large_enough;
      const uint64_t share = std::min(memory, executor.memory_bytes);
      largest_share = std::max(largest_share, share);
      all_shares += share;
      const auto fits_beside = [&](Load load) {
        return load.slots + request.slots_per_host <= executor.slots &&
               load.memory_bytes + share <= executor.memory_bytes;
      };
      if (fits_beside({executor.memory_admitted_bytes, executor.slots_admitted})) {
        with_room.push_back(&executor);
        continue;
      }
      busy = &executor;
      const auto own = executor.held_by.find(&pool);
      if (own != executor.held_by.end() && !fits_beside(own->second)) ++filled_by_pool;
    }
  }

  size_t live = 0;
  size_t large_enough = 0;
  std::vector<const ExecutorEntry*> with_room;
  // Those that would have no room even if the other pools' queries were gone.
  size_t filled_by_pool = 0;

  // The memory that it would be given on those that are large enough.
  uint64_t largest_share = 0;
  uint64_t all_shares = 0;

  // One example of each.
  const ExecutorEntry* too_small = nullptr;
  const ExecutorEntry* busy = nullptr;
};

void KeepLeastLoaded(std::vector<const ExecutorEntry*>& executors, size_t count) {
  if (executors.size() == count) return;
  std::ranges::nth_element(executors, executors.begin() + count, {}, [](const ExecutorEntry* executor) {
    return std::tuple(static_cast<double>(executor->slots_admitted) / executor->slots, executor->last_used,
                      executor->id);
  });
  executors.resize(count);
  std::ranges::sort(executors, {}, &ExecutorEntry::id);
}

std::string NeedsText(uint64_t memory, int slots, size_t hosts) {
  return "it needs " + BytesText(memory) + " and " + to_string(slots) + " slot(s) on each of " + to_string(hosts) +
         " executor(s)";
}

}  // namespace

std::string FindMisfit(const Request& request, const PoolOptions& pool) {
  const auto needs = [&] { return "it needs at least " + BytesText(request.min_memory_per_host_bytes) + " on each "; };
  if (pool.max_memory_per_host_bytes && request.min_memory_per_host_bytes > *pool.max_memory_per_host_bytes) {
    return needs() + "host, and the pool allows " + BytesText(*pool.max_memory_per_host_bytes);
  }
  if (pool.max_memory_bytes &&
      request.min_memory_per_host_bytes > *pool.max_memory_bytes / std::max(request.min_hosts, 1)) {
    return needs() + "of " + to_string(request.min_hosts) + " host(s), and the pool has " +
           BytesText(*pool.max_memory_bytes) + " in all";
  }
  return {};
}

Placement Place(const Request& request, const PoolSnapshot& pool, const ExecutorTable& executors, Words words) {
  const auto wait = [words](Fit fit, size_t missing_hosts, const auto& describe) {
    return Placement{
        .fit = fit, .missing_hosts = missing_hosts, .reason = words == Words::kYes ? describe() : std::string()};
  };
  if (request.max_hosts == 0) return {};

  const size_t min_hosts = request.min_hosts;
  Survey survey(request, pool, executors);
  if (survey.live < min_hosts) {
    return wait(Fit::kTooFewHosts, min_hosts - survey.large_enough, [&] {
      return "it needs " + to_string(min_hosts) + " executor(s), and " + to_string(survey.live) + " can be used";
    });
  }
  if (survey.large_enough < min_hosts) {
    return wait(Fit::kHostsAreTooSmall, min_hosts - survey.large_enough, [&] {
      return NeedsText(request.min_memory_per_host_bytes, request.slots_per_host, min_hosts) + ", and " +
             to_string(survey.large_enough) + " of " + to_string(survey.live) +
             " are that large: " + Quoted(survey.too_small->address_text) + " has " +
             BytesText(survey.too_small->memory_bytes) + " and " + to_string(survey.too_small->slots) + " slot(s)";
    });
  }

  const uint64_t memory = survey.largest_share;
  const std::optional<uint64_t>& pool_memory = pool.options.max_memory_bytes;
  size_t hosts = std::min<size_t>(survey.large_enough, request.max_hosts);
  if (pool_memory && survey.all_shares > *pool_memory) hosts = std::min<size_t>(hosts, *pool_memory / memory);

  // The pool comes first: a query that its own pool holds up must not keep executors from the other pools.
  const bool hosts_are_short = survey.with_room.size() < hosts;
  Placement placement;
  uint64_t total = std::min(hosts * memory, survey.all_shares);
  if (!hosts_are_short) {
    KeepLeastLoaded(survey.with_room, hosts);
    placement.shares.reserve(hosts);
    total = 0;
    for (const ExecutorEntry* executor : survey.with_room) {
      total +=
          placement.shares.emplace_back(Share{executor->id, std::min(memory, executor->memory_bytes)}).memory_bytes;
    }
  }
  if (pool_memory && pool.memory_admitted_bytes + total > *pool_memory) {
    return wait(Fit::kPoolIsShort, 0, [&] {
      return "it needs " + BytesText(total) + " in all, and " + BytesText(pool.memory_admitted_bytes) +
             " of the pool's " + BytesText(*pool_memory) + " is in use";
    });
  }
  if (!hosts_are_short) return placement;
  const bool pool_is_in_the_way = survey.large_enough - survey.filled_by_pool < hosts;
  return wait(pool_is_in_the_way ? Fit::kPoolIsShort : Fit::kHostsAreShort, 0, [&] {
    const ExecutorEntry& busy = *survey.busy;
    return NeedsText(memory, request.slots_per_host, hosts) + ", and " + to_string(survey.with_room.size()) +
           " have room: " + Quoted(busy.address_text) + " has " + BytesText(busy.memory_admitted_bytes) + " of " +
           BytesText(busy.memory_bytes) + " and " + to_string(busy.slots_admitted) + " of " + to_string(busy.slots) +
           " slot(s) in use";
  });
}

}  // namespace krpc::admission::internal
