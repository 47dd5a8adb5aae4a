#include "client/call_meters.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

namespace krpc::internal {
namespace {

ClientStats::Method ReadRow(const CallMeters::Row& row) {
  ClientStats::Method stats{{row.service, row.method}};
  row.totals.Read(stats);
  stats.latency = row.latency.Read();
  stats.calls = stats.latency.count();
  return stats;
}

}  // namespace

std::pair<std::atomic<CallMeters::Row*>*, CallMeters::Row*> CallMeters::Probe(std::string_view service,
                                                                              std::string_view method) {
  for (size_t place = std::hash<std::string_view>()(method) + service.size();; ++place) {
    std::atomic<Row*>& slot = slots_[place % slots_.size()];
    Row* const row = slot.load(std::memory_order_acquire);
    if (row == nullptr || (row->method == method && row->service == service)) return {&slot, row};
  }
}

CallMeters::Row& CallMeters::Find(std::string_view service, std::string_view method) {
  if (Row* const known = Probe(service, method).second) return *known;
  const MutexLock lock(mutex_);
  const auto [slot, added_meanwhile] = Probe(service, method);
  if (added_meanwhile != nullptr) return *added_meanwhile;
  if (rows_.size() == kMaxRows) return other_;
  Row& row = rows_.emplace_back(service, method);
  slot->store(&row, std::memory_order_release);
  return row;
}

std::vector<ClientStats::Method> CallMeters::Read() const {
  std::vector<ClientStats::Method> methods;
  {
    const MutexLock lock(mutex_);
    for (const Row& row : rows_) methods.push_back(ReadRow(row));
  }
  std::ranges::sort(methods, {}, [](const MethodStats& it) { return std::tie(it.service, it.method); });
  if (ClientStats::Method other = ReadRow(other_); other.calls > 0) methods.push_back(std::move(other));
  return methods;
}

}  // namespace krpc::internal
