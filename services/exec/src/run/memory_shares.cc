#include "run/memory_shares.h"

#include <algorithm>
#include <string>

namespace krpc::exec {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

// DuckDB does not count its catalog, nor an instance's stack and vectors.
constexpr uint64_t kDatabaseOverhead = 4 * kMiB;
constexpr uint64_t kInstanceOverhead = kMiB;
constexpr uint64_t kLeastDatabase = 4 * kMiB;

constexpr uint64_t kLeastStreamBuffer = kMiB / 4;
constexpr uint64_t kMostStreamBuffer = 8 * kMiB;

uint64_t FilterBytes(const Layout& layout, size_t host) {
  uint64_t bytes = 0;
  for (const exchange::FilterRoute& route : layout.Filters().filters) {
    if (route.spec.kind != exchange::FilterKind::kBloom) continue;
    bytes +=
        route.spec.bloom_bytes * (std::ranges::count(route.producers, host) + std::ranges::count(route.targets, host));
  }
  return bytes;
}

}  // namespace

Result<MemoryShares> MemoryShares::Divide(uint64_t limit, const Layout& layout, size_t host) {
  uint64_t instances = 0;
  uint64_t streams = 0;
  for (int id = 0; id < layout.plan().fragments_size(); ++id) {
    const catalog::FragmentPB& fragment = layout.fragment(id);
    for (size_t position = 0; position < layout.InstanceCount(id); ++position) {
      if (layout.HostOf(id, position) != host) continue;
      ++instances;
      streams += std::ranges::count_if(fragment.inputs(), &catalog::InputPB::has_exchange);
      streams += fragment.has_data_stream() || fragment.has_plan_root() ? 1 : 0;
    }
  }

  MemoryShares shares = {.limit = limit};
  shares.stream_buffer = std::clamp(limit / 8 / std::max<uint64_t>(streams, 1), kLeastStreamBuffer, kMostStreamBuffer);
  const uint64_t filters = FilterBytes(layout, host);
  shares.has_room_for_filters = filters <= limit / 4;
  const uint64_t others = kDatabaseOverhead + instances * kInstanceOverhead + streams * shares.stream_buffer +
                          (shares.has_room_for_filters ? filters : 0);
  if (limit < others + kLeastDatabase) return shares.Exceeded();
  // DuckDB's resident memory passes its limit by up to a third.
  shares.database = (limit - others) / 4 * 3;
  return shares;
}

Status MemoryShares::Exceeded() const {
  const std::string amount = limit < kMiB ? std::to_string(limit) + " bytes" : std::to_string(limit / kMiB) + " MiB";
  return Status::RuntimeError("out of memory: the query needs more than its limit of " + amount +
                              " on each executor. Raise it with SET memory_limit");
}

}  // namespace krpc::exec
