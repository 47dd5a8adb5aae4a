#include "simulation/ledger.h"

#include <algorithm>
#include <utility>

namespace krpc::simulation {

Query& Ledger::Add(Query query) {
  query.request.query_id = {.low = queries_.size()};
  return queries_.emplace_back(std::move(query));
}

void Ledger::Verdict(Query& query, const Result<admission::Schedule>& verdict) {
  Require(!std::exchange(query.has_verdict, true), query, "has two verdicts");
  if (!verdict.ok()) {
    ++tally["refused"];
    query.outcome = verdict.status();
    query.released = true;
    return;
  }
  query.has_ticket = true;
  ticket_holders_.insert(query.request.query_id);
  tickets_.Query(query.request.pool, query.request.user, 1);
  for (const admission::ScheduledHost& host : verdict->hosts) {
    Require(!drained_.contains(host.executor_id), query, "was scheduled on an executor that had drained");
    tickets_.Share(query.request.pool, host, query.request.slots_per_host, 1);
    query.parts.push_back({.host = host});
  }
}

void Ledger::TicketLost(Query& query) {
  ++tally["lost tickets"];
  ReturnTicket(query);
  for (Part& part : query.parts) MakeStray(query, part);
}

void Ledger::ItemHeard(Query& query, size_t host, const std::string& item) {
  Part& part = query.parts.at(host);
  Require(!part.result.has_value(), query, "had an item from a host that was done");
  Require(item == std::to_string(part.items_heard++), query, "had an item twice, or skipped one");
}

void Ledger::HostDone(Query& query, size_t host, const Status& status) {
  Part& part = query.parts.at(host);
  Require(!std::exchange(part.result, status).has_value(), query, "had a host done twice");
  if (status.IsNetworkError() || status.IsTimedOut()) {
    ++tally["hosts given up"];
    MakeStray(query, part);
  } else {
    Require(part.running == 0, query, "still runs on a host that is done");
  }
  if (status.ok()) {
    Require(part.succeeded == query.instances_per_host, query, "had a host succeed whose instances did not");
    Require(part.items_heard == part.items_added, query, "lost an item");
  }
  ReturnShare(query, part);
}

void Ledger::Outcome(Query& query, const Status& outcome) {
  Require(!std::exchange(query.outcome, outcome).has_value() && !query.released, query, "has two outcomes");
  ++tally[outcome.ok() ? "succeeded" : "failed"];
  if (!outcome.ok()) return;
  for (const Part& part : query.parts) {
    Require(part.result.has_value() && (part.result->ok() || query.met_its_limit), query,
            "succeeded although a host had not");
  }
}

void Ledger::Released(Query& query) {
  Require(!std::exchange(query.released, true), query, "was released twice");
  Require(query.outcome.has_value(), query, "was released without an outcome");
  for (const Part& part : query.parts) Require(part.result.has_value(), query, "was released before a host was done");
  ReturnTicket(query);
}

void Ledger::CoordinatorCrashed(const Process& coordinator) {
  for (Query& query : queries_) {
    if (query.coordinator != &coordinator || query.released) continue;
    ReturnTicket(query);
    for (Part& part : query.parts) MakeStray(query, part);
  }
}

void Ledger::Started(Query& query, size_t host, const UniqueId& executor) {
  Part& part = query.parts.at(host);
  Require(!std::exchange(part.started, true), query, "started twice on a host");
  Require(executor == part.host.executor_id, query, "started on an executor that it was not scheduled on");
  Require(part.stray || !part.result.has_value(), query, "started on a host that had said it never would");
  part.running = query.instances_per_host;
  with_strays_.HostMemory(part.host, 1);
  CountAsRunning(query, part, !part.stray || !excuses_strays_);
  if (part.stray) ExpectStop(query, part);
}

void Ledger::InstanceEnded(Query& query, size_t host, bool succeeded) {
  Part& part = query.parts.at(host);
  part.succeeded += succeeded ? 1 : 0;
  if (--part.running > 0) return;
  with_strays_.HostMemory(part.host, -1);
  CountAsRunning(query, part, false);
}

void Ledger::Drained(const UniqueId& executor) {
  ++tally["drains acknowledged"];
  drained_.insert(executor);
  for (const UniqueId& id : ticket_holders_) {
    for (const Part& part : Find(id).parts) {
      Require(part.host.executor_id != executor || !part.has_ticket, Find(id), "holds an executor that has drained");
    }
  }
}

void Ledger::ControllerRestarted() {
  is_first_controller_ = false;
  last_booked_.clear();
}

void Ledger::CheckBooks(const admission::ControllerSnapshot& books) {
  ++audits_;
  Usage usage(world_, limits, "the controller's books");
  std::map<UniqueId, const admission::QuerySnapshot*> running;
  for (const admission::QuerySnapshot& query : books.queries) {
    const Query& truth = Find(query.query_id);
    const uint64_t last_booked = std::exchange(last_booked_[query.query_id], audits_);
    Require(last_booked == 0 || last_booked + 1 == audits_ || !truth.released || truth.parts.empty(), truth,
            "has come back into the controller's books after its release");
    if (query.running) {
      running[query.query_id] = &query;
      usage.Query(query.pool, query.user, 1);
    } else {
      usage.Queued(query.pool);
      if (is_first_controller_) usage.User(query.pool, query.user, 1);
    }
    for (const admission::ScheduledHost& host : query.hosts) usage.Share(query.pool, host, query.slots_per_host, 1);
  }
  const auto matches = [&](const auto& totals) { return usage.Matches(totals); };
  if (!std::ranges::all_of(books.pools, matches) || !std::ranges::all_of(books.executors, matches)) {
    world_.Violate("the controller's totals are not the sums over its queries");
  }
  if (books.recovering) return;
  for (const UniqueId& id : ticket_holders_) {
    const auto booked = running.find(id);
    const auto is_booked = [&](const Part& part) {
      return !part.has_ticket || std::ranges::binary_search(booked->second->hosts, part.host.executor_id, {},
                                                            &admission::ScheduledHost::executor_id);
    };
    Require(booked != running.end() && std::ranges::all_of(Find(id).parts, is_booked), Find(id),
            "has a ticket for more than is in the controller's books");
  }
}

void Ledger::CheckAllEnded() {
  for (const Query& query : queries_) {
    Require(query.released || !query.coordinator->alive, query, "has not ended");
    for (const Part& part : query.parts) Require(part.running == 0, query, "is still running");
  }
}

void Ledger::Require(bool condition, const Query& query, const char* otherwise) {
  if (!condition) world_.Violate("query " + std::to_string(query.request.query_id.low) + " " + otherwise);
}

void Ledger::ReturnShare(Query& query, Part& part) {
  if (!std::exchange(part.has_ticket, false)) return;
  tickets_.Share(query.request.pool, part.host, query.request.slots_per_host, -1);
}

void Ledger::ReturnTicket(Query& query) {
  if (!std::exchange(query.has_ticket, false)) return;
  ticket_holders_.erase(query.request.query_id);
  tickets_.Query(query.request.pool, query.request.user, -1);
  for (Part& part : query.parts) ReturnShare(query, part);
}

void Ledger::CountAsRunning(Query& query, Part& part, bool counts) {
  if (std::exchange(part.counts_as_running, counts) == counts) return;
  const int sign = counts ? 1 : -1;
  running_.Share(query.request.pool, part.host, query.request.slots_per_host, sign);
  const bool is_first_or_last = counts ? query.running_parts++ == 0 : --query.running_parts == 0;
  if (is_first_or_last) running_.Query(query.request.pool, query.request.user, sign);
}

void Ledger::MakeStray(Query& query, Part& part) {
  if (std::exchange(part.stray, true) || part.running == 0) return;
  if (excuses_strays_) CountAsRunning(query, part, false);
  ExpectStop(query, part);
}

void Ledger::ExpectStop(Query& query, Part& part) {
  ++tally["strays"];
  world_.After(control::NodeOptions().lease + 10ms, [this, &query, &part] {
    Require(part.running == 0 || part.told_to_stop, query, "has been a stray for a lease, and was not told to stop");
  });
}

}  // namespace krpc::simulation
