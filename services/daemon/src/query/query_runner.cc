#include "query/query_runner.h"

#include <glog/logging.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/user_code.h"
#include "catalog/frontend_core.h"
#include "query/profile.h"
#include "query/results.h"
#include "query/write_folder.h"
#include "schedule/plan_check.h"
#include "schedule/scheduler.h"

namespace krpc::daemon {
namespace {

constexpr int kMaxAttempts = 3;

constexpr uint64_t kMebibyte = uint64_t{1} << 20;
constexpr uint64_t kLeastMemory = 64 * kMebibyte;

// Rough, as a query that needs more spills.
uint64_t EstimateMemory(const catalog::QueryPlanPB& plan, uint64_t instances_per_host) {
  uint64_t file_bytes = 0;
  for (const catalog::FragmentPB& fragment : plan.fragments()) {
    for (const catalog::InputPB& input : fragment.inputs()) {
      for (const catalog::ScanRangePB& range : input.scan().ranges()) file_bytes += range.bytes();
    }
  }
  return (256 + 256 * instances_per_host) * kMebibyte + std::min(file_bytes, 8192 * kMebibyte);
}

admission::Request RequestFor(const catalog::QueryPlanPB& plan, const QueryOptions& options) {
  const uint64_t memory = options.memory_limit.value_or(EstimateMemory(plan, options.instances_per_host));
  const uint64_t hosts = exec::UsefulHosts(plan);
  return {.query_id = UniqueId::Random(),
          .pool = options.pool,
          .memory_per_host_bytes = memory,
          .min_memory_per_host_bytes = std::min(memory, kLeastMemory),
          .slots_per_host = static_cast<int>(std::min(hosts, options.instances_per_host)),
          .max_hosts = static_cast<int>(std::min(hosts, options.max_executors.value_or(hosts)))};
}

}  // namespace

// One try at a query, from its admission to its last row or its commit.
class QueryRunner::Attempt {
 public:
  Attempt(QueryRunner& runner, Query& query, Statement& statement)
      : runner_(runner), query_(query), statement_(statement) {}

  // Takes the query's plan.
  Status Run(const std::vector<UniqueId>& excluded) {
    KRPC_RETURN_IF_ERROR(exec::CheckPlan(query_.plan));
    KRPC_RETURN_IF_ERROR(Start(excluded));
    const catalog::QueryPlanPB& plan = execution_->layout().plan();
    if (!query_.analyze && !plan.has_write()) SendColumns(plan, statement_);
    const Status outcome = execution_->Run(statement_.stop_token(), [this](const exchange::Batch& batch) {
      if (query_.analyze) return Status::OK();
      has_sent_rows_ = true;
      return SendBatch(batch, statement_);
    });
    // The folder is not removed from under those who still write in it.
    if (folder_) execution_->AwaitExecutors();
    if (outcome.IsNetworkError()) {
      return outcome.Prepend(
          "a daemon has died or is out of reach, so the query has failed. It changed nothing, and can be run again");
    }
    KRPC_RETURN_IF_ERROR(outcome);

    const Result<std::string> summary = folder_ ? Commit() : std::string();
    KRPC_RETURN_IF_ERROR(summary.status());
    const ProfilePB profile = ProfileOf(execution_->layout(), execution_->query()->Progress());
    statement_.SetProfile(profile);
    if (query_.analyze) return SendProfile(profile, statement_);
    return folder_ ? SendText(catalog::internal::SummaryRow(*summary), statement_) : Status::OK();
  }

  // After a failure: the executors without which it is worth running again.
  std::vector<UniqueId> ExecutorsToAvoid() const {
    return execution_ == nullptr || has_sent_rows_ ? std::vector<UniqueId>() : execution_->UnreachedExecutors();
  }

