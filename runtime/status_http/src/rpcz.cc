#include "rpcz.h"

#include <array>
#include <cmath>
#include <string>
#include <utility>

namespace krpc::internal {
namespace {

using Bytes = StatusCell::Bytes;

StatusCell MeanOf(const TimeHistogram& times) {
  return times.count() == 0 ? StatusCell() : StatusCell(times.sum / static_cast<double>(times.count()));
}

StatusCell QuantileOf(const TimeHistogram& times, double quantile) {
  if (times.count() == 0) return {};
  const Duration bound = times.QuantileBound(quantile);
  return bound == kNoTimeout ? StatusCell::Seconds(HUGE_VAL) : StatusCell::Seconds(bound);
}

StatusCell ErrorsOf(const MethodStats& method) {
  StatusTable errors{.columns = {"count", "kind"}};
  for (const auto& [kind, count] : method.errors) errors.rows.push_back({count, kind});
  return StatusCell(std::move(errors));
}

StatusCell TraceOf(const ServerStats::Call& call) {
  StatusTable trace{.columns = {"time", "text"}};
  for (const ServerStats::TraceLine& line : call.trace) trace.rows.push_back({line.time - call.received, line.text});
  return StatusCell(std::move(trace));
}

StatusCell TimeoutOf(const ServerStats::Call& call) {
  return call.deadline == kNoDeadline ? StatusCell() : StatusCell(call.deadline - call.received);
}

StatusCell HandlerTimeOf(const ServerStats::Call& call, TimePoint end) {
  return call.started ? StatusCell(end - *call.started) : StatusCell();
}

std::string ShownOf(size_t shown, size_t total) {
  return shown >= total ? "" : std::to_string(shown) + " of " + std::to_string(total) + " are listed.";
}

StatusTable MethodsTable(const ServerStats& stats) {
  StatusTable table{"methods",
                    {"service", "method", "calls", "in_flight", "errors", "request_bytes", "response_bytes",
                     "queue_mean", "queue_p99", "handler_mean", "handler_p99", "last_error"}};
  table.note = stats.methods.empty() ? "Set ServerOptions::collect_metrics to see methods, traces and slow calls."
                                     : "Those that have been called. A percentile is the upper bound of its bucket.";
  for (const ServerStats::Method& it : stats.methods) {
    if (it.calls == 0 && it.calls_in_flight == 0) continue;
    table.rows.push_back({it.service, it.method, it.calls, it.calls_in_flight, ErrorsOf(it), Bytes{it.request_bytes},
                          Bytes{it.response_bytes}, MeanOf(it.queue_time), QuantileOf(it.queue_time, 0.99),
                          MeanOf(it.handler_time), QuantileOf(it.handler_time, 0.99), it.last_error});
  }
  return table;
}

StatusTable InFlightTable(const ServerStats& stats) {
  StatusTable table{"calls_in_flight",
                    {"service", "method", "caller", "user", "request_bytes", "timeout", "queue_time", "handler_time",
                     "trace", "messages_read", "messages_written"}};
  size_t total = 0;
  for (const ServerStats::Method& method : stats.methods) total += method.calls_in_flight;
  table.note = ShownOf(stats.calls_in_flight.size(), total);
  for (const ServerStats::Call& it : stats.calls_in_flight) {
    table.rows.push_back({it.service, it.method, it.remote_address.ToString(), it.user, Bytes{it.request_bytes},
                          TimeoutOf(it), it.started.value_or(stats.taken) - it.received, HandlerTimeOf(it, stats.taken),
                          TraceOf(it), it.messages ? StatusCell(it.messages->read) : StatusCell(),
                          it.messages ? StatusCell(it.messages->written) : StatusCell()});
  }
  return table;
}

StatusTable SlowCallsTable(const ServerStats& stats) {
  StatusTable table{"slow_calls",
                    {"service", "method", "caller", "user", "request_bytes", "timeout", "queue_time", "handler_time",
                     "ago", "trace", "error"}};
  for (const ServerStats::Call& it : stats.slow_calls) {
    const TimePoint answered = it.answered.value_or(stats.taken);
    table.rows.push_back({it.service, it.method, it.remote_address.ToString(), it.user, Bytes{it.request_bytes},
                          TimeoutOf(it), it.started.value_or(answered) - it.received, HandlerTimeOf(it, answered),
                          stats.taken - answered, TraceOf(it), it.error});
  }
  return table;
}

const char* ProofOf(const std::optional<RemoteUser>& user) {
  constexpr std::array kProofs = {"none", "Kerberos", "token", "certificate"};
  if (!user) return "negotiating";
  return user->unix_uid() ? "kernel" : kProofs.at(user->authenticated_by());
}

StatusTable ConnectionsTable(const ServerStats& stats) {
  StatusTable table{"connections",
                    {"caller", "user", "authentication", "encrypted", "age", "calls", "in_flight", "unsent_bytes"}};
  table.note = ShownOf(stats.connections.size(), stats.connection_count);
  for (const ServerStats::Connection& it : stats.connections) {
    table.rows.push_back({it.remote_address.ToString(), it.user ? StatusCell(it.user->username()) : StatusCell(),
                          ProofOf(it.user), it.encrypted, stats.taken - it.opened, it.calls, it.calls_in_flight,
                          Bytes{it.unsent_bytes}});
  }
  return table;
}

}  // namespace

std::vector<StatusTable> RpczTables(const ServerStats& stats) {
  return {MethodsTable(stats), InFlightTable(stats), SlowCallsTable(stats), ConnectionsTable(stats)};
}

std::vector<StatusTable> RpczTables(const ClientStats& stats) {
  StatusTable methods{"outgoing_methods",
                      {"service", "method", "calls", "errors", "request_bytes", "response_bytes", "latency_mean",
                       "latency_p99", "last_error"}};
  for (const ClientStats::Method& it : stats.methods) {
    methods.rows.push_back({it.service, it.method, it.calls, ErrorsOf(it), Bytes{it.request_bytes},
                            Bytes{it.response_bytes}, MeanOf(it.latency), QuantileOf(it.latency, 0.99), it.last_error});
  }
  StatusTable connections{"outgoing_connections",
                          {"server", "plane", "established", "encrypted", "in_flight", "unsent_bytes"}};
  connections.note = ShownOf(stats.connections.size(), stats.connection_count);
  for (const ClientStats::Connection& it : stats.connections) {
    connections.rows.push_back(
        {it.address.ToString(), it.plane, it.established, it.encrypted, it.calls_in_flight, Bytes{it.unsent_bytes}});
  }
  StatusTable addresses{"outgoing_addresses", {"server", "plane", "state", "in_flight", "failures", "last_error"}};
  for (const ClientStats::Destination& it : stats.destinations) {
    addresses.rows.push_back({it.address.ToString(), it.plane, std::string(ToString(it.state)), it.calls_in_flight,
                              it.failures, it.last_error});
  }
  return {std::move(methods), std::move(connections), std::move(addresses)};
}

}  // namespace krpc::internal
