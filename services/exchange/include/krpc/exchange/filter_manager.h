#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/exchange/runtime_filter.h>
#include <krpc/exchange/waker.h>
#include <krpc/fwd.h>
#include <krpc/result.h>
#include <krpc/task.h>
#include <krpc/unique_id.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

namespace krpc::exchange {
namespace internal {
class DataStreamService;
class FilterQuery;
class FilterRegistry;
class FilterScan;
}  // namespace internal

// Who builds one filter, and who applies it. Hosts are positions in FilterPlan::hosts.
struct FilterRoute {
  // Unique in the query.
  int32_t id = 0;
  FilterSpec spec{};

  // Set if each producer sees the whole build side, so that any one part is the whole filter. Otherwise the parts of
  // all producers are merged.
  bool broadcast_join = false;

  // The host of each producer. A host may have several.
  std::vector<size_t> producers{};

  // The hosts with a scan that applies it.
  std::vector<size_t> targets{};
};

// A query's filters. Every host of the query registers the same plan.
struct FilterPlan {
  UniqueId query_id{};

  // Where the others reach each process's DataStreamService, so not a wildcard such as 0.0.0.0. No address twice.
  std::vector<Address> hosts{};

  // The host that merges the parts.
  size_t coordinator = 0;

  std::vector<FilterRoute> filters{};

  // FilterTarget::Wait gives up this long after the query was registered on its host.
  TimeLimit wait_timeout = std::chrono::milliseconds(1000);
};

struct FilterTargetStats {
  bool arrived = false;
  // Counted from when the query was registered on this host.
  Duration arrived_after{};

  uint64_t rows_checked = 0;
  uint64_t rows_rejected = 0;

  // Apply has stopped checking rows: too few were rejected, the filter is always true, or `mismatch` is a failure.
  bool switched_off = false;
  // Why the arguments of Apply did not suit the filter, such as keys of another type.
  Status mismatch{};
};

// One scan's use of a filter. Copies share their counts. Any thread may call any method, also after the query's
// handle has gone, when there is no filter and every row passes.
class FilterTarget {
 public:
  // The whole filter, or null if it has not arrived. Never blocks.
  std::shared_ptr<const RuntimeFilter> Poll() const;

  // The same, once it has arrived, FilterPlan::wait_timeout is over, a stop is requested or the query is cancelled.
  // On an I/O thread it does not wait.
  std::shared_ptr<const RuntimeFilter> Wait(const std::stop_token& stop_token = {}) const;

  // The same as Wait, but holds no thread. Stopping the task ends the wait.
  Task<std::shared_ptr<const RuntimeFilter>> WaitAsync() const;

  // True if Wait would return at once, so that Poll gives its result. Otherwise it keeps `waker`, beside those of any
  // earlier calls, and runs it on an I/O thread when the wait is over. To ask again, pass an empty one: a filter keeps
  // at most 10,000 on each host, and after that no further wait for it begins.
  bool TryWait(const Waker& waker) const;

  // As RuntimeFilter::Apply. Every row passes until the filter arrives. If the filter then rejects under 10% of the
  // rows of 16 batches, it is not worth its cost, and every row passes again.
  size_t Apply(const Keys& keys, std::span<uint8_t> passes) const;

  FilterTargetStats GetStats() const;

 private:
  friend class QueryFilters;
  explicit FilterTarget(std::shared_ptr<internal::FilterScan> scan) : scan_(std::move(scan)) {}

  std::shared_ptr<internal::FilterScan> scan_;
};

// A query's filters on one host. Keep it until the query ends, since dropping it cancels. Any thread may call any
// method, and none waits for another host. One that was moved from may only be destroyed or assigned to.
class QueryFilters {
 public:
  QueryFilters(QueryFilters&&) noexcept = default;
  QueryFilters& operator=(QueryFilters&& other) noexcept;
  ~QueryFilters();

  // Hands in the finished part of `producer`, a position in FilterRoute::producers. Only its first counts. The caller's
  // thread merges it with this host's others, and compresses the result. A part with another spec than the plan's is an
  // error, and counts as always true.
  Status Produce(int32_t filter_id, size_t producer, RuntimeFilter part) const;

  // Fails unless this host is one of the filter's targets. Each scan takes its own.
  Result<FilterTarget> Target(int32_t filter_id) const;

  // Whether a part from this host is still on its way. Cancelling now would leave other hosts' scans waiting for it.
  bool IsSending() const;

  // Ends the waits and the calls, and frees the filters.
  void Cancel() const;

 private:
  friend class FilterManager;
  QueryFilters(std::shared_ptr<internal::FilterRegistry> registry, std::shared_ptr<internal::FilterQuery> query)
      : registry_(std::move(registry)), query_(std::move(query)) {}

  std::shared_ptr<internal::FilterRegistry> registry_;
  std::shared_ptr<internal::FilterQuery> query_;
};

struct FilterOptions {
  // Registering a query reserves each filter's greatest size once for each role that this host has in it: producer,
  // coordinator and target. A filter that does not fit is always true.
  size_t max_memory_bytes = size_t{1} << 30;

  // Bloom bits that are larger than this, after compression, are sent as always true. Keep it below max_frame_bytes.
  size_t max_sent_bytes = size_t{48} << 20;

  // A call with no answer by then counts as lost.
  TimeLimit call_timeout = std::chrono::seconds(10);

  // For how long a host is tried again, while calls fail or it has not registered the query.
  TimeLimit delivery_timeout = std::chrono::seconds(60);
};

struct FilterStats {
  // What the manager holds now.
  size_t queries = 0;
  size_t reserved_bytes = 0;

  // The rest are totals since the manager was made. First, the calls that carried a filter or a part, and their size.
  uint64_t sent = 0;
  uint64_t sent_bytes = 0;
  // Those that it gave up sending, or that were refused.
  uint64_t undelivered = 0;
  // Those that it received and could not use.
  uint64_t unreadable = 0;
  // Filters that did not fit max_memory_bytes or max_sent_bytes.
  uint64_t too_large = 0;
};

// Carries runtime filters from joins to scans. One is enough for a process. AddDataStreamService lets other processes
// reach it. Any thread may call any method.
class FilterManager {
 public:
  // Calls go through `client`, on the plane "filters", and it must outlive the manager. Times follow its clock.
  // A mistake in `options` is reported by Register.
  explicit FilterManager(Client& client, FilterOptions options = {});
  FilterManager(const FilterManager&) = delete;
  FilterManager& operator=(const FilterManager&) = delete;

  // Cancels its queries. They, their targets and its service stay safe to use.
  ~FilterManager();

  // `this_host` is a position in plan.hosts. Hosts may register in any order.
  Result<QueryFilters> Register(const FilterPlan& plan, size_t this_host);

  FilterStats GetStats() const;

 private:
  friend class internal::DataStreamService;

  Client& client_;
  std::shared_ptr<internal::FilterRegistry> registry_;
};

}  // namespace krpc::exchange