 private:
  Status Start(const std::vector<UniqueId>& excluded) {
    admission::Request request = RequestFor(query_.plan, query_.options);
    request.user = statement_.user();
    request.excluded = excluded;
    std::unique_lock lock(runner_.mutex_);
    runner_.running_.at(&statement_).id = request.query_id;
    lock.unlock();
    const auto on_queued = [this](const std::string& reason) {
      ProgressPB queued;
      queued.set_stage(ProgressPB::QUEUED);
      queued.set_queued_reason(reason);
      statement_.SetProgress([queued] { return queued; });
    };
    Result<admission::Ticket> ticket =
        runner_.admission_.Admit(request, {.stop_token = statement_.stop_token(), .on_queued = on_queued});
    if (statement_.stop_token().stop_requested()) return Cancelled();
    KRPC_RETURN_IF_ERROR(ticket.status().Prepend("the query was not admitted"));
    if (request.max_hosts == admission::kAllHosts) runner_.expected_executors_ = ticket->schedule().hosts.size();

    if (query_.plan.has_write()) {
      const catalog::WritePB& write = query_.plan.write();
      KRPC_RETURN_IF_ERROR(folder_.emplace(write.folder()).Create(write.commit().has_create()));
    }
    Result<std::unique_ptr<QueryExecution>> execution =
        QueryExecution::Start(runner_.services_, request.query_id, std::move(query_.plan), *std::move(ticket),
                              query_.options.instances_per_host);
    KRPC_RETURN_IF_ERROR(execution.status());
    execution_ = *std::move(execution);
    // Weak, since dropping the query is what cancels it.
    statement_.SetProgress([weak = std::weak_ptr(execution_->query())] {
      const std::shared_ptr<control::Query> query = weak.lock();
      return ProgressOf(query != nullptr ? query->Progress() : std::vector<control::HostProgress>());
    });
    return Status::OK();
  }

  Result<std::string> Commit() {
    if (statement_.stop_token().stop_requested()) return Cancelled();
    const Written written = execution_->TotalWritten();
    catalog::UpdateCatalogRequestPB commit = execution_->layout().plan().write().commit();
    commit.set_file_count(written.files);
    const Result<catalog::ChangeOutcome> committed = runner_.catalog_.UpdateCatalog(commit);
    KRPC_RETURN_IF_ERROR(committed.status());
    // With IF NOT EXISTS, another may have taken the name meanwhile.
    if (committed->skipped) return committed->summary;
    return "Inserted " + std::to_string(written.rows) + (written.rows == 1 ? " row." : " rows.");
  }

  QueryRunner& runner_;
  Query& query_;
  Statement& statement_;

  std::optional<WriteFolder> folder_;
  std::unique_ptr<QueryExecution> execution_;
  bool has_sent_rows_ = false;
};

Status QueryRunner::Run(Query query, Statement& statement) {
  statement.SetStallCheck([this, seconds = query.options.reader_timeout_seconds](Duration stalled) {
    if (stalled < std::chrono::seconds(seconds) || !admission_.Snapshot().has_queued) return Status::OK();
    return Status::TimedOut("the query was cancelled, as its client took no rows for " + std::to_string(seconds) +
                            " s while other queries were queued. SET reader_timeout_seconds changes that time");
  });
  std::unique_lock lock(mutex_);
  running_[&statement] = {.user = statement.user(),
                          .sql = statement.request().sql().substr(0, 1000),
                          .planned = std::chrono::steady_clock::now()};
  lock.unlock();
  Status outcome;
  try {
    outcome = RunUntilStarted(std::move(query), statement);
  } catch (...) {
    outcome = internal::HideCurrentException("the coordinator");
  }
  lock.lock();
  running_.erase(&statement);
  ++(outcome.ok() ? succeeded_ : failed_);
  return outcome;
}

// Admission hears of an executor's death only after some seconds. The queries that it places there meanwhile have lost
// nothing, so they go on to the other executors.
Status QueryRunner::RunUntilStarted(Query query, Statement& statement) {
  std::vector<UniqueId> excluded;
  for (int attempts = 1;; ++attempts) {
    Attempt attempt(*this, query, statement);
    Status outcome = attempt.Run(excluded);
    if (!outcome.IsNetworkError() || attempts == kMaxAttempts) return outcome;
    const std::vector<UniqueId> unreached = attempt.ExecutorsToAvoid();
    if (unreached.empty()) return outcome;
    LOG(WARNING) << "Running a query again without an executor that it could not start on: " << outcome;
    excluded.insert(excluded.end(), unreached.begin(), unreached.end());
    Result<catalog::QueryPlanPB> plan = query.replan();
    KRPC_RETURN_IF_ERROR(plan.status());
    query.plan = *std::move(plan);
  }
}

RunnerSnapshot QueryRunner::Snapshot() const {
  const std::lock_guard lock(mutex_);
  RunnerSnapshot snapshot = {.succeeded = succeeded_, .failed = failed_};
  for (const auto& [statement, query] : running_) snapshot.queries.emplace_back(query).progress = statement->Progress();
  std::ranges::sort(snapshot.queries, {}, &QuerySnapshot::planned);
  return snapshot;
}

}  // namespace krpc::daemon
