#include <krpc/prometheus.h>

#include <array>
#include <atomic>
#include <latch>

#include "failover/fixture.h"

namespace krpc::test {
namespace {

TEST_F(FailoverTest, ACallThatDidNotRunMovesWithAllThatItCarries) {
  StartAll();
  BindNode("a");
  Refuse("b", RpcErrorCode::kServerTooBusy);
  nodes_["c"].service->SetHandler([](const Request* request, Response* response, RpcContext* context) {
    response->set_text(request->text() + context->metadata().at(0).value +
                       std::string(context->GetInboundSidecar(0)->view()));
    context->RespondSuccess();
  });
  const auto start = [this](const std::string& text) {
    const std::vector sidecars{Sidecar::FromString("3")};
    const std::vector<MetadataEntry> metadata{{"key", "2"}};
    return proxy_->RunAsync(Text(text), {.sidecars = sidecars, .metadata = metadata});
  };
  for (const size_t size : {1, 10'000, 100'000, 1, 1})
    EXPECT_TRUE(TextOf(start(Pattern(size)).Get()) == Pattern(size) + "23") << size;
  EXPECT_EQ(RunsAt("b"), 3) << "after which it is set aside";
  EXPECT_EQ(StatsOf(At("a")).failures, 1);
  EXPECT_THAT(StatsOf(At("a")).last_error, testing::HasSubstr("has not started"));

  PrometheusWriter metrics;
  metrics.Add(client_->GetStats(0));
  for (const char* line : {R"(krpc_client_address_set_aside{address="a:1",plane=""} 1)",
                           R"(krpc_client_address_failures_total{address="b:1",plane=""} 3)",
                           R"(krpc_client_address_connected{address="c:1",plane=""} 1)"}) {
    EXPECT_THAT(metrics.Text(), testing::HasSubstr(line));
  }
}

TEST_F(FailoverTest, AnAnswerStandsAndSaysWhereItCameFrom) {
  StartAll();
  Refuse("a", RpcErrorCode::kNoSuchMethod);
  for (const RpcErrorCode code : {RpcErrorCode::kApplication, RpcErrorCode::kUnauthorized}) {
    Refuse("b", code);
    const Status status = proxy_->Run(Text()).status();
    ASSERT_NE(status.address(), nullptr);
    EXPECT_EQ(*status.address(), At("b"));
    EXPECT_EQ(status.remote_error()->code(), code);
  }
  EXPECT_EQ(RunsAt("c"), 0);
}

TEST_F(FailoverTest, WhenAllFailSoDoesTheCallButNotTheNext) {
  StartAll();
  for (auto& [name, node] : nodes_) node.server = nullptr;
  EXPECT_TRUE(Failed(proxy_->Run(Text()), StatusCode::kNetworkError, Execution::kNotRun, "none of 3 addresses"));
  Server& starting = BindNode("b");
  EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kUnavailable, Execution::kNotRun, "has not started"));
  ASSERT_TRUE(Succeeded(starting.Start()));
  EXPECT_EQ(Ask(), "b") << "though the clock has stood still, and all are set aside";
}

TEST_F(FailoverTest, AnOverloadDoesNotSendEveryCallToEveryServer) {
  StartAll();
  for (const char* name : {"a", "b", "c"}) Refuse(name, RpcErrorCode::kServerTooBusy);
  for (int i = 0; i < 300; ++i) {
    ASSERT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  }
  EXPECT_LE(RunsAt("a") + RunsAt("b") + RunsAt("c"), 300 + 100 + 30);
}

TEST_F(FailoverTest, ASilentAddressHasAQuarterOfASecond) {
  StartAll();
  const krpc::testing::Rule silence = network_->Partition({"a"});
  Call call = proxy_->RunAsync(Text());
  Call cancelled = proxy_->RunAsync(Text());
  Call hurried = proxy_->RunAsync(Text(), {.timeout = 100ms});
  ASSERT_TRUE(silence.WaitForHits());
  cancelled.Cancel();
  EXPECT_TRUE(Failed(cancelled.Get(), StatusCode::kAborted, Execution::kNotRun));
  clock_->Advance(100ms);
  EXPECT_TRUE(Failed(hurried.Get(), StatusCode::kTimedOut, Execution::kNotRun, "Run to a:1,b:1,c:1"));
  clock_->Advance(150ms);
  EXPECT_EQ(TextOf(call.Get()), "b");

  silence.Remove();
  WaitForState("a", State::kConnected);
  EXPECT_EQ(Ask(), "b");
}

