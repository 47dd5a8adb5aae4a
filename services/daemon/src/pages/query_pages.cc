#include <chrono>

#include "pages/pages.h"
#include "pages/readings.h"

namespace krpc::daemon {
namespace {

std::vector<Reading> WithExchange(std::vector<Reading> readings, const NodeParts& parts) {
  const exchange::StreamStats streams = parts.streams.GetStats();
  const exchange::FilterStats filters = parts.filters.GetStats();
  const std::initializer_list<Reading> more = {
      {"stream_receivers", streams.receivers, "Receivers that are open."},
      {"stream_early_senders", streams.early_senders, "Senders that wait for their receivers to open."},
      {"stream_uncopied_bytes", streams.uncopied_bytes, "Batches that stay in the frames that they came in."},
      {"filter_queries", filters.queries, "Queries that have runtime filters here."},
      {"filter_reserved_bytes", filters.reserved_bytes, "Memory kept for their filters."},
      {"filters_sent_total", filters.sent, "Calls that carried a filter or a part of one."},
      {"filters_sent_bytes_total", filters.sent_bytes, "The size of what they carried."},
      {"filters_lost_total", filters.undelivered, "Filters that went unused.", {{"cause", "undelivered"}}},
      {"filters_lost_total", filters.unreadable, "Filters that went unused.", {{"cause", "unreadable"}}},
      {"filters_lost_total", filters.too_large, "Filters that went unused.", {{"cause", "too_large"}}},
  };
  readings.insert(readings.end(), more);
  return readings;
}

std::vector<Reading> ExecutorReadings(const control::NodeStats& node, exec::EngineStats engine) {
  std::vector<Reading> readings = {
      {"executing_queries", node.executing_queries, "Queries that have an instance here, or a last report to make."},
      {"executing_limit_bytes", node.memory_bytes, "The sum of the memory limits of those that have an instance."},
      {"running_instances", engine.instances, "Instances of fragments."},
      {"open_databases", engine.databases, "DuckDB databases that queries hold."},
      {"join_builds", engine.builds, "Build sides of joins that queries hold."},
      {"failed_instances_total", engine.instances_failed, "Instances that have failed."},
      {"stopped_instances_total", engine.instances_stopped, "Instances that were cancelled, or no longer needed."},
      {"filtered_rows_total", engine.rows_filtered, "Rows that runtime filters dropped."},
  };
  const google::protobuf::OneofDescriptor& sinks = *catalog::FragmentPB::descriptor()->FindOneofByName("sink");
  for (int i = 0; i < sinks.field_count(); ++i) {
    readings.push_back({"instances_total",
                        engine.finished[sinks.field(i)->number()],
                        "Instances that have succeeded.",
                        {{"sink", std::string(sinks.field(i)->name())}}});
  }
  return readings;
}

std::vector<Reading> CoordinatorReadings(const control::NodeStats& node, const admission::ClientSnapshot& admission,
                                         const RunnerSnapshot& runner) {
  return {
      {"open_statements", node.client_requests, "Statements that run, or that their clients have not closed."},
      {"queries", runner.queries.size(), "Queries that are queued or running."},
      {"admission_requests", admission.queries.size(), "Queries that await admission, or have not released it."},
      {"coordinated_queries", node.coordinated_queries, "Queries that some executor is not done with."},
      {"queries_total", runner.succeeded, "Queries that have ended.", {{"outcome", "succeeded"}}},
      {"queries_total", runner.failed, "Queries that have ended.", {{"outcome", "failed"}}},
  };
}

StatusTable QueriesTable(const RunnerSnapshot& runner, bool shows_sql) {
  const TimePoint now = std::chrono::steady_clock::now();
  StatusTable table{"queries", {"id", "user", "state", "age", "instances", "finished", "rows", "waiting_for", "sql"}};
  if (!shows_sql) table.note = "Their SQL is left out, as more users can read this page than can run statements.";
  for (const QuerySnapshot& it : runner.queries) {
    const ProgressPB& progress = it.progress;
    table.rows.push_back({it.id.ToString(), it.user, progress.stage() == ProgressPB::RUNNING ? "running" : "queued",
                          now - it.planned, progress.instances(), progress.finished_instances(),
                          progress.rows_produced(), progress.queued_reason(), shows_sql ? it.sql : StatusCell()});
  }
  return table;
}

}  // namespace

void AddExecutorPage(StatusServer& status, NodeParts parts, const exec::Engine& engine) {
  const auto read = [parts, &engine] {
    return WithExchange(ExecutorReadings(parts.node.GetStats(), engine.stats()), parts);
  };
  AddPage(status, "queries", "What queries hold here, and the instances that have run", read);
}

void AddCoordinatorPage(StatusServer& status, NodeParts parts, const admission::AdmissionClient& admission,
                        const QueryRunner& runner, bool shows_sql) {
  const auto read = [parts, &admission, &runner] {
    return WithExchange(CoordinatorReadings(parts.node.GetStats(), admission.Snapshot(), runner.Snapshot()), parts);
  };
  AddPage(status, "queries", "Queries that are queued or running, and what they hold", read,
          [&runner, shows_sql] { return std::vector{QueriesTable(runner.Snapshot(), shows_sql)}; });
}

}  // namespace krpc::daemon
