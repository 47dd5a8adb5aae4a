#include <krpc/catalog/frontend.h>
#include <krpc/catalog/hosting.pb.h>
#include <krpc/io_threads.h>

#include <utility>

#include "common/wire.h"
#include "natives.h"

namespace krpc::catalog {
namespace {

// SqlText.java has the same limit, but a copy of a far longer statement could fill Java's heap before it is checked.
constexpr size_t kLongestStatement = size_t{1} << 20;

Result<TextResultPB> SummaryRow(const Result<std::string>& summary) {
  KRPC_RETURN_IF_ERROR(summary.status());
  TextResultPB result;
  result.add_columns("summary");
  result.add_rows()->add_values(*summary);
  return result;
}

}  // namespace

struct Frontend::Parts {
  ~Parts() { fesupport::TakeBack(handle); }

  std::shared_ptr<CatalogClient> catalog;
  CatalogHandlePB handle;
  jni::Method<StatementPB, ExecRequestPB> create_exec_request;
};

Result<std::unique_ptr<Frontend>> Frontend::Start(const jni::Jvm& jvm, Client& client, const Address& catalog,
                                                  const FrontendOptions& options) {
  if (options.cache_bytes < 0) return Status::InvalidArgument("cache_bytes is negative");
  KRPC_RETURN_IF_ERROR(fesupport::RegisterNatives(jvm));
  auto parts = std::make_unique<Parts>();
  parts->catalog = std::make_shared<CatalogClient>(client, catalog, options.catalog);
  const Result<CatalogHandlePB> handle = fesupport::Lend(parts->catalog);
  KRPC_RETURN_IF_ERROR(handle.status());
  parts->handle = *handle;

  FrontendConfigPB config;
  *config.mutable_catalog() = *handle;
  config.set_cache_bytes(options.cache_bytes);
  config.set_shared_fetch_patience_ms(
      std::chrono::floor<std::chrono::milliseconds>(options.shared_fetch_patience).count());
  const Result<jni::JavaClass> type = jvm.FindClass("krpc.fe.JniFrontend");
  KRPC_RETURN_IF_ERROR(type.status());
  const Result<jni::JavaObject> object = type->New(config);
  KRPC_RETURN_IF_ERROR(object.status());
  jni::Method<ChangesPB, NothingPB> apply_changes;
  KRPC_RETURN_IF_ERROR(
      object->Bind({{"createExecRequest", &parts->create_exec_request}, {"applyChanges", &apply_changes}}));

  KRPC_RETURN_IF_ERROR(
      parts->catalog->Subscribe([apply_changes](const ChangesPB& changes) { return apply_changes(changes).status(); }));
  return std::unique_ptr<Frontend>(new Frontend(std::move(parts)));
}

Frontend::Frontend(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Frontend::~Frontend() = default;

Result<TextResultPB> Frontend::Execute(std::string_view sql, Session& session) {
  const Result<ExecRequestPB> request = CreateExecRequest(sql, session);
  KRPC_RETURN_IF_ERROR(request.status());
  return Execute(*request, session);
}

Result<ExecRequestPB> Frontend::CreateExecRequest(std::string_view sql, const Session& session) {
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
  *statement.mutable_plan_options() = session.plan_options;
  Result<ExecRequestPB> request = parts_->create_exec_request(statement);
  const Status status = request.ok() ? common::FromProto(request->status()) : request.status();
  KRPC_RETURN_IF_ERROR(status.WithExecution(Execution::kNotRun));
  return request;
}

Result<TextResultPB> Frontend::Execute(const ExecRequestPB& request, Session& session) {
  switch (request.action_case()) {
    case ExecRequestPB::kResult:
      return request.result();
    case ExecRequestPB::kUseDatabase:
      session.database = request.use_database();
      return TextResultPB();
    case ExecRequestPB::kDdl:
      return SummaryRow(catalog().ExecDdl(request.ddl()));
    case ExecRequestPB::kResetMetadata:
      return SummaryRow(catalog().ResetMetadata(request.reset_metadata()));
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

CatalogClient& Frontend::catalog() { return *parts_->catalog; }

}  // namespace krpc::catalog
