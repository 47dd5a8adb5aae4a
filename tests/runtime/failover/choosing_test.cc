#include "failover/fixture.h"

namespace krpc::test {
namespace {

TEST(AddressListTest, IsReadAsPeopleTypeIt) {
  for (const char* text : {"a:1,[::1]:2,unix:/s", " a:1 , [::1]:2,\n unix:/s,", "a:1,[::1]:2,a:1,,unix:/s"}) {
    EXPECT_EQ(Address(text).Split(), (std::vector<Address>{"a:1", "[::1]:2", "unix:/s"})) << text;
    EXPECT_EQ(Address(text).ToString(), "a:1,[::1]:2,unix:/s");
  }
  EXPECT_EQ(Address("a:1,"), Address("a:1"));
  EXPECT_EQ(Address::List({"a:1,b:1", "c:1"}), Address("a:1,b:1,c:1"));
  EXPECT_NE(Address("a:1,b:1"), Address("b:1,a:1"));
  EXPECT_TRUE(Address("unix:/a,unix:/b").is_list());
  EXPECT_EQ(Address("unix:/a,b").path(), "/a,b");
  EXPECT_EQ(Address::Unix("/a,b:1").path(), "/a,b:1");

  EXPECT_TRUE(Failed(Address("a,b:1").status(), StatusCode::kInvalidArgument, "\"a\": it has no port"));
  EXPECT_TRUE(Failed(Address(",").status(), StatusCode::kInvalidArgument));
  EXPECT_TRUE(Failed(Address::List({}).status(), StatusCode::kInvalidArgument, "empty"));
  EXPECT_TRUE(Failed(Server().Bind("127.0.0.1:0,[::1]:0"), StatusCode::kInvalidArgument, "is a list"));
}

TEST_F(FailoverTest, ByDefaultItStaysWithOneThatWorks) {
  StartAll();
  EXPECT_EQ(AskOften(5), (Counts{{"a", 5}}));
  EXPECT_EQ(client_->GetStats().connection_count, 1);
  nodes_["a"].server = nullptr;
  EXPECT_EQ(Ask(), "b");
  StartNode("a");
  clock_->Advance(1min);
  proxy_.reset();
  proxy_.emplace(*client_, "a:1,b:1,c:1");
  EXPECT_EQ(AskOften(5), (Counts{{"b", 5}})) << "the client remembers, and not the proxy";
}

TEST_F(FailoverTest, CallsThatWaitForAConnectionKeepTheirOrder) {
  service_options_.threads = 1;
  StartAll();
  for (const char* address : {"a:1", "a:1,b:1"}) {
    const TestServiceProxy proxy(*client_, address);
    std::vector<Call> calls;
    while (calls.size() < 300) calls.push_back(proxy.BlockAsync(Text(std::to_string(calls.size()))));
    nodes_["a"].service->gate.Open();
    for (int i = 0; i < 300; ++i) ASSERT_EQ(nodes_["a"].service->started.Pop(), std::to_string(i));
  }
}

TEST_F(FailoverTest, RoundRobinTakesTurnsAndReturnsToOneThatHasMended) {
  proxy_options_.balancing = Balancing::kRoundRobin;
  StartAll();
  EXPECT_EQ(AskOften(9), (Counts{{"a", 3}, {"b", 3}, {"c", 3}}));
  nodes_["b"].server = nullptr;
  WaitUntil("b is set aside", [&] { return Ask() != "b" && StatsOf(At("b")).state == State::kSetAside; });
  Settle(*client_->io_threads());  // The statistics show it a moment before calls go by it.
  StartNode("b");
  EXPECT_EQ(AskOften(8), (Counts{{"a", 4}, {"c", 4}}));
  clock_->Advance(5s);
  WaitUntil("b is used again", [&] { return Ask() == "b"; });
  EXPECT_EQ(AskOften(9), (Counts{{"a", 3}, {"b", 3}, {"c", 3}}));
}

TEST_F(FailoverTest, LeastLoadedAvoidsASlowServerUntilItHasMended) {
  proxy_options_.balancing = Balancing::kLeastLoaded;
  StartAll();
  const auto take = [this](const std::string& name, Duration time) {
    nodes_[name].service->SetHandler([=, this](const Request*, Response* response, RpcContext* context) {
      clock_->Advance(time);
      response->set_text(name);
      context->RespondSuccess();
    });
  };
  take("a", 1ms);
  take("b", 10ms);
  take("c", 1ms);
  EXPECT_EQ(AskOften(200)["b"], 1);
  take("b", std::chrono::microseconds(500));
  clock_->Advance(1s);
  EXPECT_GT(AskOften(200)["b"], 80);
}

TEST_F(FailoverTest, AKeyStaysWithItsServerAndOnlyALostServersKeysMove) {
  proxy_options_.balancing = Balancing::kByKey;
  StartAll();
  const TestServiceProxy reordered(*client_, "c:1,a:1,b:1", proxy_options_);
  std::map<std::string, std::string> owners;
  Counts shares;
  for (int i = 0; i < 150; ++i) {
    const std::string key = "key" + std::to_string(i);
    ++shares[owners[key] = Ask({.key = key})];
    EXPECT_EQ(TextOf(reordered.RunAsync(Text(), {.key = key}).Get()), owners[key]);
  }
  for (const char* name : {"a", "b", "c"}) EXPECT_GT(shares[name], 30);
  nodes_["b"].server = nullptr;
  Counts heirs;
  for (const auto& [key, owner] : owners) {
    const std::string now = Ask({.key = key});
    if (owner == "b") ++heirs[now];
    EXPECT_TRUE(owner == "b" || now == owner) << key;
  }
  EXPECT_THAT(heirs, testing::ElementsAre(testing::Key("a"), testing::Key("c")));
}

TEST_F(FailoverTest, ARuleChoosesAmongThoseThatAreNotSetAside) {
  proxy_options_.address_rule = [](const AddressChoice& call) -> size_t {
    EXPECT_EQ(call.method, "Run");
    if (call.key == "throw") throw std::runtime_error("no rule");
    for (size_t i = 0; i < call.candidates.size(); ++i) {
      if (call.candidates[i]->address().host() == call.key) return i;
    }
    return 2 * call.candidates.size() - 1;
  };
  StartAll();
  for (const char* name : {"c", "a", "b"}) EXPECT_EQ(Ask({.key = name}), name);
  EXPECT_EQ(Ask({.key = "throw"}), "a");
  nodes_["a"].server = nullptr;
  WaitUntil("the rule's last choice is taken", [&] { return Ask({.key = "a"}) == "c"; });
}

TEST_F(FailoverTest, ARedirectIsFollowedAndRemembered) {
  StartAll();
  Redirect("a", At("c"));
  EXPECT_EQ(AskOften(3), (Counts{{"c", 3}}));
  EXPECT_EQ(RunsAt("a"), 1);
  EXPECT_EQ(RunsAt("b"), 0);
  EXPECT_EQ(StatsOf(At("a")).failures, 0);

  Serve("a");
  Redirect("c", At("a"));
  EXPECT_EQ(AskOften(3), (Counts{{"a", 3}}));
  EXPECT_EQ(RunsAt("c"), 4);
}

TEST_F(FailoverTest, MethodsThatAreNotRedirectedStayBalanced) {
  proxy_options_.balancing = Balancing::kRoundRobin;
  StartAll();
  for (const char* name : {"a", "b"}) {
    nodes_[name].service->SetHandler([name](const Request*, Response* response, RpcContext* context) {
      response->set_text(name);
      context->method_name() == "Run" ? context->RespondRedirect(At("c")) : context->RespondSuccess();
    });
  }
  EXPECT_EQ(AskOften(6), (Counts{{"c", 6}}));
  EXPECT_EQ(RunsAt("a") + RunsAt("b"), 1);
  Counts reads;
  for (int i = 0; i < 6; ++i) ++reads[TextOf(proxy_->Idempotent(Text()))];
  EXPECT_EQ(reads, (Counts{{"a", 2}, {"b", 2}, {"c", 2}}));
}

TEST_F(FailoverTest, RedirectsAreBoundedAndLeadOnlyToAddressesThatWereGiven) {
  StartAll();
  StartNode("stranger");
  Redirect("a", At("stranger"));
  Redirect("b", {});
  EXPECT_EQ(Ask(), "c");

  const Status alone = TestServiceProxy(*client_, "a:1").Run(Text()).status();
  ASSERT_TRUE(Failed(alone, RpcErrorCode::kUnavailable, Execution::kNotRun, "redirected to stranger:1"));
  EXPECT_EQ(alone.remote_error()->redirect(), At("stranger"));
  EXPECT_EQ(RunsAt("stranger"), 0);

  Redirect("a", At("b"));
  Redirect("b", At("c"));
  Redirect("c", At("a"));
  const int before = RunsAt("a") + RunsAt("b") + RunsAt("c");
  EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kUnavailable, Execution::kNotRun, "redirected"));
  EXPECT_EQ(RunsAt("a") + RunsAt("b") + RunsAt("c") - before, 5);
}

