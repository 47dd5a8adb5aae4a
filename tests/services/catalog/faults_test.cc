// Lost and late replies, and a catalog that restarts, moves or is gone.
#include <gmock/gmock.h>
#include <krpc/stats.h>

#include <atomic>
#include <future>

#include "support.h"

namespace krpc::test {
namespace {

using krpc::testing::Rule;
using std::chrono::milliseconds;

auto Start(Coordinator& coordinator, const char* sql) {
  return std::async(std::launch::async, [&coordinator, sql] { return coordinator.Try(sql); });
}

// A DDL that set out on the connection to an old life would have an unknown outcome. This fills no cache.
void Reconnect(Coordinator& coordinator) {
  EXPECT_TRUE(Failed(coordinator.Try("DESCRIBE absent"), StatusCode::kNotFound));
}

TEST_F(CatalogTest, ADdlWhoseReplyIsLostSucceedsOnce) {
  const Rule cut = network_.CutReplies({.method = "ExecDdl", .times = 2}, 0);
  EXPECT_EQ(a_.Run("CREATE TABLE t (x INT)"), Rows{"created table d.t"});
  EXPECT_EQ(cut.hits(), 2);

  const Rule dropped = network_.DropReplies({.method = "ExecDdl", .times = 1});
  EXPECT_EQ(a_.Run("DROP TABLE t"), Rows{"dropped table d.t"});
  EXPECT_EQ(dropped.hits(), 1);
}

TEST_F(CatalogTest, ARetriedDropSparesATableMadeSince) {
  a_.Run("CREATE TABLE t (old INT)");
  const Rule lost = network_.CutReplies({.from = "a", .method = "ExecDdl"}, 0);
  auto drop = Start(a_, "DROP TABLE t");
  ASSERT_TRUE(lost.WaitForHits());
  b_.Run("CREATE TABLE t (new INT)");
  lost.Remove();
  EXPECT_TRUE(Succeeded(drop.get()));
  EXPECT_EQ(a_.Run("DESCRIBE t"), Rows{"new int"});
}

TEST_F(CatalogTest, ARestartBetweenADdlAndItsRetryIsReportedAndRunsNothingTwice) {
  a_.Run("CREATE TABLE t (old INT)");
  Deafen("a");
  EXPECT_EQ(a_.Run("DESCRIBE t"), Rows{"old int"});
  const Rule lost = network_.CutReplies({.from = "a", .method = "ExecDdl"}, 0);
  auto drop = Start(a_, "DROP TABLE t");
  ASSERT_TRUE(lost.WaitForHits());
  StartCatalog();
  Reconnect(b_);
  b_.Run("CREATE TABLE t (new INT)");
  lost.Remove();
  EXPECT_TRUE(Failed(drop.get(), StatusCode::kAborted, Execution::kMayHaveRun, "may or may not have been made"));
  EXPECT_EQ(a_.Run("DESCRIBE t"), Rows{"new int"});
}

// IMPALA-7534.
TEST_F(CatalogTest, AListThatArrivesAfterItsInvalidationIsNotKept) {
  constexpr Duration kLong = std::chrono::minutes(1);
  Coordinator c(network_, "c", {.catalog = {.attempt_timeout = kLong}, .shared_fetch_patience = kLong});
  Deafen("c");
  const Rule late = network_.DelayReplies({.from = "c", .method = "GetPartialCatalogObject", .times = 1}, kNoTimeout);
  auto early = Start(c, "SHOW TABLES");
  ASSERT_TRUE(late.WaitForHits());
  c.Run("CREATE TABLE t (x INT)");
  late.Remove();
  EXPECT_EQ(early.get()->rows_size(), 0);
  EXPECT_EQ(c.Run("SHOW TABLES"), Rows{"t"});
}

// IMPALA-5476.
TEST_F(CatalogTest, ARestartedCatalogsLowVersionsBeatTheOldHighOnes) {
  a_.Run("CREATE TABLE t (old INT)");
  for (int i = 0; i < 20; ++i) a_.Run("INVALIDATE METADATA");
  Deafen("a");
  EXPECT_EQ(a_.Run("DESCRIBE t"), Rows{"old int"});
  EXPECT_EQ(a_.Run("SHOW TABLES"), Rows{"t"});

  StartCatalog();
  Reconnect(a_);
  Reconnect(b_);
  b_.Run("DROP TABLE t");
  b_.Run("CREATE TABLE t (new INT)");
  a_.Run("CREATE TABLE u (x INT)");
  EXPECT_EQ(a_.Run("SHOW TABLES"), (Rows{"t", "u"}));
  EXPECT_EQ(a_.Run("DESCRIBE t"), Rows{"new int"});
}

TEST_F(CatalogTest, AStuckFetchDoesNotStallThoseWhoShareIt) {
  Coordinator c(network_, "c",
                {.catalog = {.attempt_timeout = std::chrono::minutes(1)}, .shared_fetch_patience = milliseconds(20)});
  Deafen("c");
  const Rule held = network_.DelayReplies({.from = "c", .method = "GetPartialCatalogObject", .times = 1}, kNoTimeout);
  auto stuck = Start(c, "SHOW TABLES");
  ASSERT_TRUE(held.WaitForHits());
  EXPECT_EQ(c.Run("SHOW TABLES"), Rows{});
  EXPECT_EQ(stuck.wait_for(milliseconds(0)), std::future_status::timeout);
  held.Remove();
  EXPECT_TRUE(Succeeded(stuck.get()));
}

TEST_F(CatalogTest, AnAnswerThatIsAlwaysSlowStillArrives) {
  Coordinator c(network_, "c", {.catalog = {.attempt_timeout = milliseconds(10)}});
  const Rule slow = network_.DelayReplies({.from = "c", .method = "GetPartialCatalogObject"}, milliseconds(100));
  EXPECT_EQ(c.Run("SHOW TABLES"), Rows{});
}

TEST_F(CatalogTest, CallsAndTheSubscriptionFollowACatalogThatMoves) {
  EXPECT_EQ(b_.Run("SHOW TABLES"), Rows{});
  server_ = nullptr;
  Coordinator impatient(network_, "c", {.catalog = {.outage_timeout = milliseconds(50)}});
  EXPECT_TRUE(Failed(impatient.Try("CREATE DATABASE e"), StatusCode::kNetworkError, Execution::kNotRun,
                     "cannot use the catalog at catalog:1"));
  EXPECT_TRUE(Failed(impatient.Try("SHOW TABLES"), StatusCode::kNetworkError, "cannot use the catalog at catalog:1"));

  // A DDL that set out on a connection to the old server would have an unknown outcome.
  WaitUntil("a has seen its connections close", [&] { return a_.client().GetStats().connections.empty(); });
  auto waiting = Start(a_, "CREATE TABLE t (x INT)");
  StartCatalog("moved:2");
  a_.frontend().catalog().SetAddress("moved:2");
  EXPECT_TRUE(Succeeded(waiting.get()));
  b_.frontend().catalog().SetAddress("moved:2");
  WaitUntil("b sees the table", [&] { return b_.Run("SHOW TABLES") == Rows{"t"}; });
}

TEST_F(CatalogTest, ASilentCatalogEndsACallAtItsTimeoutOrTheClientsShutdown) {
  Coordinator c(network_, "c", {.catalog = {.timeout = milliseconds(300)}});
  const Rule silent = network_.DropRequests({.method = "GetPartialCatalogObject"});
  auto waiting = Start(b_, "SHOW TABLES");
  ASSERT_TRUE(silent.WaitForHits());
  b_.client().Shutdown();
  EXPECT_TRUE(Failed(waiting.get(), StatusCode::kAborted));
  EXPECT_TRUE(Failed(c.Try("SHOW TABLES"), StatusCode::kTimedOut, "catalog:1"));
}

TEST_F(CatalogTest, AListenerThatFailsHearsTheSameChangesAgain) {
  Mailbox<catalog::ChangesPB> heard;
  std::atomic<int> calls = 0;
  catalog::CatalogClient client(b_.client(), "catalog:1");
  const auto listener = [&](const catalog::ChangesPB& changes) {
    heard.Push(changes);
    if (++calls == 2) throw std::runtime_error("not now");
    return Status::OK();
  };
  ASSERT_TRUE(Succeeded(client.Subscribe(listener)));
  EXPECT_TRUE(Failed(client.Subscribe(listener), StatusCode::kIllegalState));
  EXPECT_EQ(heard.Pop().invalidations(0).database(), "");
  a_.Run("INVALIDATE METADATA t");
  EXPECT_EQ(heard.Pop().invalidations(0).table(), "t");
  EXPECT_EQ(heard.Pop().invalidations(0).table(), "t");
}

}  // namespace
}  // namespace krpc::test
