#include "query/dispatcher.h"

#include <algorithm>

#include "files/infer.h"
#include "query/results.h"

namespace krpc::daemon {
namespace {

catalog::Session FrontendSession(const SessionPB& session, const QueryOptions& options, uint64_t executors) {
  catalog::Session names;
  if (!session.database().empty()) names.database = session.database();
  catalog::PlanOptionsPB& planning = names.plan_options;
  planning.set_expected_instances(std::min(executors, options.max_executors.value_or(executors)) *
                                  options.instances_per_host);
  if (options.broadcast_limit) planning.set_broadcast_limit_bytes(*options.broadcast_limit);
  planning.set_disable_runtime_filters(!options.runtime_filters);
  return names;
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
  catalog::Session names = FrontendSession(session, *options, queries_.expected_executors());
  Result<catalog::ExecRequestPB> request = frontend_.CreateExecRequest(statement.request().sql(), names);
  KRPC_RETURN_IF_ERROR(request.status());
  if (request->ddl().create_table().table().external()) {
    KRPC_RETURN_IF_ERROR(
        exec::InferColumns(request->mutable_ddl()->mutable_create_table()->mutable_table(), statement.stop_token()));
  }
  if (statement.stop_token().stop_requested()) return Cancelled();

  if (request->has_query() || request->has_explain_analyze()) {
    KRPC_RETURN_IF_ERROR(RunQuery(*std::move(request), names, *options, statement));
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

Status Dispatcher::RunQuery(catalog::ExecRequestPB request, const catalog::Session& names, const QueryOptions& options,
                            Statement& statement) {
  const bool analyze = request.has_explain_analyze();
  const auto replan = [&] { return TakePlan(frontend_.CreateExecRequest(statement.request().sql(), names)); };
  return queries_.Run({.plan = *TakePlan(std::move(request)), .options = options, .analyze = analyze, .replan = replan},
                      statement);
}

}  // namespace krpc::daemon
