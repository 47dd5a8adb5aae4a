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

bool HasPlacesToSpare(const Pool& pool) {
  return !pool.options.max_running || pool.running + 1 < *pool.options.max_running;
}

bool IsHostless(const Query& query) { return query.request.max_hosts == 0; }

// Enqueue checked the quota, but queries that were adopted since may have filled it.
bool IsOverQuota(const Query& query) {
  const std::optional<uint32_t> quota = QuotaOf(query.pool->options, query.request.user);
  return quota && query.pool->users.at(query.request.user).running >= *quota;
}

void MoveTo(Line& line, uint64_t key, Query& query) {
  if (query.line != nullptr) query.line->erase(query.place_in_line);
  query.line = &line;
  query.place_in_line = line.emplace_hint(line.end(), key, &query);
}

void Requeue(Line& aside, uint64_t last_key) {
  while (!aside.empty() && aside.begin()->first <= last_key) {
    Query& query = *aside.begin()->second;
    MoveTo(query.pool->queue, query.order, query);
  }
}

std::string LoadText(const Pool& pool) {
  return "the pool has " + std::to_string(pool.running) + " running and " + std::to_string(pool.queued - 1) +
         " other(s) queued";
}

Status Screen(const Request& request, const Pool& pool) {
  if (pool.options.max_running == 0U || pool.options.max_memory_bytes == 0U) {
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
  if (pool->queued == 0) {
    pool->served = std::max(pool->served, served_);
    waiting_.push_back(pool);
  }
  std::ranges::sort(query.request.excluded);
  query.request.pool = pool->options.name;
  query.pool = pool;
  // One that competes for nothing goes to the front.
  query.order = IsHostless(query) && HasPlacesToSpare(*pool) ? 0 : ++enqueued_;
  MoveTo(pool->queue, query.order, query);
  ++pool->queued;
  ++pool->users[query.request.user].queued;
  return {};
}

void Scheduler::Adopt(Query& query, std::vector<Share> shares) {
  query.pool = FindPool(query.request.pool);
  if (query.pool == nullptr) query.pool = &former_pools_;
  Hold(query, std::move(shares));
}

Query* Scheduler::Next() {
  // A stable sort allocates, even for one pool.
  if (waiting_.size() > 1) std::ranges::stable_sort(waiting_, {}, &Pool::served);
  Contest contest;
  for (Pool* pool : waiting_) {
    if (IsFull(*pool)) continue;
    if (Query* const started = NextOf(*pool, contest)) return started;
  }
  return nullptr;
}

bool Scheduler::IsNearFront(const Query& query) {
  auto place = query.line->begin();
  for (size_t ahead = 0; ahead < kLookAhead; ++ahead, ++place) {
    if (place == query.place_in_line) return true;
  }
  return false;
}

Status Scheduler::CheckSize(const Query& query) const {
  const auto place = [&](Words words) { return Place(query.request, *query.pool, *executors_, words); };
  if (place(Words::kNo).fit != Fit::kHostsAreTooSmall) return {};
  return Status::InvalidArgument(RejectionText(*query.pool, place(Words::kYes).reason));
}

std::string Scheduler::Explain(const Query& query) const {
  const Pool& pool = *query.pool;
  const std::string& user = query.request.user;
  if (IsFull(pool)) {
    return "the pool has " + std::to_string(pool.running) + " queries running, and a limit of " +
           std::to_string(pool.options.max_running.value_or(0));
  }
  if (IsOverQuota(query)) return QuotaText(user, pool.users.at(user).running, QuotaOf(pool.options, user).value_or(0));
  const Placement placement = Place(query.request, pool, *executors_, Words::kYes);
  if (placement.fit != Fit::kNow) return placement.reason;
  return (IsNearFront(query) ? "room is being kept for an earlier query; " : "it is behind earlier queries; ") +
         LoadText(pool);
}

std::string Scheduler::ExplainBriefly(const Query& query) const {
  const Pool& pool = *query.pool;
  if (IsFull(pool) || IsOverQuota(query) || IsNearFront(query)) return Explain(query);
  if (query.line == &pool.queue) return "it is behind earlier queries; " + LoadText(pool);
  return "it needs " + std::to_string(query.request.min_hosts) + " executor(s), and too few of the " +
         std::to_string(executors_->live_count()) + " that are live will do";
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
    Requeue(user->second.over_quota, enqueued_);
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

Query* Scheduler::NextOf(Pool& pool, Contest& contest) {
  Requeue(pool.awaiting_executors, executors_->arrivals());
  std::vector<Query*> ahead;
  const size_t of_earlier_pools = contest.short_of_hosts.size();
  bool pool_is_kept = false;
  size_t considered = 0;
  for (auto next = pool.queue.begin(); next != pool.queue.end() && considered < kLookAhead;) {
    Query& query = *(next++)->second;
    // One without hosts competes only for its pool's last place.
    const bool competes_for_hosts = !IsHostless(query);
    const bool competes_in_pool = competes_for_hosts || !HasPlacesToSpare(pool);
    if ((competes_in_pool && pool_is_kept) || (competes_for_hosts && contest.hosts_are_kept)) {
      ++considered;
      continue;
    }
    std::optional<Placement> placement = PlaceOrSetAside(query);
    if (!placement) continue;
    ++considered;
    if (placement->fit == Fit::kNow) {
      for (size_t i = 0; competes_for_hosts && i < of_earlier_pools; ++i) ++contest.short_of_hosts[i]->passes;
      for (size_t i = 0; competes_in_pool && i < ahead.size(); ++i) ++ahead[i]->passes;
      Start(query, std::move(placement->shares));
      return &query;
    }
    // One that has been passed often enough holds back all that compete with it, until there is room for it.
    ahead.push_back(&query);
    pool_is_kept = query.passes >= pool.options.max_passes;
    if (placement->fit == Fit::kHostsAreShort) {
      contest.short_of_hosts.push_back(&query);
      contest.hosts_are_kept = pool_is_kept;
    }
  }
  return nullptr;
}

std::optional<Placement> Scheduler::PlaceOrSetAside(Query& query) {
  Pool& pool = *query.pool;
  if (IsOverQuota(query)) {
    MoveTo(pool.users.at(query.request.user).over_quota, query.order, query);
    return std::nullopt;
  }
  Placement placement = Place(query.request, pool, *executors_, Words::kNo);
  if (placement.missing_hosts == 0) return placement;
  MoveTo(pool.awaiting_executors, executors_->arrivals() + placement.missing_hosts, query);
  return std::nullopt;
}

void Scheduler::Start(Query& query, std::vector<Share> shares) {
  Pool& pool = *query.pool;
  // A pool that waited for something else, such as its own limit, has fallen behind. So that it cannot now shut the
  // others out for long, it is owed no more than a query that fills the whole cluster would count.
  pool.served = std::max(pool.served, served_ - 1.0 / pool.options.weight);
  served_ = std::max(served_, pool.served);
  if (!shares.empty()) {
    double memory = 0;
    for (const Share& share : shares) memory += share.memory_bytes;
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
    query.pool->memory_admitted_bytes += share.memory_bytes;
    executors_->Charge(share.executor_id, *query.pool, {share.memory_bytes, query.request.slots_per_host});
  }
}

void Scheduler::Refund(Query& query, Share& share) {
  if (std::exchange(share.released, true)) return;
  query.pool->memory_admitted_bytes -= share.memory_bytes;
  executors_->Refund(share.executor_id, *query.pool, {share.memory_bytes, query.request.slots_per_host});
}

void Scheduler::Dequeue(Query& query) {
  Pool& pool = *query.pool;
  std::exchange(query.line, nullptr)->erase(query.place_in_line);
  --pool.queued;
  --pool.users.at(query.request.user).queued;
  if (pool.queued == 0) std::erase(waiting_, &pool);
}

}  // namespace krpc::admission::internal
