#include "admission/scheduler.h"

#include <algorithm>
#include <utility>

#include "admission/messages.h"

namespace krpc::admission::internal {
namespace {

std::optional<uint32_t> QuotaOf(const PoolOptions& pool, const std::string& user) {
  const auto own = pool.user_quotas.find(user);
  return own == pool.user_quotas.end() ? pool.max_queries_per_user : own->second;
}

std::string QuotaText(const std::string& user, size_t queries, uint32_t quota) {
  return "user " + Quoted(user) + " has " + std::to_string(queries) + " queries, and a quota of " +
         std::to_string(quota);
}

bool IsFull(const Pool& pool) { return pool.options.max_running && pool.running >= *pool.options.max_running; }

Status Screen(const Request& request, const Pool& pool) {
  if (pool.options.max_running == 0U || pool.options.max_memory == 0U) {
    return Status::ServiceUnavailable(RejectionText(pool, "the pool is disabled, by a limit of 0"));
  }
  if (const std::string misfit = FindMisfit(request, pool.options); !misfit.empty()) {
    return Status::InvalidArgument(RejectionText(pool, misfit));
  }
  if (const std::optional<uint32_t> quota = QuotaOf(pool.options, request.user)) {
    const auto usage = pool.users.find(request.user);
    const size_t queries = usage == pool.users.end() ? 0 : usage->second.running + usage->second.queued;
    if (queries >= *quota) {
      return Status::ServiceUnavailable(RejectionText(pool, QuotaText(request.user, queries, *quota)));
    }
  }
  return {};
}

}  // namespace

std::string RejectionText(const Pool& pool, const std::string& reason) {
  return "pool " + Quoted(pool.options.name) + " rejected the query: " + reason;
}

Scheduler::Scheduler(const std::vector<PoolOptions>& pools, ExecutorTable* executors)
    : executors_(executors), pools_(pools.size()) {
  for (size_t i = 0; i < pools.size(); ++i) {
    pools_[i].options = pools[i];
    pools_by_name_[pools[i].name] = &pools_[i];
  }
}

Status Scheduler::Enqueue(Query& query) {
  Pool* const pool = FindPool(query.request.pool);
  if (pool == nullptr) return Status::NotFound("there is no pool " + Quoted(query.request.pool));
  if (Status rejection = Screen(query.request, *pool); !rejection.ok()) {
    ++pool->rejected;
    return rejection;
  }
  if (pool->queue.empty()) {
    pool->served = std::max(pool->served, served_);
    waiting_.push_back(pool);
  }
  std::ranges::sort(query.request.excluded);
  query.request.pool = pool->options.name;
  query.pool = pool;
  query.place_in_queue = pool->queue.insert(pool->queue.end(), &query);
  ++pool->queued;
  ++pool->users[query.request.user].queued;
  return {};
}

void Scheduler::Adopt(Query& query, std::vector<Share> shares) {
  query.pool = FindPool(query.request.pool);
  if (query.pool == nullptr) query.pool = &former_pools_;
  Hold(query, std::move(shares));
}

std::optional<Scheduler::Decision> Scheduler::Next() {
  std::ranges::stable_sort(waiting_, {}, &Pool::served);
  std::vector<Query*> short_of_hosts;
  for (Pool* pool : waiting_) {
    if (IsFull(*pool)) continue;
    std::vector<Query*> short_of_pool;
    size_t considered = 0;
    for (Query* query : pool->queue) {
      if (++considered > kLookAhead) break;
      Placement placement = Consider(*query, Words::kNo);
      if (placement.fit == Fit::kNever) {
        return Decision{query, Status::InvalidArgument(RejectionText(*pool, placement.reason))};
      }
      if (placement.fit == Fit::kNow) {
        for (Query* passed : short_of_hosts) ++passed->passes;
        for (Query* passed : short_of_pool) ++passed->passes;
        Start(*query, std::move(placement.shares));
        return Decision{query, {}};
      }
      // One that has been passed often enough holds back all that compete with it, until there is room for it.
      const bool holds_back = query->passes >= pool->options.max_passes;
      if (placement.fit == Fit::kHostsAreShort) {
        if (holds_back) return std::nullopt;
        short_of_hosts.push_back(query);
      } else if (placement.fit == Fit::kPoolIsShort) {
        if (holds_back) break;
        short_of_pool.push_back(query);
      }
    }
  }
  return std::nullopt;
}

Placement Scheduler::Explain(const Query& query) const {
  Placement placement = Consider(query, Words::kYes);
  const Pool& pool = *query.pool;
  if (placement.fit != Fit::kNever && IsFull(pool)) {
    return {.fit = Fit::kLater,
            .reason = "the pool has " + std::to_string(pool.running) + " queries running, and a limit of " +
                      std::to_string(*pool.options.max_running)};
  }
  if (placement.fit != Fit::kNow) return placement;
  return {.fit = Fit::kLater,
          .reason = "room is being kept for an earlier query; the pool has " + std::to_string(pool.running) +
                    " running and " + std::to_string(pool.queued - 1) + " other(s) queued"};
}

void Scheduler::ReleaseHost(Query& query, const UniqueId& executor_id) {
  const auto share = std::ranges::lower_bound(query.shares, executor_id, {}, &Share::executor_id);
  if (share != query.shares.end() && share->executor_id == executor_id) Refund(query, *share);
}

void Scheduler::Remove(Query& query, Ending ending) {
  Pool& pool = *query.pool;
  const auto user = pool.users.find(query.request.user);
  if (query.running) {
    for (Share& share : query.shares) Refund(query, share);
    --pool.running;
    --user->second.running;
  } else {
    Dequeue(query);
    ++(ending == Ending::kRejected ? pool.rejected : ending == Ending::kTimedOut ? pool.timed_out : pool.cancelled);
  }
  if (user->second.running + user->second.queued == 0) pool.users.erase(user);
}

Pool* Scheduler::FindPool(const std::string& name) {
  if (name.empty()) return &pools_.front();
  const auto found = pools_by_name_.find(name);
  return found == pools_by_name_.end() ? nullptr : found->second;
}

Placement Scheduler::Consider(const Query& query, Words words) const {
  // Enqueue checked the quota, but queries that were adopted since may have filled it.
  const std::string& user = query.request.user;
  if (const std::optional<uint32_t> quota = QuotaOf(query.pool->options, user)) {
    const size_t running = query.pool->users.at(user).running;
    if (running >= *quota) return {.fit = Fit::kLater, .reason = QuotaText(user, running, *quota)};
  }
  return Place(query.request, *query.pool, *executors_, words);
}

void Scheduler::Start(Query& query, std::vector<Share> shares) {
  Pool& pool = *query.pool;
  served_ = std::max(served_, pool.served);
  if (!shares.empty()) {
    double memory = 0;
    for (const Share& share : shares) memory += share.memory;
    const double slots = static_cast<double>(shares.size()) * query.request.slots_per_host;
    pool.served += std::max(memory / executors_->live_memory(), slots / executors_->live_slots()) / pool.options.weight;
  }
  ++pool.admitted;
  Dequeue(query);
  Hold(query, std::move(shares));
}

void Scheduler::Hold(Query& query, std::vector<Share> shares) {
  query.running = true;
  query.shares = std::move(shares);
  ++query.pool->running;
  ++query.pool->users[query.request.user].running;
  for (const Share& share : query.shares) {
    query.pool->memory_admitted += share.memory;
    executors_->Charge(share.executor_id, share.memory, query.request.slots_per_host);
  }
}

void Scheduler::Refund(Query& query, Share& share) {
  if (std::exchange(share.released, true)) return;
  query.pool->memory_admitted -= share.memory;
  executors_->Refund(share.executor_id, share.memory, query.request.slots_per_host);
}

void Scheduler::Dequeue(Query& query) {
  Pool& pool = *query.pool;
  pool.queue.erase(query.place_in_queue);
  --pool.queued;
  --pool.users.at(query.request.user).queued;
  if (pool.queue.empty()) std::erase(waiting_, &pool);
}

}  // namespace krpc::admission::internal
