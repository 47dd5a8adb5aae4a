#pragma once

#include <krpc/admission/request.h>
#include <krpc/admission/snapshot.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "admission/executor_table.h"
#include "admission/placement.h"

namespace krpc::admission::internal {

struct Query;

// Queued queries, in the order of their keys. Each is in one line.
using Line = std::multimap<uint64_t, Query*>;

struct Pool : PoolSnapshot {
  struct Usage {
    size_t running = 0;
    size_t queued = 0;
    Line over_quota;
  };

  // By Query::order. One that waits for something that holding others back would not bring is set aside, so that it
  // does not take up the look-ahead.
  Line queue;
  // By the count of ExecutorTable::arrivals before which they cannot run.
  Line awaiting_executors;
  std::map<std::string, Usage> users;

  // The shares of the cluster that it has been given, over its weight. The pool with the least goes first.
  double served = 0;
};

// A request as the scheduler knows it. It must stay where it is until it is removed.
struct Query {
  Request request;
  Pool* pool = nullptr;
  bool running = false;

  // While it is queued.
  uint64_t order = 0;
  Line* line = nullptr;
  Line::iterator place_in_line;
  uint32_t passes = 0;

  // While it runs, in the order of their ids.
  std::vector<Share> shares;
};

// The policy: pools, their queues, and whose turn it is. It knows nothing of calls, time or locks.
class Scheduler {
 public:
  // Only this many at the front of each queue are considered, so a decision costs the same however long the queue is.
  static constexpr size_t kLookAhead = 16;

  enum class Ending { kWithdrawn, kRejected, kTimedOut };

  Scheduler(const std::vector<PoolOptions>& pools, ExecutorTable* executors);

  // Queues the query, even beyond the queue's limit, so that Next may start it. A failure leaves it outside.
  Status Enqueue(Query& query);

  // Counts a query that is running already, whatever the limits.
  void Adopt(Query& query, std::vector<Share> shares);

  // Starts a query and gives it, or null if none can start. Call it until then, after any change.
  Query* Next();

  // Whether a queued query is among the first kLookAhead of its line.
  static bool IsNearFront(const Query& query);

  // InvalidArgument if there are executors enough for a queued query, but they are too small.
  Status CheckSize(const Query& query) const;

  // Why a queued query has not started. The brief form makes a pass over the executors only for one near the front.
  std::string Explain(const Query& query) const;
  std::string ExplainBriefly(const Query& query) const;

  void ReleaseHost(Query& query, const UniqueId& executor_id);

  // Returns all that it holds. `ending` is counted if it was queued.
  void Remove(Query& query, Ending ending);

  bool has_queued() const { return !waiting_.empty(); }

  std::vector<PoolSnapshot> Snapshot() const { return {pools_.begin(), pools_.end()}; }

 private:
  // What the pools that come earlier in one decision want of the executors.
  struct Contest {
    std::vector<Query*> short_of_hosts;
    bool hosts_are_kept = false;
  };

  Pool* FindPool(const std::string& name);
  Query* NextOf(Pool& pool, Contest& contest);
  std::optional<Placement> PlaceOrSetAside(Query& query);
  void Start(Query& query, std::vector<Share> shares);
  void Hold(Query& query, std::vector<Share> shares);
  void Refund(Query& query, Share& share);
  void Dequeue(Query& query);

  ExecutorTable* const executors_;
  std::vector<Pool> pools_;
  std::map<std::string, Pool*> pools_by_name_;

  // Has the adopted queries of pools that no longer exist.
  Pool former_pools_;

  // Those with queued queries.
  std::vector<Pool*> waiting_;
  uint64_t enqueued_ = 0;

  // What the last pool to start a query had been served. An idle pool saves up no credit below this.
  double served_ = 0;
};

// "pool "name" rejected the query: reason"
std::string RejectionText(const Pool& pool, const std::string& reason);

}  // namespace krpc::admission::internal
