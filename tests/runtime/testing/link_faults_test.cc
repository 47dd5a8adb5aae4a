#include "testing/network_fixture.h"

namespace krpc::test {
namespace {

using LinkFaultsTest = NetworkTest;

TEST_F(LinkFaultsTest, APartitionIsSilentBothWaysAndDeliversWhenItHeals) {
  ASSERT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  ASSERT_TRUE(Succeeded(b_.To("a").Echo(Text())));
  const Rule partition = network_.Partition({"a"}, {"b"});
  Call impatient = a_.To("b").RunAsync(Text(), {.timeout = 1s});
  Call patient = b_.To("a").RunAsync(Text("patient"));
  ASSERT_TRUE(partition.WaitForHits(2));
  EXPECT_TRUE(Succeeded(a_.To("c").Echo(Text())));
  EXPECT_TRUE(Succeeded(c_.To("b").Echo(Text())));
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(impatient.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  EXPECT_EQ(a_.service().runs + b_.service().runs, 0);

  partition.Remove();
  EXPECT_EQ(TextOf(patient.Get()), "patient");
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_EQ(b_.service().runs, 1);
}

TEST_F(LinkFaultsTest, AnIsolatedNodeReachesOnlyItselfAndConnectingTimesOut) {
  const Rule partition = network_.Partition({"a"});
  EXPECT_TRUE(Succeeded(a_.To("a").Echo(Text())));
  EXPECT_TRUE(Succeeded(b_.To("c").Echo(Text())));
  Call out = a_.To("b").EchoAsync(Text());
  Call in = c_.To("a").EchoAsync(Text());
  ASSERT_TRUE(partition.WaitForHits(2));
  Settle(*network_.io_threads());
  clock_->Advance(ClientOptions().connect_timeout);
  EXPECT_TRUE(Failed(out.Get(), StatusCode::kTimedOut, Execution::kNotRun));
  EXPECT_TRUE(Failed(in.Get(), StatusCode::kTimedOut, Execution::kNotRun));

  network_.Heal();
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
}

TEST_F(LinkFaultsTest, AOneWayPartitionLetsARequestRunAndHoldsItsReply) {
  ASSERT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  const Rule partition = network_.PartitionOneWay({"b"}, {"a"});
  Call call = a_.To("b").RunAsync(Text(), {.timeout = 1s});
  ASSERT_TRUE(partition.WaitForHits());
  EXPECT_EQ(b_.service().runs, 1);
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
}

TEST_F(LinkFaultsTest, APartitionHidesAServersDeathUntilItHeals) {
  ASSERT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  const Rule partition = network_.Partition({"a"}, {"b"});
  b_.StopServer();
  ASSERT_TRUE(partition.WaitForHits());
  Call impatient = a_.To("b").EchoAsync(Text(), {.timeout = 1s});
  Call patient = a_.To("b").EchoAsync(Text());
  ASSERT_TRUE(partition.WaitForHits(2));
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(impatient.Get(), StatusCode::kTimedOut, "no answer"));
  partition.Remove();
  EXPECT_TRUE(Failed(patient.Get(), StatusCode::kNetworkError));
}

TEST_F(LinkFaultsTest, DelaysOfALinkAddUp) {
  ASSERT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  network_.DelayBytes({"a"}, {}, 1s);
  const Rule delay = network_.DelayBytes({"a"}, {"b"}, 2s);
  Call call = a_.To("b").RunAsync(Text("late"));
  ASSERT_TRUE(delay.WaitForHits());
  clock_->Advance(3s - Duration(1));
  EXPECT_TRUE(Succeeded(c_.To("b").Echo(Text())));
  EXPECT_EQ(b_.service().runs, 0);
  clock_->Advance(Duration(1));
  EXPECT_EQ(TextOf(call.Get()), "late");
}

TEST_F(LinkFaultsTest, ACutInNegotiationFailsTheCallAsNotRun) {
  const Rule cut = network_.CutBytes({"b"}, {"a"}, 3);
  EXPECT_TRUE(Failed(a_.To("b").Run(Text()), StatusCode::kNetworkError, Execution::kNotRun));
  EXPECT_TRUE(Succeeded(a_.To("b").Run(Text())));
  EXPECT_EQ(cut.hits(), 1);
  EXPECT_EQ(b_.service().runs, 1);
}

TEST_F(LinkFaultsTest, AnEncryptedConnectionMeetsThemButNotTheRulesForCalls) {
  Node secure(network_, "secure", Requirement::kRequired);
  network_.DropRequests({.to = "b"});
  ASSERT_TRUE(Succeeded(a_.To("secure").Echo(Text())));
  EXPECT_TRUE(Succeeded(network_.status()));
  const Rule for_calls = network_.CutRequests({}, 0);
  ASSERT_TRUE(Succeeded(a_.To("secure").Echo(Text())));
  EXPECT_TRUE(Failed(network_.status(), StatusCode::kNotSupported, "from a to secure"));

  const Rule partition = network_.Partition({"secure"});
  Call call = a_.To("secure").RunAsync(Text("held"));
  ASSERT_TRUE(partition.WaitForHits());
  EXPECT_EQ(secure.service().runs, 0);
  partition.Remove();
  EXPECT_EQ(TextOf(call.Get()), "held");

  network_.CutBytes({"secure"}, {"a"}, 10);
  EXPECT_TRUE(Failed(a_.To("secure").Run(Text()), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_EQ(secure.service().runs, 2);
  EXPECT_EQ(for_calls.hits(), 0);
}

TEST_F(LinkFaultsTest, DisconnectBreaksTheConnectionsBetweenTwoSides) {
  ASSERT_TRUE(Succeeded(b_.To("a").Echo(Text())));
  Call broken = a_.To("b").HoldAsync(Text());
  const CallHandle broken_handle = b_.service().held.Pop();
  Call spared = c_.To("b").HoldAsync(Text("spared"));
  CallHandle spared_handle = b_.service().held.Pop();

  EXPECT_EQ(network_.Disconnect({"a"}, {"b"}), 2);
  EXPECT_TRUE(Failed(broken.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  spared_handle->RespondSuccess();
  EXPECT_EQ(TextOf(spared.Get()), "spared");
  EXPECT_TRUE(Succeeded(b_.To("a").Echo(Text())));
}

}  // namespace
}  // namespace krpc::test
