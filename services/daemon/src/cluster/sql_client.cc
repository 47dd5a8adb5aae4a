#include "cluster/sql_client.h"

#include <krpc/daemon/sql_service.proxy.h>

#include <climits>
#include <future>
#include <memory>

#include "common/wire.h"

namespace krpc::daemon {
namespace {

constexpr const char* kOutcomeUnknown = "the statement may or may not have run";

// The calls about one statement.
class Conversation {
 public:
  Conversation(Client& client, const Address& coordinator, const SqlClient::Supervisor& supervise)
      : once_(client, coordinator),
        retrying_(client, coordinator, {.retry = RetryPolicy{.attempt_timeout = std::chrono::seconds(10)}}),
        persistent_(client, coordinator,
                    {.retry = RetryPolicy{.max_attempts = INT_MAX, .max_backoff = std::chrono::milliseconds(500)}}),
        supervise_(supervise) {}

  ~Conversation() {
    if (!watch_) return;
    StatementResponsePB ignored;
    // If this fails, the lease ends.
    std::ignore = Await(std::chrono::seconds(5), [&](RpcController* controller, ResponseCallback done) {
      retrying_.CloseAsync(statement_, &ignored, controller, std::move(done));
    });
    watch_->Cancel();
  }

  Status Submit(const SubmitRequestPB& request) {
    SubmitResponsePB response;
    // Without retries: a coordinator that has restarted would not know that it had seen the request.
    const Status called = Await(kDefaultCallTimeout, [&](RpcController* controller, ResponseCallback done) {
      once_.SubmitAsync(request, &response, controller, std::move(done));
    });
    if (!called.ok()) {
      const Status failure = Explain(called, "cannot use the coordinator");
      const bool not_run = called.execution() == Execution::kNotRun || called.IsNotAuthorized();
      return not_run ? failure : failure.Prepend(kOutcomeUnknown);
    }
    KRPC_RETURN_IF_ERROR(common::FromProto(response.status()));
    *statement_.mutable_statement_id() = response.statement_id();
    watch_ = persistent_.WatchAsync(statement_, {.timeout = kNoTimeout});
    return Status::OK();
  }

  SqlClient::Outcome FetchAll(const SqlClient::Consumer& consume, SessionPB* session) {
    FetchRequestPB request;
    *request.mutable_statement_id() = statement_.statement_id();
    FetchResponsePB piece;  // Reused, and so is the memory of its rows.
    while (true) {
      const Status called = Await(kDefaultCallTimeout, [&](RpcController* controller, ResponseCallback done) {
        retrying_.FetchAsync(request, &piece, controller, std::move(done));
      });
      if (!called.ok()) return {Explain(called, "lost the coordinator").Prepend(kOutcomeUnknown)};
      if (const Status failure = common::FromProto(piece.status()); !failure.ok()) {
        if (!piece.has_position()) return {failure};
        return {failure, Position{piece.position().line(), piece.position().column()}};
      }
      if (piece.done()) *session = piece.session();
      if (const Status consumed = consume(piece); !consumed.ok() || piece.done()) return {consumed};
      request.set_rows_received(request.rows_received() + piece.rows_size());
    }
  }

 private:
  // Makes the call that `start` starts, and meanwhile does as the supervisor wishes.
  Status Await(Duration timeout, const std::function<void(RpcController*, ResponseCallback)>& start) {
    RpcController controller;
    controller.set_timeout(timeout);
    const auto ended = std::make_shared<std::promise<void>>();
    const std::future<void> end = ended->get_future();
    start(&controller, [ended] { ended->set_value(); });
    do {
      const SqlClient::Wish wish = supervise_();
      if (wish != SqlClient::Wish::kGoOn && watch_ && !std::exchange(has_cancelled_, true)) {
        std::ignore = retrying_.CancelAsync(statement_);  // Fetch tells what comes of it.
      }
      has_stopped_waiting_ = wish == SqlClient::Wish::kStopWaiting;
      if (has_stopped_waiting_) controller.Cancel();
    } while (end.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready);
    return controller.status();
  }

  Status Explain(const Status& failure, const char* context) const {
    return has_stopped_waiting_ ? Status::Aborted("stopped waiting for the coordinator") : failure.Prepend(context);
  }

  const SqlServiceProxy once_;
  const SqlServiceProxy retrying_;
  const SqlServiceProxy persistent_;
  const SqlClient::Supervisor& supervise_;
  StatementRequestPB statement_;
  // From the statement's start. It keeps the lease while this thread is blocked, and ends with this process.
  std::optional<PendingCall<StatementResponsePB>> watch_;
  bool has_cancelled_ = false;
  bool has_stopped_waiting_ = false;
};

}  // namespace

SqlClient::Outcome SqlClient::Run(const Address& coordinator, const std::string& sql, const Consumer& consume,
                                  const Supervisor& supervise) {
  SubmitRequestPB request;
  request.set_sql(sql);
  *request.mutable_session() = session_;
  Conversation conversation(client_, coordinator, supervise);
  if (const Status submitted = conversation.Submit(request); !submitted.ok()) return {submitted};
  return conversation.FetchAll(consume, &session_);
}

}  // namespace krpc::daemon
