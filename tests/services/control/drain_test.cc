#include "control/cluster.h"

namespace krpc::test {
namespace {

class DrainTest : public ControlTest {
 protected:
  control::NodeOptions WithScheduler() {
    return {.drain = {.announce = [news = news_](std::function<void()> done) { news->announced.Push(std::move(done)); },
                      .on_may_exit = [news = news_] { news->may_exit.Open(); }}};
  }

  control::DrainStatus Shutdown(const std::string& name, std::optional<Duration> deadline = {}) {
    return control::RemoteShutdown(client("c"), AddressOf(name), deadline).value();
  }

  struct News {
    Mailbox<std::function<void()>> announced;
    Gate may_exit;
  };
  const std::shared_ptr<News> news_ = std::make_shared<News>();
};

TEST_F(DrainTest, AnIdleNodeLeavesAsSoonAsTheSchedulersAcknowledge) {
  Boot("c");
  Boot("a", WithScheduler());
  EXPECT_FALSE(Shutdown("a").may_exit);
  RunQuery({"a"});  // It was scheduled before they knew.
  EXPECT_FALSE(Shutdown("a").acknowledged);
  news_->announced.Pop()();
  news_->may_exit.Wait();
  EXPECT_TRUE(Shutdown("a").may_exit);
  EXPECT_EQ(news_->announced.size(), 0);
  EXPECT_TRUE(Failed(Start(PlanOn({"a"})).query.Wait(), StatusCode::kServiceUnavailable, "shutting down"));
}

TEST_F(DrainTest, WithoutSchedulersItWaitsForTheGracePeriodWhichARepeatDoesNotRestart) {
  control::NodeOptions options = WithScheduler();
  options.drain.announce = nullptr;
  Boot("c", options);
  node("c").Drain();
  clock_->Advance(seconds(119));
  EXPECT_FALSE(node("c").Drain().acknowledged);
  clock_->Advance(seconds(1));
  news_->may_exit.Wait();
}

// IMPALA-7931
TEST_F(DrainTest, AnExecutorStaysUntilItsFinalReportIsAnsweredAndThenIsNotMissed) {
  BootAll({"c", "b"});
  Boot("a", WithScheduler());
  const Watched watched = Start(PlanOn({"a", "b"}));
  const Job b = jobs("b").Pop();
  const Rule held = network_.DelayRequests({.from = "a", .method = "ReportExecStatus"}, kNoTimeout);
  jobs("a").Pop().reporter->Finish(0, {});
  ASSERT_TRUE(held.WaitForHits());
  Shutdown("a");
  news_->announced.Pop()();
  const control::DrainStatus status = Shutdown("a");
  EXPECT_TRUE(status.acknowledged);
  EXPECT_FALSE(status.may_exit);
  EXPECT_EQ(status.executing_queries, 1);

  held.Remove();
  news_->may_exit.Wait();
  const UniqueId id = node("a").id();
  Crash("a");
  node("c").PeerDied(id);
  Pass(12, {"b"});
  b.reporter->Finish(0, {});
  EXPECT_TRUE(Succeeded(watched.events->outcomes.Pop()));
}

TEST_F(DrainTest, ACoordinatorServesTheRequestsThatItAcceptedAndNoMore) {
  Boot("c", WithScheduler());
  Boot("a");
  std::shared_ptr<void> request = *node("c").AcceptRequest();
  Shutdown("c");
  news_->announced.Pop()();
  EXPECT_TRUE(Failed(node("c").AcceptRequest(), StatusCode::kServiceUnavailable, "shutting down"));
  EXPECT_EQ(Shutdown("c").client_requests, 1);

  const Watched watched = Start(PlanOn({"a"}));
  request = nullptr;
  EXPECT_EQ(Shutdown("c").coordinated_queries, 1);
  EXPECT_FALSE(Shutdown("c").may_exit);
  jobs("a").Pop().reporter->Finish(0, {});
  news_->may_exit.Wait();
  EXPECT_TRUE(Succeeded(watched.query.Wait()));
}

TEST_F(DrainTest, TheDeadlineOnlyComesCloserAndQueriesAreCancelledShortlyBefore) {
  Boot("c");
  Boot("a", WithScheduler());
  const Watched watched = Start(PlanOn({"a"}));
  const Job job = jobs("a").Pop();
  EXPECT_TRUE(Failed(control::RemoteShutdown(client("c"), AddressOf("a"), seconds(-1)), StatusCode::kInvalidArgument));
  EXPECT_EQ(Shutdown("a", std::chrono::hours(5)).deadline_remaining, std::chrono::hours(5));
  EXPECT_EQ(Shutdown("a").deadline_remaining, std::chrono::hours(5));
  EXPECT_EQ(Shutdown("a", seconds(10)).deadline_remaining, seconds(10));
  EXPECT_EQ(Shutdown("a", kNoTimeout).deadline_remaining, seconds(10));

  Pass(7, {"a"});
  EXPECT_FALSE(job.stopped());
  Pass(1, {"a"});
  EXPECT_TRUE(Failed(watched.events->outcomes.Pop(), StatusCode::kServiceUnavailable, "a:27000: the node is shutting"));
  job.AwaitStop();
  EXPECT_FALSE(Shutdown("a").may_exit);
  clock_->Advance(seconds(2));
  news_->may_exit.Wait();
}

}  // namespace
}  // namespace krpc::test
