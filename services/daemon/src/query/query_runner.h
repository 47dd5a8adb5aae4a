#pragma once

#include <krpc/admission/client.h>
#include <krpc/catalog/client.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "query/execution.h"
#include "query/query_options.h"
#include "sql/statement.h"

namespace krpc::daemon {

struct QuerySnapshot {
  // Of its latest attempt.
  UniqueId id{};
  std::string user{};
  // Its first 1,000 bytes.
  std::string sql{};
  TimePoint planned{};
  ProgressPB progress{};
};

struct RunnerSnapshot {
  // Those that are queued or running.
  std::vector<QuerySnapshot> queries{};
  uint64_t succeeded = 0;
  // Cancelled ones too.
  uint64_t failed = 0;
};

// Takes planned queries through admission, execution and commit. Any thread may call any method.
class QueryRunner {
 public:
  struct Query {
    catalog::QueryPlanPB plan;
    QueryOptions options;
    // Gives the profile in place of the rows.
    bool analyze = false;
    // Plans it again, with another folder to write in.
    std::function<Result<catalog::QueryPlanPB>()> replan;
  };

  QueryRunner(QueryServices services, admission::AdmissionClient& admission, catalog::CatalogClient& catalog)
      : services_(std::move(services)), admission_(admission), catalog_(catalog) {}

  // Blocks until it has ended. Its rows, progress and profile go to `statement`.
  Status Run(Query query, Statement& statement);

  // For planning, which comes before admission: how many the last query that could use them all was given.
  uint64_t expected_executors() const { return expected_executors_; }

  RunnerSnapshot Snapshot() const;

 private:
  class Attempt;

  Status RunUntilStarted(Query query, Statement& statement);

  const QueryServices services_;
  admission::AdmissionClient& admission_;
  catalog::CatalogClient& catalog_;

  std::atomic<uint64_t> expected_executors_ = 2;

  mutable std::mutex mutex_;
  std::map<Statement*, QuerySnapshot> running_;
  uint64_t succeeded_ = 0;
  uint64_t failed_ = 0;
};

}  // namespace krpc::daemon
