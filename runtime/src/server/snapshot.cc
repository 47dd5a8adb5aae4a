#include "server/snapshot.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "server/server_core.h"

namespace krpc::internal {
namespace {

// Counts the calls in flight, and describes only the oldest, as there may be millions.
class CallCensus {
 public:
  explicit CallCensus(size_t max_listed) : max_listed_(max_listed) {}

  void Add(const InboundCall& call) {
    ++counts_[&call.method()];
    if (oldest_.size() == max_listed_) {
      if (oldest_.empty() || call.GetTimeReceived() >= oldest_.rbegin()->first) return;
      oldest_.erase(std::prev(oldest_.end()));
    }
    oldest_.emplace(call.GetTimeReceived(), call.Describe());
  }

  size_t CountOf(const HostedMethod& method) { return counts_[&method]; }

  void MoveTo(std::vector<ServerStats::Call>& calls) {
    for (auto& [received, call] : oldest_) calls.push_back(std::move(call));
  }

 private:
  const size_t max_listed_;
  std::unordered_map<const HostedMethod*, size_t> counts_;
  std::multimap<TimePoint, ServerStats::Call> oldest_;
};

}  // namespace

ServerStats TakeSnapshot(ServerCore& server, size_t max_listed) {
  std::vector<std::shared_ptr<Session>> sessions = server.sessions().All();
  ServerStats stats{.connection_count = sessions.size(),
                    .open_calls = server.drain().open_calls(),
                    .memory_bytes = server.request_budget()->bytes_in_use() + server.answer_budget()->bytes_in_use()};
  CallCensus census(max_listed);
  std::ranges::sort(sessions, {}, &Session::opened);
  for (const std::shared_ptr<Session>& session : sessions) {
    session->ForEachCall([&census](const InboundCall& call) { census.Add(call); });
    if (stats.connections.size() < max_listed) stats.connections.push_back(session->Describe());
  }
  census.MoveTo(stats.calls_in_flight);

  if (server.options().collect_metrics) {
    std::vector<const HostedMethod*> methods = server.methods();
    std::ranges::sort(methods, {}, [](const HostedMethod* it) { return std::tie(it->host->name(), it->name); });
    for (const HostedMethod* method : methods) {
      stats.methods.push_back(method->meter.Read(method->host->name(), method->name));
      stats.methods.back().calls_in_flight = census.CountOf(*method);
      method->meter.slow_calls.AppendTo(stats.slow_calls);
    }
    stats.methods.push_back(server.other_calls().Read(MethodStats::kOther, MethodStats::kOther));
    std::ranges::sort(stats.slow_calls, std::greater(), &ServerStats::Call::answered);
  }
  stats.taken = server.loops().Now();  // Last, so that nothing is newer.
  return stats;
}

}  // namespace krpc::internal
