#include "catalog/frontend_core.h"

#include <krpc/io_threads.h>

#include "common/wire.h"
#include "natives.h"

namespace krpc::catalog::internal {
namespace {

// SqlText.java has the same limit, but a copy of a far longer statement could fill Java's heap before it is checked.
constexpr size_t kLongestStatement = size_t{1} << 20;

Result<TextResultPB> RowOf(const Result<ChangeOutcome>& change) {
  KRPC_RETURN_IF_ERROR(change.status());
  return SummaryRow(change->summary);
}

}  // namespace

TextResultPB SummaryRow(const std::string& summary) {
  TextResultPB result;
  result.add_columns("summary");
  result.add_rows()->add_values(summary);
  return result;
}

Result<std::unique_ptr<FrontendCore>> FrontendCore::Start(const jni::Jvm& jvm, Client& client, const Address& catalog,
                                                          const FrontendOptions& options) {
  if (options.cache_bytes < 0) return Status::InvalidArgument("cache_bytes is negative");
  KRPC_RETURN_IF_ERROR(fesupport::RegisterNatives(jvm));
  std::unique_ptr<FrontendCore> core(new FrontendCore);
  core->catalog_ = std::make_shared<CatalogClient>(client, catalog, options.catalog);
  const Result<CatalogHandlePB> handle = fesupport::Lend(core->catalog_);
  KRPC_RETURN_IF_ERROR(handle.status());
  core->handle_ = *handle;

  FrontendConfigPB config;
  *config.mutable_catalog() = *handle;
  config.set_cache_bytes(options.cache_bytes);
  config.set_shared_fetch_patience_ms(options.shared_fetch_patience / std::chrono::milliseconds(1));
  const Result<jni::JavaClass> type = jvm.FindClass("krpc.fe.JniFrontend");
  KRPC_RETURN_IF_ERROR(type.status());
  const Result<jni::JavaObject> object = type->New(config);
  KRPC_RETURN_IF_ERROR(object.status());
  jni::Method<ChangesPB, NothingPB> apply_changes;
  KRPC_RETURN_IF_ERROR(
      object->Bind({{"createExecRequest", &core->create_exec_request_}, {"applyChanges", &apply_changes}}));

  KRPC_RETURN_IF_ERROR(
      core->catalog_->Subscribe([apply_changes](const ChangesPB& changes) { return apply_changes(changes).status(); }));
  return core;
}

FrontendCore::~FrontendCore() { fesupport::TakeBack(handle_); }

Result<ExecRequestPB> FrontendCore::CreateExecRequest(std::string_view sql, const Session& session,
                                                      const PlanOptionsPB& planning) {
  if (IoThreads::OnIoThread()) {
    return Status(StatusCode::kIllegalState, "the front end blocks, so an I/O thread may not call it",
                  Execution::kNotRun);
  }
  if (sql.size() > kLongestStatement) {
    return Status(StatusCode::kInvalidArgument,
                  "the statement is too long: the limit is " + std::to_string(kLongestStatement) + " bytes",
                  Execution::kNotRun);
  }
  StatementPB statement;
  statement.set_sql(std::string(sql));
  statement.set_database(session.database);
  *statement.mutable_plan_options() = planning;
  Result<ExecRequestPB> request = create_exec_request_(statement);
  const Status status = request.ok() ? common::FromProto(request->status()) : request.status();
  KRPC_RETURN_IF_ERROR(status.WithExecution(Execution::kNotRun));
  return request;
}

Result<TextResultPB> FrontendCore::Execute(const ExecRequestPB& request, Session& session) {
  switch (request.action_case()) {
    case ExecRequestPB::kResult:
      return request.result();
    case ExecRequestPB::kUseDatabase:
      session.database = request.use_database();
      return TextResultPB();
    case ExecRequestPB::kDdl:
      return RowOf(catalog().ExecDdl(request.ddl()));
    case ExecRequestPB::kResetMetadata:
      return RowOf(catalog().ResetMetadata(request.reset_metadata()));
    case ExecRequestPB::kQuery:
    case ExecRequestPB::kExplainAnalyze:
      return Status(StatusCode::kNotSupported, "the front end only plans a query: a coordinator must run it",
                    Execution::kNotRun);
    case ExecRequestPB::kSetOption:
      return Status(StatusCode::kNotSupported, "the front end has no options: a coordinator must run SET and RESET",
                    Execution::kNotRun);
    case ExecRequestPB::ACTION_NOT_SET:
      break;
  }
  return Status(StatusCode::kInvalidArgument, "the request has no action", Execution::kNotRun);
}

}  // namespace krpc::catalog::internal