TEST_F(FailoverTest, ACallDoesNotWaitForAFurtherLaneToAServerThatHasBeenLost) {
  const RawServer lost;
  StartServer();
  StartClient(Address::List({lost.address(), server_->address()}));
  Call bulk = proxy_->EchoAsync(Text(Pattern(100'000)));
  RawSocket first = lost.AcceptAndNegotiate();
  first.ReceiveFrame();
  Call small = proxy_->EchoAsync(Text("small"));
  const RawSocket silent = lost.Accept();
  first.Close();
  EXPECT_TRUE(Failed(bulk.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  WaitUntil("the other call has moved", [this] { return client_->GetStats().calls_in_flight == 0; });
  EXPECT_EQ(TextOf(small.Get()), "small");
}

// As Kudu's servers refuse a certificate.
TEST_F(FailoverTest, ACallMovesWhenItsConnectionIsRefusedAfterTheHandshake) {
  const RawServer strict;
  StartServer();
  StartClient(Address::List({strict.address(), server_->address()}));
  Call call = proxy_->EchoAsync(Text("moved"));
  const RawSocket connection = strict.AcceptAndNegotiate();
  connection.ReceiveFrame();
  connection.Send(Frame(Field(1, kNegotiationId) + Field(2, 1), Field(1, "who are you?") + Field(2, 15)));
  ASSERT_EQ(TextOf(call.Get()), "moved");
  EXPECT_EQ(StatsOf(strict.address()).state, State::kSetAside);
}

TEST_F(FailoverTest, AShutdownEndsTheWaitForAnAddress) {
  StartAll();
  const krpc::testing::Rule silence = network_->Partition({"client"});
  Call call = proxy_->RunAsync(Text());
  ASSERT_TRUE(silence.WaitForHits());
  client_ = nullptr;
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted, Execution::kNotRun, "shut down"));
  EXPECT_TRUE(Failed(proxy_->Run(Text()), StatusCode::kAborted, Execution::kNotRun, "shut down"));
}

TEST_F(FailoverTest, ACallThatMayHaveRunIsRepeatedOnlyAsThePolicyAllows) {
  StartAll();
  const TestServiceProxy retrying(*client_, "a:1,b:1,c:1", {.retry = RetryPolicy()});
  HoldCalls("a");
  Call unsafe = retrying.RunAsync(Text());
  Call without_policy = proxy_->IdempotentAsync(Text());
  Call safe = retrying.IdempotentAsync(Text());
  const std::array handles{held_.Pop(), held_.Pop(), held_.Pop()};
  network_->Disconnect({"a"});
  EXPECT_TRUE(Failed(unsafe.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "Run to a:1: "));
  EXPECT_TRUE(Failed(without_policy.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_EQ(TextOf(Finish(std::move(safe))), "b");
  EXPECT_EQ(RunsAt("b") + RunsAt("c"), 1);
}

TEST_F(FailoverTest, ARetryAvoidsTheServerThatLeftItUnanswered) {
  proxy_options_.retry = RetryPolicy{.max_attempts = 2, .attempt_timeout = 1s};
  StartAll();
  HoldCalls("a");
  Call call = proxy_->IdempotentAsync(Text());
  const CallHandle handle = held_.Pop();
  clock_->Advance(1s);
  EXPECT_EQ(TextOf(Finish(std::move(call))), "b");
}

TEST_F(FailoverTest, AnExactlyOnceCallThatMayHaveRunGoesBackToItsServerOrNowhere) {
  proxy_options_.balancing = Balancing::kRoundRobin;
  proxy_options_.retry.emplace();
  StartAll();
  network_->CutReplies({.method = "Once", .times = 1}, 0);
  EXPECT_EQ(TextOf(Finish(proxy_->OnceAsync(Text()))), "a");
  EXPECT_EQ(RunsAt("a"), 1);

  HoldCalls("b");
  Call doomed = proxy_->OnceAsync(Text());
  const CallHandle handle = held_.Pop();
  nodes_["b"].server = nullptr;
  EXPECT_TRUE(Failed(Finish(std::move(doomed)), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_EQ(RunsAt("a") + RunsAt("c"), 1);

  Redirect("a", At("c"));
  for (int i = 0; i < 2; ++i) EXPECT_EQ(TextOf(proxy_->Once(Text())), "c") << "one that did not run is free to move";
}

TEST_F(FailoverTest, ServersThatGiveNoIdAreToldApartByTheirAddresses) {
  const RawServer first;
  const RawServer second;
  StartClient(first.address());
  RequestTracker tracker;
  const RequestId id = tracker.NewRequest();
  Call lost = proxy_->OnceAsync(Text(), {.request_id = &id});
  first.AcceptAndNegotiate().ReceiveFrame();
  EXPECT_TRUE(Failed(lost.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));

  const RequestId again = tracker.NextAttempt(id);
  Call elsewhere = TestServiceProxy(*client_, second.address()).OnceAsync(Text(), {.request_id = &again});
  RawSocket stranger = second.AcceptAndNegotiate();
  Call next = TestServiceProxy(*client_, second.address()).EchoAsync(Text("next"));
  EXPECT_EQ(stranger.ReceiveFrame().text(), "next");
  stranger.Close();
  EXPECT_TRUE(Failed(elsewhere.Get(), StatusCode::kIncomplete, Execution::kMayHaveRun));

  Call back = proxy_->OnceAsync(Text("back"), {.request_id = &again});
  EXPECT_EQ(first.AcceptAndNegotiate().ReceiveFrame().text(), "back");
}

TEST_F(FailoverTest, ADrainingServerIsLeftBeforeItRefusesAnything) {
  server_options_.collect_metrics = true;
  StartAll();
  Call held = proxy_->HoldAsync(Text("held"));
  const CallHandle handle = nodes_["a"].service->held.Pop();
  const std::jthread drain([this] { EXPECT_TRUE(nodes_.at("a").server->Shutdown(kNoDeadline)); });
  WaitForState("a", State::kSetAside);
  EXPECT_THAT(StatsOf(At("a")).last_error, testing::HasSubstr("draining"));
  EXPECT_EQ(Ask(), "b");
  for (const ServerStats::Method& method : nodes_["a"].server->GetStats().methods) EXPECT_EQ(method.calls, 0);
  handle->RespondSuccess();
  EXPECT_EQ(TextOf(held.Get()), "held");
}

// The name may by now lead to a successor, as that of a load balancer does.
TEST_F(FailoverTest, ANameWhoseOnlyServerDrainsIsDialedAgain) {
  StartAll();
  proxy_.emplace(*client_, "a:1");
  Call held = proxy_->HoldAsync(Text());
  const CallHandle handle = nodes_["a"].service->held.Pop();
  const std::jthread drain([this] { EXPECT_TRUE(nodes_.at("a").server->Shutdown(kNoDeadline)); });
  WaitForState("a", State::kSetAside);
  EXPECT_TRUE(Failed(proxy_->Run(Text()), StatusCode::kNetworkError, Execution::kNotRun));
  handle->RespondSuccess();
  EXPECT_TRUE(Succeeded(held.Get()));
}

TEST_F(FailoverTest, ACallBehindTheLastStepOfAHandshakeIsKnownNotToHaveRun) {
  StartAll();
  krpc::testing::Rule to_server = network_->PartitionOneWay({"client"}, {"a"});
  Call call = proxy_->RunAsync(Text());
  // The offer and the user's name pass, each with its reply. The connection's context and the call do not.
  for (int step = 0; step < 2; ++step) {
    ASSERT_TRUE(to_server.WaitForHits());
    const krpc::testing::Rule to_client = network_->PartitionOneWay({"a"}, {"client"});
    to_server.Remove();
    ASSERT_TRUE(to_client.WaitForHits());
    to_server = network_->PartitionOneWay({"client"}, {"a"});
    to_client.Remove();
  }
  WaitUntil("the call has set out", [this] { return StatsOf(At("a")).calls_in_flight == 1; });
  EXPECT_TRUE(nodes_["a"].server->Shutdown());
  EXPECT_EQ(TextOf(call.Get()), "b");
}

TEST_F(FailoverTest, ACallThatCrossesAServersCloseIsKnownNotToHaveRun) {
  StartAll();
  EXPECT_EQ(Ask(), "a");
  const krpc::testing::Rule delay = network_->DelayRequests({.to = "a"}, kNoTimeout);
  Call call = proxy_->RunAsync(Text());
  ASSERT_TRUE(delay.WaitForHits());
  EXPECT_TRUE(nodes_["a"].server->Shutdown());
  EXPECT_EQ(TextOf(call.Get()), "b");
}

// Nobody reads a connection between blocking calls, so it is the next callers who find it closed.
TEST_F(FailoverTest, CallersWhoFindAServerGoneAtTheSameMomentAllMove) {
  StartAll();
  for (int round = 0; round < 20; ++round) {
    StartServer();
    const TestServiceProxy proxy(*client_, Address::List({server_->address(), At("b")}));
    for (int i = 0; i < 3; ++i) ASSERT_TRUE(Succeeded(proxy.Echo(Text())));
    EXPECT_TRUE(server_->Shutdown());
    std::latch start(4);
    std::array<std::jthread, 4> callers;
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        start.arrive_and_wait();
        EXPECT_EQ(TextOf(proxy.Run(Text())), "b");
      });
    }
  }
}

TEST_F(FailoverTest, AnAnswerThatTheNetworkLostIsNotTakenForACallThatDidNotRun) {
  StartAll();
  const krpc::testing::Rule loss = network_->DropReplies({.to = "a"});
  Call call = proxy_->RunAsync(Text());
  ASSERT_TRUE(loss.WaitForHits());
  EXPECT_TRUE(nodes_["a"].server->Shutdown());
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
}

// On TCP and the real clock, with no retry policy and a method that must not run twice.
TEST_F(FailoverTest, ARollingRestartFailsNoCallAndRepeatsNone) {
  clock_ = nullptr;
  client_options_.ping_timeout = kNoTimeout;
  std::vector<std::unique_ptr<Server>> servers(3);
  std::vector<Address> addresses;
  for (std::unique_ptr<Server>& server : servers) {
    server = NewServer();
    // Nothing else here takes ports on these, so each is still free when its server returns.
    ASSERT_TRUE(Succeeded(server->Start({"127.17.0." + std::to_string(addresses.size() + 1), 0})));
    addresses.push_back(server->address());
  }
  client_ = NewClient();
  std::atomic<int> answers = 0;
  std::vector<std::jthread> callers;
  for (const Balancing balancing : {Balancing::kSticky, Balancing::kRoundRobin, Balancing::kLeastLoaded}) {
    callers.emplace_back([&, balancing](const std::stop_token& stop) {
      const TestServiceProxy proxy(*client_, Address::List(addresses), {.balancing = balancing});
      for (; !stop.stop_requested(); answers += 2) {
        Call other = proxy.RunAsync(Text());
        ASSERT_TRUE(Succeeded(proxy.Run(Text())));
        ASSERT_TRUE(Succeeded(other.Get()));
      }
    });
  }
  // These calls meet a restart while they connect, and while they are half sent.
  callers.emplace_back([&](const std::stop_token& stop) {
    for (int plane = 0; !stop.stop_requested(); ++plane, answers += 2) {
      const TestServiceProxy proxy(*client_, Address::List(addresses), {.plane = std::to_string(plane % 100)});
      Call bulk = proxy.RunAsync(Text(std::string(1 << 20, 'x')));
      ASSERT_TRUE(Succeeded(proxy.Run(Text())));
      ASSERT_TRUE(Succeeded(bulk.Get()));
    }
  });
  const auto let_calls_flow = [&] { WaitUntil("calls flow", [&, goal = answers + 100] { return answers >= goal; }); };
  for (size_t step = 0; step < 9; ++step) {
    let_calls_flow();
    std::unique_ptr<Server>& server = servers[step % 3];
    EXPECT_TRUE(server->Shutdown());
    server = NewServer();
    let_calls_flow();
    ASSERT_TRUE(Succeeded(server->Start(addresses[step % 3])));
  }
  callers.clear();
  EXPECT_EQ(service_->runs, answers);
}

}  // namespace
}  // namespace krpc::test
