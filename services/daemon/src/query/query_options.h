// The options that SET changes for a session's queries.
#pragma once

#include <krpc/catalog/internal/hosting.pb.h>
#include <krpc/daemon/sql_service.pb.h>
#include <krpc/result.h>

#include <cstdint>
#include <optional>
#include <string>

namespace krpc::daemon {

struct QueryOptions {
  // Bytes on each executor. Unset means an estimate from the size of the query's files.
  std::optional<uint64_t> memory_limit{};

  // The instances, each a thread, that a fragment has on each executor.
  uint64_t instances_per_host = 1;

  // Unset means all that can be kept busy.
  std::optional<uint64_t> max_executors{};

  // As in PlanOptionsPB.
  std::optional<uint64_t> broadcast_limit{};
  bool runtime_filters = true;

  // How long its client may take no rows while other queries are queued. A third of admission's default time-out.
  uint64_t reader_timeout_seconds = 20;

  // Empty means admission's first.
  std::string pool{};
};

// `defaults` with what the session has set. A client keeps its session, so that is checked each time.
Result<QueryOptions> OptionsOf(const SessionPB& session, QueryOptions defaults);

// Sets or resets one option.
Status SetOption(const catalog::SetOptionPB& change, SessionPB& session);

// The name, value and meaning of each.
catalog::TextResultPB ListOptions(const QueryOptions& options);

}  // namespace krpc::daemon
