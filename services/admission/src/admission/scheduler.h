#pragma once

#include <krpc/admission/request.h>
#include <krpc/admission/snapshot.h>

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "admission/executor_table.h"
#include "admission/placement.h"

namespace krpc::admission::internal {

struct Query;

struct Pool : PoolSnapshot {
  struct Usage {
    size_t running = 0;
    size_t queued = 0;
  };

  std::list<Query*> queue;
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
  std::list<Query*>::iterator place_in_queue;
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

  // A query that has started, or else can never start and is to be removed.
  struct Decision {
    Query* query;
    Status status;
  };

  Scheduler(const std::vector<PoolOptions>& pools, ExecutorTable* executors);

  // Queues the query, even beyond the queue's limit, so that Next may start it. A failure leaves it outside.
  Status Enqueue(Query& query);

  // Counts a query that is running already, whatever the limits.
  void Adopt(Query& query, std::vector<Share> shares);

  // Makes the next decision, if there is one. Call it until there is none, after any change.
  std::optional<Decision> Next();

  // Why a queued query has not started.
  Placement Explain(const Query& query) const;

  void ReleaseHost(Query& query, const UniqueId& executor_id);

  // Returns all that it holds. `ending` is counted if it was queued.
  void Remove(Query& query, Ending ending);

  std::vector<PoolSnapshot> Snapshot() const { return {pools_.begin(), pools_.end()}; }

 private:
  Pool* FindPool(const std::string& name);
  Placement Consider(const Query& query, Words words) const;
  void Start(Query& query, std::vector<Share> shares);
  void Hold(Query& query, std::vector<Share> shares);
  void Refund(Query& query, Share& share);
  void Dequeue(Query& query);

  ExecutorTable* const executors_;
  std::vector<Pool> pools_;
  std::map<std::string, Pool*> pools_by_name_;

  // Has the adopted queries of pools that no longer exist.
  Pool former_pools_;

  // Those with a queue.
  std::vector<Pool*> waiting_;

  // What the last pool to start a query had been served. An idle pool saves up no credit below this.
  double served_ = 0;
};

// "pool "name" rejected the query: reason"
std::string RejectionText(const Pool& pool, const std::string& reason);

}  // namespace krpc::admission::internal
