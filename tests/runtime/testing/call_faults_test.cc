#include <krpc/request_id.h>

#include "testing/network_fixture.h"

namespace krpc::test {
namespace {

using CallFaultsTest = NetworkTest;

TEST_F(CallFaultsTest, ADroppedRequestTimesOutUnrunAndTheConnectionCarriesOn) {
  const Rule rule = network_.DropRequests({.method = "Run", .times = 1});
  Call lost = a_.To("b").RunAsync(Text(), {.timeout = 1s});
  EXPECT_EQ(TextOf(a_.To("b").Run(Text("next"))), "next");
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(lost.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  EXPECT_EQ(b_.service().runs, 1);
  EXPECT_EQ(rule.hits(), 1);
}

TEST_F(CallFaultsTest, ADroppedReplyTimesOutAfterTheHandlerRanAndAnExactlyOnceRetryGetsIt) {
  const Rule rule = network_.DropReplies({.from = "a", .to = "b", .method = "Once", .times = 1});
  RequestId id{.client_id = "a", .seq_no = 0, .first_incomplete_seq_no = 0, .attempt_no = 0};
  Call lost = a_.To("b").OnceAsync(Text("first"), {.timeout = 1s, .request_id = &id});
  ASSERT_TRUE(rule.WaitForHits());
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(lost.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));

  ++id.attempt_no;
  EXPECT_EQ(TextOf(a_.To("b").Once(Text("second"), {.request_id = &id})), "first");
  EXPECT_EQ(b_.service().runs, 1);
}

TEST_F(CallFaultsTest, ARulePicksByCallerServerServiceAndMethod) {
  const Rule other_service = network_.CutRequests({.service = "TestService"}, 0);
  const Rule rule =
      network_.CutReplies({.from = "a", .to = "b", .service = "krpc.test.TestService", .method = "Run"}, 0);
  EXPECT_TRUE(Succeeded(c_.To("b").Run(Text())));
  EXPECT_TRUE(Succeeded(a_.To("c").Run(Text())));
  EXPECT_TRUE(Succeeded(b_.To("a").Run(Text())));
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_TRUE(Failed(a_.To("b").Run(Text()), StatusCode::kNetworkError));
  EXPECT_EQ(rule.hits(), 1);
  EXPECT_FALSE(other_service.WaitForHits(1, 0s));
}

TEST_F(CallFaultsTest, ARuleSkipsAndThenAppliesSoManyTimes) {
  network_.CutRequests({.times = 0}, 0);
  network_.CutRequests({.skip = 2, .times = 3}, 0);
  std::string outcomes;
  for (int i = 0; i < 7; ++i) outcomes += a_.To("b").Echo(Text()).ok() ? '+' : '-';
  EXPECT_EQ(outcomes, "++---++");
}

TEST_F(CallFaultsTest, OnlyTheOldestRuleAppliesUntilItIsRemoved) {
  const Rule older = network_.DelayRequests({}, 0s);
  const Rule newer = network_.CutRequests({}, 0);
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  older.Remove();
  EXPECT_TRUE(Failed(a_.To("b").Echo(Text()), StatusCode::kNetworkError));
  EXPECT_EQ(older.hits(), 2);
  EXPECT_EQ(newer.hits(), 1);
}

TEST_F(CallFaultsTest, ADelayedRequestIsOvertakenAndArrivesOnTheClock) {
  network_.DelayRequests({.method = "Run"}, 5s);
  Call late = a_.To("b").RunAsync(Text("late"));
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  clock_->Advance(5s - Duration(1));
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_EQ(b_.service().runs, 0);
  clock_->Advance(Duration(1));
  EXPECT_EQ(TextOf(late.Get()), "late");
}

TEST_F(CallFaultsTest, AHeldRequestRunsAfterItsCallerGaveUp) {
  const Rule rule = network_.DelayRequests({.method = "Run", .times = 1}, kNoTimeout);
  Call late = a_.To("b").RunAsync(Text(), {.timeout = 1s});
  ASSERT_TRUE(rule.WaitForHits());
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(late.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  EXPECT_EQ(b_.service().runs, 0);
  network_.Heal();
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_EQ(b_.service().runs, 1);
}

TEST_F(CallFaultsTest, DelayedRepliesArriveInTheOrderInWhichTheyAreDue) {
  network_.DelayReplies({.times = 1}, 2s);
  const Rule second = network_.DelayReplies({.times = 1}, 1s);
  const auto replies = std::make_shared<Mailbox<std::string>>();
  for (const char* text : {"slow", "quick"}) {
    a_.To("b").EchoAsync(Text(text)).Then([replies](const Reply& reply) { replies->Push(TextOf(reply)); });
  }
  ASSERT_TRUE(second.WaitForHits());
  clock_->Advance(1s);
  EXPECT_EQ(replies->Pop(), "quick");
  clock_->Advance(1s);
  EXPECT_EQ(replies->Pop(), "slow");
}

TEST_F(CallFaultsTest, ADelayedCallLargerThanTheBufferArrivesWhole) {
  const std::string text = Pattern(8 * kMaxHeldBytes);
  const Rule request = network_.DelayRequests({}, kNoTimeout);
  const Rule reply = network_.DelayReplies({}, 1s);
  Call call = a_.To("b").EchoAsync(Text(text));
  ASSERT_TRUE(request.WaitForHits());
  request.Remove();
  ASSERT_TRUE(reply.WaitForHits());
  clock_->Advance(1s);
  EXPECT_TRUE(TextOf(call.Get()) == text);
}

TEST_F(CallFaultsTest, ACutRequestDoesNotRunWhichItsCallerKnowsOnlyIfItWasStillSending) {
  network_.CutRequests({.times = 2}, 20);
  EXPECT_TRUE(Failed(a_.To("b").Run(Text()), StatusCode::kNetworkError, Execution::kMayHaveRun));
  const Request large = Text(std::string(kMoreThanSocketsHold, 'x'));
  EXPECT_TRUE(Failed(a_.To("b").Run(large), StatusCode::kNetworkError, Execution::kNotRun));
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_EQ(b_.service().runs, 0);
}

TEST_F(CallFaultsTest, ACutReplyFailsEveryCallOnItsConnection) {
  network_.CutReplies({.method = "Run"}, 5);
  Call bystander = a_.To("b").HoldAsync(Text());
  const CallHandle held = b_.service().held.Pop();
  EXPECT_TRUE(Failed(a_.To("b").Run(Text()), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_TRUE(Failed(bystander.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_EQ(b_.service().runs, 1);
}

}  // namespace
}  // namespace krpc::test
