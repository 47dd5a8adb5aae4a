#include "cluster/sql_client.h"

#include <krpc/daemon/sql_service.proxy.h>

#include "common/wire.h"

namespace krpc::daemon {
namespace {

constexpr const char* kOutcomeUnknown = "the statement may or may not have run";

SqlClient::Outcome FetchAll(const SqlServiceProxy& proxy, FetchRequestPB request, const SqlClient::Consumer& consume,
                            SessionPB* session) {
  while (true) {
    const Result<FetchResponsePB> piece = proxy.Fetch(request);
    if (!piece.ok()) return {piece.status().Prepend("lost the coordinator, and " + std::string(kOutcomeUnknown))};
    if (const Status failure = common::FromProto(piece->status()); !failure.ok()) {
      if (!piece->has_position()) return {failure};
      return {failure, Position{piece->position().line(), piece->position().column()}};
    }
    if (const Status consumed = consume(*piece); !consumed.ok()) return {consumed};
    if (piece->done()) {
      *session = piece->session();
      return {};
    }
    request.set_rows_received(request.rows_received() + piece->rows_size());
  }
}

}  // namespace

SqlClient::Outcome SqlClient::Run(const Address& coordinator, const std::string& sql, const Consumer& consume) {
  SubmitRequestPB request;
  request.set_sql(sql);
  *request.mutable_session() = session_;
  // Without retries: a coordinator that has restarted would not know that it had seen the request.
  const Result<SubmitResponsePB> submitted = SqlServiceProxy(client_, coordinator).Submit(request);
  if (!submitted.ok()) {
    const Status failure = submitted.status().Prepend("cannot use the coordinator");
    const bool not_run = failure.execution() == Execution::kNotRun || failure.IsNotAuthorized();
    return {not_run ? failure : failure.Prepend(kOutcomeUnknown)};
  }
  if (const Status refusal = common::FromProto(submitted->status()); !refusal.ok()) return {refusal};

  const SqlServiceProxy proxy(client_, coordinator,
                              {.retry = RetryPolicy{.attempt_timeout = std::chrono::seconds(10)}});
  FetchRequestPB fetch;
  *fetch.mutable_statement_id() = submitted->statement_id();
  Outcome outcome = FetchAll(proxy, fetch, consume, &session_);

  StatementRequestPB close;
  *close.mutable_statement_id() = submitted->statement_id();
  std::ignore = proxy.Close(close, {.timeout = std::chrono::seconds(5)});  // Or else its lease ends.
  return outcome;
}

}  // namespace krpc::daemon
