// The life of a statement, over RPC, with runners that the tests script.
#include "sql/sql_service.h"

#include <gmock/gmock.h>
#include <krpc/client.h>
#include <krpc/daemon/sql_service.proxy.h>

#include <atomic>

#include "common/wire.h"
#include "support/checks.h"
#include "support/events.h"

namespace krpc::test {
namespace {

using daemon::FetchResponsePB;
using daemon::SessionPB;
using daemon::Statement;

daemon::RowPB RowOf(const std::string& value) {
  daemon::RowPB row;
  row.add_values(value);
  return row;
}

class SqlServiceTest : public testing::Test, public daemon::StatementRunner {
 protected:
  using Body = std::function<Result<SessionPB>(Statement&)>;

  void Serve(Body body, const daemon::SqlOptions& options = {}) {
    body_ = std::move(body);
    service_ = daemon::SqlService::AddTo(server_, *this, options);
    ASSERT_TRUE(Succeeded(server_.Start("127.0.0.1:0")));
  }

  // Its statements give rows until they are cancelled.
  void ServeEndless(const daemon::SqlOptions& options = {}) {
    const auto endless = [this](Statement& statement) -> Result<SessionPB> {
      for (;; ++rows_added_) KRPC_RETURN_IF_ERROR(statement.AddRow(RowOf(std::string(100'000, 'x'))));
    };
    Serve(endless, options);
  }

  void TearDown() override {
    server_.Shutdown();
    service_->Stop();
    EXPECT_EQ(open_statements(), 0);
  }

  Result<std::shared_ptr<void>> Accept() override { return token_; }
  Result<SessionPB> Run(Statement& statement) override { return body_(statement); }
  long open_statements() const { return token_.use_count() - 1; }

  daemon::SqlServiceProxy Proxy() { return {client_, server_.address()}; }

  Result<daemon::StatementRequestPB> Submit(const std::string& sql = "") {
    daemon::SubmitRequestPB request;
    request.set_sql(sql);
    const daemon::SubmitResponsePB response = Proxy().Submit(request).value();
    KRPC_RETURN_IF_ERROR(common::FromProto(response.status()));
    daemon::StatementRequestPB handle;
    *handle.mutable_statement_id() = response.statement_id();
    return handle;
  }

  FetchResponsePB Fetch(const daemon::StatementRequestPB& handle, uint64_t received, std::optional<int> most = {}) {
    daemon::FetchRequestPB request;
    *request.mutable_statement_id() = handle.statement_id();
    request.set_rows_received(received);
    if (most) request.set_max_rows(*most);
    return Proxy().Fetch(request).value();
  }

  FetchResponsePB AwaitFailure(const daemon::StatementRequestPB& handle) {
    FetchResponsePB response;
    WaitUntil("it fails", [&] { return !common::FromProto((response = Fetch(handle, 0)).status()).ok(); });
    return response;
  }

  const std::shared_ptr<void> token_ = std::make_shared<int>();
  std::atomic<int> rows_added_ = 0;
  Body body_;
  Server server_;
  Client client_{{.user = "alice"}};
  std::shared_ptr<daemon::SqlService> service_;
};

TEST_F(SqlServiceTest, RowsComeInPiecesThatCanBeAskedForAgain) {
  constexpr int kRows = 40'000;
  Serve([](Statement& statement) -> Result<SessionPB> {
    statement.SetColumns({daemon::ColumnPB()});
    KRPC_RETURN_IF_ERROR(statement.AddRow(RowOf("0")));
    google::protobuf::RepeatedPtrField<daemon::RowPB> rows;
    for (int i = 1; i < kRows; ++i) rows.Add(RowOf(std::to_string(i)));
    KRPC_RETURN_IF_ERROR(statement.AddRows(rows));
    SessionPB session;
    session.set_database(statement.user() + statement.request().sql());
    return session;
  });
  const auto handle = Submit("!").value();
  int received = 0;
  FetchResponsePB piece;
  while (!piece.done()) {
    const FetchResponsePB lost = Fetch(handle, received, 3);
    ASSERT_LE(lost.rows_size(), 3);
    piece = Fetch(handle, received);
    ASSERT_TRUE(Succeeded(common::FromProto(piece.status())));
    ASSERT_LT(piece.rows_size(), kRows);
    for (const daemon::RowPB& row : piece.rows()) ASSERT_EQ(row.values(0), std::to_string(received++));
  }
  EXPECT_EQ(received, kRows);
  EXPECT_EQ(piece.columns_size(), 1);
  EXPECT_EQ(piece.session().database(), "alice!");
  for (const int wrong : {0, kRows + 1}) {
    EXPECT_TRUE(Failed(common::FromProto(Fetch(handle, wrong).status()), StatusCode::kInvalidArgument, "must be from"));
  }
  EXPECT_TRUE(Succeeded(Proxy().Close(handle)));
  EXPECT_EQ(open_statements(), 0);
  EXPECT_TRUE(Failed(common::FromProto(Fetch(handle, kRows).status()), StatusCode::kNotFound));
}

TEST_F(SqlServiceTest, AStatementWaitsForItsClientUntilItIsCancelled) {
  ServeEndless();
  const auto handle = Submit().value();
  WaitUntil("the buffer is full", [&] { return rows_added_ == 21; });
  EXPECT_EQ(Fetch(handle, 0).rows_size(), 11);
  EXPECT_EQ(Fetch(handle, 0, 0).rows_size(), 0);
  EXPECT_TRUE(Succeeded(common::FromProto(Proxy().Cancel(handle)->status())));
  EXPECT_TRUE(Failed(common::FromProto(AwaitFailure(handle).status()), StatusCode::kAborted, "cancelled"));
  EXPECT_EQ(rows_added_, 21);
}

TEST_F(SqlServiceTest, AChangeThatACancelCameTooLateForIsReported) {
  Serve([](Statement& statement) -> Result<SessionPB> {
    WaitUntil("it is cancelled", [&] { return statement.stop_token().stop_requested(); });
    KRPC_RETURN_IF_ERROR(statement.AddRow(RowOf("made")));
    return SessionPB();
  });
  const auto handle = Submit().value();
  EXPECT_TRUE(Succeeded(Proxy().Cancel(handle)));
  WaitUntil("it succeeds", [&] { return Fetch(handle, 0).done(); });
  EXPECT_EQ(Fetch(handle, 0).rows(0).values(0), "made");
}

TEST_F(SqlServiceTest, AStatementThatNobodyFetchesIsCancelledAndForgotten) {
  ServeEndless({.lease = std::chrono::milliseconds(20)});
  const auto handle = Submit().value();
  WaitUntil("it is gone", [&] { return open_statements() == 0; });
  EXPECT_TRUE(Failed(common::FromProto(Fetch(handle, 0).status()), StatusCode::kNotFound, "nor fetched from"));
}

TEST_F(SqlServiceTest, AWatchedStatementOutlivesItsLeaseButNotItsConnection) {
  ServeEndless({.lease = std::chrono::milliseconds(500), .time_to_reconnect = {}});
  Client watcher({.user = "alice"});
  Mailbox<Status> answers;
  daemon::StatementRequestPB watched;
  // On a busy machine a statement's lease may end before its watch arrives.
  WaitUntil("a statement is watched in time", [&] {
    watched = Submit().value();
    for (int i = 0; i < 2; ++i) {
      daemon::SqlServiceProxy(watcher, server_.address()).WatchAsync(watched).Then([&](const auto& answer) {
        answers.Push(answer.status());
      });
    }
    EXPECT_TRUE(Succeeded(answers.Pop()));  // One has taken the place of the other.
    const bool is_alive = common::FromProto(Fetch(watched, 0).status()).ok();
    if (!is_alive) {
      EXPECT_TRUE(Succeeded(answers.Pop()));
    }
    return is_alive;
  });
  EXPECT_TRUE(Succeeded(Submit()));
  WaitUntil("the lease of a later statement has ended", [&] { return open_statements() == 1; });
  EXPECT_TRUE(Succeeded(common::FromProto(Fetch(watched, 0).status())));
  watcher.Shutdown();
  WaitUntil("it is gone", [&] { return open_statements() == 0; });
  EXPECT_FALSE(answers.Pop().ok());
}

TEST_F(SqlServiceTest, StatementsAreBoundedInNumberAndSize) {
  ServeEndless({.max_statements = 1});
  EXPECT_TRUE(Failed(Submit(std::string((1 << 20) + 1, ' ')), StatusCode::kInvalidArgument, "too long"));
  const auto handle = Submit().value();
  EXPECT_TRUE(Failed(Submit(), StatusCode::kServiceUnavailable, "--max_statements"));
  EXPECT_TRUE(Succeeded(Proxy().Close(handle)));
  WaitUntil("there is room", [&] { return Submit().ok(); });
}

TEST_F(SqlServiceTest, TheStatementThatHasBeenIdleLongestMakesRoom) {
  ServeEndless({.max_statements = 2, .lease = kPatience, .idle_time = {}});
  const auto read = Submit().value();
  const auto idle = Submit().value();
  Fetch(read, 0);
  EXPECT_TRUE(Succeeded(Submit()));
  WaitUntil("it has been cancelled", [&] { return open_statements() == 2; });
  EXPECT_TRUE(Failed(common::FromProto(Fetch(idle, 0).status()), StatusCode::kNotFound, "sat idle"));
  EXPECT_TRUE(Succeeded(common::FromProto(Fetch(read, 0).status())));
}

TEST_F(SqlServiceTest, OnlyItsOwnUserCanTouchAStatement) {
  ServeEndless();
  const auto handle = Submit().value();
  Client bob({.user = "bob"});
  const daemon::SqlServiceProxy proxy(bob, server_.address());
  EXPECT_TRUE(Failed(common::FromProto(proxy.Cancel(handle)->status()), StatusCode::kNotFound));
  EXPECT_TRUE(Succeeded(proxy.Close(handle)));
  EXPECT_TRUE(Succeeded(common::FromProto(Fetch(handle, 0).status())));
}

TEST_F(SqlServiceTest, AFailureHasItsPositionApartAndAThrowIsAFailure) {
  Serve([](Statement& statement) -> Result<SessionPB> {
    if (statement.request().sql() == "throw") throw std::runtime_error("line 3 of a file");
    return Status::InvalidArgument("line 2, column 17: no");
  });
  const FetchResponsePB placed = AwaitFailure(Submit().value());
  EXPECT_EQ(placed.status().message(), "no");
  EXPECT_EQ(placed.position().ShortDebugString(), "line: 2 column: 17");
  const FetchResponsePB thrown = AwaitFailure(Submit("throw").value());
  EXPECT_EQ(thrown.status().message(), "the coordinator threw an exception, which is in the server's log");
  EXPECT_FALSE(thrown.has_position());
}

}  // namespace
}  // namespace krpc::test
