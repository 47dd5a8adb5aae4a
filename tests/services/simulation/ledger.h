// What really happens to each query, as told by the engines and the coordinators' own code, and the rules for it.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "simulation/usage.h"

namespace krpc::simulation {

// A query on one host.
struct Part {
  admission::ScheduledHost host;
  bool has_ticket = true;
  bool started = false;
  size_t running = 0;
  size_t succeeded = 0;
  bool told_to_stop = false;
  // Its coordinator has died, lost the ticket or given up on the host, so admission may give its share away.
  bool stray = false;
  bool counts_as_running = false;
  size_t items_added = 0;
  size_t items_heard = 0;
  std::optional<Status> result{};
};

struct Query {
  admission::Request request;
  size_t instances_per_host = 1;
  size_t context_bytes = 0;
  Duration longest_run{};
  bool may_fail = false;
  const Process* coordinator = nullptr;

  bool has_verdict = false;
  bool has_ticket = false;
  bool met_its_limit = false;
  std::vector<Part> parts{};
  size_t running_parts = 0;
  std::optional<Status> outcome{};
  bool released = false;
};

class Ledger {
 public:
  // Unless `excuses_strays`, they count towards every limit, and not only the memory of their host.
  Ledger(World& world, bool excuses_strays) : world_(world), excuses_strays_(excuses_strays) {}

  Query& Add(Query query);
  Query& Find(const UniqueId& id) { return queries_.at(id.low); }

  // From coordinators.
  void Verdict(Query& query, const Result<admission::Schedule>& verdict);
  void TicketLost(Query& query);
  void ItemHeard(Query& query, size_t host, const std::string& item);
  void HostDone(Query& query, size_t host, const Status& status);
  void Outcome(Query& query, const Status& outcome);
  void Released(Query& query);
  void CoordinatorCrashed(const Process& coordinator);

  // From executors.
  void Started(Query& query, size_t host, const UniqueId& executor);
  void InstanceEnded(Query& query, size_t host, bool succeeded);
  void Drained(const UniqueId& executor);

  void ControllerRestarted();
  void CheckBooks(const admission::ControllerSnapshot& books);
  void CheckAllEnded();

  Limits limits;
  // How often each thing of note has happened.
  std::map<std::string, uint64_t> tally;

 private:
  void Require(bool condition, const Query& query, const char* otherwise);
  void ReturnShare(Query& query, Part& part);
  void ReturnTicket(Query& query);
  void CountAsRunning(Query& query, Part& part, bool counts);
  void MakeStray(Query& query, Part& part);
  void ExpectStop(Query& query, Part& part);

  World& world_;
  const bool excuses_strays_;
  std::deque<Query> queries_;
  std::set<UniqueId> ticket_holders_;
  std::set<UniqueId> drained_;
  // Only the first can promise that a user's running and queued queries together are within the quota.
  bool is_first_controller_ = true;
  uint64_t audits_ = 0;
  // The last audit that found each query with the present controller.
  std::map<UniqueId, uint64_t> last_booked_;
  Usage tickets_{world_, limits, "tickets"};
  Usage running_{world_, limits, "running instances"};
  Usage with_strays_{world_, limits, "running instances and strays"};
};

}  // namespace krpc::simulation