TEST_F(FailoverTest, KudusClientsGetARedirectAsPlainUnavailable) {
  service_->SetHandler([](const Request*, Response*, RpcContext* context) { context->RespondRedirect("b:1"); });
  StartServer();
  const RawSocket kudu = RawSocket::Negotiated(server_->address());
  kudu.Send(CallFrame(0, "Run"));
  EXPECT_EQ(kudu.ReceiveFrame().body, Field(1, "Service unavailable: redirected to b:1") + Field(2, 7));
}

TEST_F(FailoverTest, ASlowIdempotentCallIsHedgedAndTheLoserCancelled) {
  proxy_options_.hedge = HedgePolicy{.delay = 50ms};
  StartAll();
  HoldCalls("a");
  Call plain = proxy_->RunAsync(Text());
  const CallHandle unhedged = held_.Pop();
  std::jthread blocking([this] { EXPECT_EQ(TextOf(proxy_->Idempotent(Text())), "b"); });
  const CallHandle loser = held_.Pop();
  clock_->Advance(50ms);
  blocking.join();
  WaitUntil("the loser is cancelled", [&] { return loser->caller_status().IsAborted(); });
  unhedged->RespondSuccess();
  EXPECT_TRUE(Succeeded(plain.Get()));
  EXPECT_EQ(RunsAt("b") + RunsAt("c"), 1);
}

TEST_F(FailoverTest, HedgesDrawOnTheRetryBudgetAndEndWithTheirCall) {
  proxy_options_.hedge = HedgePolicy{.delay = 50ms};
  proxy_options_.retry = RetryPolicy{.budget = 1, .budget_per_call = 0};
  StartAll();
  for (const char* name : {"a", "b"}) HoldCalls(name);
  Call hedged = proxy_->IdempotentAsync(Text());
  const CallHandle first = held_.Pop();
  clock_->Advance(50ms);
  const CallHandle second = held_.Pop();
  hedged.Cancel();
  EXPECT_TRUE(Failed(hedged.Get(), StatusCode::kAborted, Execution::kMayHaveRun));
  WaitUntil("both are cancelled", [&] { return !first->caller_status().ok() && !second->caller_status().ok(); });

  Call alone = proxy_->IdempotentAsync(Text());
  const CallHandle third = held_.Pop();
  clock_->Advance(50ms);
  Settle(*client_->io_threads());
  EXPECT_EQ(client_->GetStats().calls_in_flight, 1);
  third->RespondSuccess();
  EXPECT_TRUE(Succeeded(alone.Get()));
}

}  // namespace
}  // namespace krpc::test
