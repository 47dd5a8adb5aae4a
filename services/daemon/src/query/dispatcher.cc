#include "query/dispatcher.h"

#include <algorithm>

#include "duck/database.h"
#include "files/infer.h"
#include "files/paths.h"
#include "query/results.h"

namespace krpc::daemon {
namespace {

catalog::PlanOptionsPB PlanOptionsOf(const QueryOptions& options, uint64_t executors) {
  catalog::PlanOptionsPB planning;
  planning.set_expected_instances(std::min(executors, options.max_executors.value_or(executors)) *
                                  options.instances_per_host);
  if (options.broadcast_limit) planning.set_broadcast_limit_bytes(*options.broadcast_limit);
  planning.set_disable_runtime_filters(!options.runtime_filters);
  return planning;
}

Result<catalog::QueryPlanPB> TakePlan(Result<catalog::ExecRequestPB> request) {
  KRPC_RETURN_IF_ERROR(request.status());
  if (request->has_query()) return std::move(*request->mutable_query());
  if (request->has_explain_analyze()) return std::move(*request->mutable_explain_analyze());
  return Status::Aborted("the catalog changed while the query was starting");
}

}  // namespace

Result<SessionPB> Dispatcher::Run(Statement& statement) {
  SessionPB session = statement.request().session();
  const Result<QueryOptions> options = OptionsOf(session, defaults_);
  KRPC_RETURN_IF_ERROR(options.status());
  catalog::Session names;
  if (!session.database().empty()) names.database = session.database();
  const catalog::PlanOptionsPB planning = PlanOptionsOf(*options, queries_.expected_executors());
  const auto plan = [&] { return frontend_.CreateExecRequest(statement.request().sql(), names, planning); };
  Result<catalog::ExecRequestPB> request = plan();
  KRPC_RETURN_IF_ERROR(request.status());
  if (request->ddl().create_table().table().external()) {
    catalog::TablePB* const table = request->mutable_ddl()->mutable_create_table()->mutable_table();
    const auto check = [this](const std::string& location) {
      const Result<std::string> path = exec::files::LocalPath(location);
      return path.ok() ? exec::CheckNoSecrets(*path, secret_files_) : Status::OK();
    };
    KRPC_RETURN_IF_ERROR(check(table->location()));
    for (const catalog::DataFilePB& file : request->files()) KRPC_RETURN_IF_ERROR(check(file.path()));
    KRPC_RETURN_IF_ERROR(exec::InferColumns(table, request->files(), statement.stop_token()));
  }
  if (statement.stop_token().stop_requested()) return Cancelled();

  if (request->has_query() || request->has_explain_analyze()) {
    const bool analyze = request->has_explain_analyze();
    const auto replan = [&] { return TakePlan(plan()); };
    KRPC_RETURN_IF_ERROR(queries_.Run(
        {.plan = *TakePlan(std::move(request)), .options = *options, .analyze = analyze, .replan = replan}, statement));
  } else if (request->has_set_option()) {
    KRPC_RETURN_IF_ERROR(request->set_option().name().empty() ? SendText(ListOptions(*options), statement)
                                                              : SetOption(request->set_option(), session));
  } else {
    const Result<catalog::TextResultPB> result = frontend_.Execute(*request, names);
    KRPC_RETURN_IF_ERROR(result.status());
    KRPC_RETURN_IF_ERROR(SendText(*result, statement));
  }
  session.set_database(names.database);
  return session;
}

}  // namespace krpc::daemon
