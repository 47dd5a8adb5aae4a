#include <mutex>

#include "failover/fixture.h"
#include "pipes.proxy.h"
#include "pipes.service.h"

namespace krpc::test {
namespace {

using std::chrono::steady_clock;

// Silence is measured in real time too, so this keeps the client's clock running for `time`, or until `done`.
void RunClock(
    ManualClock& clock, Duration time, const std::function<bool()>& done = [] { return false; }) {
  WaitUntil("time has passed", [&, end = steady_clock::now() + time] {
    clock.Advance(100ms);
    return done() || steady_clock::now() >= end;
  });
}

TEST_F(FailoverTest, APingFindsAFrozenServer) {
  client_options_.ping_timeout = 100ms;
  StartAll();
  const TestServiceProxy alone(*client_, "a:1");
  EXPECT_EQ(Ask(), "a");
  EXPECT_EQ(TextOf(alone.Run(Text())), "a");
  network_->Partition({"a"});
  Call listed = proxy_->RunAsync(Text(), {.timeout = kNoTimeout});
  Call lonely = alone.RunAsync(Text(), {.timeout = kNoTimeout});
  RunClock(*clock_, kPatience, [this] { return client_->GetStats().calls_in_flight == 0; });
  EXPECT_TRUE(Failed(listed.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "has not answered a ping"));
  EXPECT_TRUE(Failed(lonely.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "has not answered a ping"));
  EXPECT_EQ(Ask(), "b");
}

TEST_F(FailoverTest, APingFindsAFrozenServerAfterItsCallsHaveTimedOut) {
  client_options_.ping_timeout = 100ms;
  StartAll();
  EXPECT_EQ(Ask(), "a");
  network_->Partition({"a"});
  WaitUntil("a is found out", [&] {
    Call call = proxy_->RunAsync(Text(), {.timeout = 1ms});
    clock_->Advance(10ms);
    return StatsOf(At("a")).last_error.find("ping") != std::string::npos;
  });
}

TEST_F(FailoverTest, BusyHandlersDoNotAccuseAServer) {
  client_options_.ping_timeout = 1s;
  service_options_.threads = 1;
  StartAll();
  Call running = proxy_->BlockAsync(Text(), {.timeout = kNoTimeout});
  nodes_["a"].service->started.Pop();
  // The clock waits for threads that have lost their core, as their silence would be real.
  RunClock(*clock_, 1500ms, [] { return !ManualClock::WaitUntilIdle(); });
  nodes_["a"].service->gate.Open();
  EXPECT_TRUE(Succeeded(running.Get()));
}

TEST_F(FailoverTest, AJumpOfTheClockDoesNotAccuseAServer) {
  client_options_.ping_timeout = 1min;  // Longer than the test can really take.
  StartAll();
  Call running = proxy_->BlockAsync(Text(), {.timeout = kNoTimeout});
  nodes_["a"].service->started.Pop();
  const krpc::testing::Rule partition = network_->Partition({"a"});
  for (int i = 0; i < 12; ++i) {
    clock_->Advance(1h);
    Settle(*client_->io_threads());
  }
  partition.Remove();
  nodes_["a"].service->gate.Open();
  EXPECT_TRUE(Succeeded(running.Get()));
}

TEST_F(FailoverTest, AServerAnswersPingsAndShowsLifeWhileARequestIsArriving) {
  constexpr int kFeature = 1030;
  constexpr int kPing = -1030;
  StartServer();
  const RawSocket caller = RawSocket::Connected(server_->address());
  caller.Send(std::string(kHello) + Frame(Field(3, -33), Field(1, kFeature) + Field(2, 1)));
  caller.ReceiveFrame();
  caller.Send(InitiateFrame({"\0raw\0", 5}) + ContextFrame());
  caller.ReceiveFrame();
  caller.Send(Frame(Field(3, kPing), ""));
  EXPECT_EQ(caller.ReceiveFrame().response_id(), kPing);

  const std::string request = CallFrame(0, "Echo", Pattern(1000));
  clock_->Advance(100ms);
  caller.Send(request.substr(0, 500));
  EXPECT_EQ(caller.ReceiveFrame().response_id(), kPing);
  caller.Send(request.substr(500));
  EXPECT_EQ(caller.ReceiveFrame().text(), Pattern(1000));

  EXPECT_TRUE(server_->Shutdown());
  for (const int notice : {-1031, -1032}) EXPECT_EQ(caller.ReceiveFrame().response_id(), notice);
}

// "a" has been set aside and has mended, and calls are going to "b".
class MendedServerTest : public FailoverTest {
 protected:
  void Start(const ProxyOptions& options) {
    StartAll();
    proxy_.emplace(*client_, "a:1,b:1", options);
    nodes_["a"].server = nullptr;
    EXPECT_EQ(Ask(), "b");
    StartNode("a");
    clock_->Advance(5s);
    Settle(*client_->io_threads());
  }
};

TEST_F(MendedServerTest, AStickyProxyReturnsToItWhenItsOwnServerStopsAnswering) {
  Start({});
  HoldCalls("b");
  for (int i = 0; i < 3; ++i) {
    Call call = proxy_->RunAsync(Text(), {.timeout = 10ms});
    const CallHandle handle = held_.Pop();
    clock_->Advance(10ms);
    EXPECT_TRUE(Failed(call.Get(), StatusCode::kTimedOut));
  }
  WaitForState("b", State::kSetAside);
  WaitForState("a", State::kConnected);
  Serve("b");
  WaitUntil("calls have moved", [this] { return Ask() == "a"; });
}

TEST_F(MendedServerTest, AStickyProxyHedgesToIt) {
  Start({.hedge = HedgePolicy{.delay = 50ms}});
  WaitUntil("it is connected", [this] { return Ask() == "b" && StatsOf(At("a")).state == State::kConnected; });
  Settle(*client_->io_threads());
  HoldCalls("b");
  Call call = proxy_->IdempotentAsync(Text());
  const CallHandle loser = held_.Pop();
  clock_->Advance(50ms);
  EXPECT_EQ(TextOf(call.Get()), "a");
}

TEST_F(FailoverTest, AStreamThatFlowsUntilItsDeadlineIsNoFailureOfItsServer) {
  struct Watch final : UnimplementedPipes {
    Task<Status> Both(Reader<Item> in, Writer<Item> out, RpcContext* /*context*/) override {
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(Item()));
      co_return (co_await in.NextAsync()).status();
    }
    bool Authorize(const google::protobuf::Message*, google::protobuf::Message*, RpcContext*) override { return true; }
  };
  Server server;  // On the real clock, so that it is the client which finds the deadline passed.
  server.AddService(std::make_shared<Watch>());
  ASSERT_TRUE(Succeeded(server.Start("127.0.0.1:0")));
  const DeadPort standby;
  client_ = NewClient();
  const PipesProxy proxy(*client_, Address::List({server.address(), standby.address()}));
  Duplex<Item, Item> stream = proxy.Both({.timeout = 30s});
  ASSERT_TRUE(Succeeded(stream.reader.Next()));
  clock_->Advance(30s);
  EXPECT_TRUE(Failed(stream.reader.Next(), StatusCode::kTimedOut));
  WaitUntil("the call has ended", [&] { return server.GetStats().open_calls == 0; });
  Settle(*client_->io_threads());
  EXPECT_EQ(StatsOf(server.address()).failures, 0);
}

// Gives each name the addresses that the test last set.
class Directory final : public Resolver {
 public:
  Result<std::vector<Address>> Resolve(const Address& /*name*/) override {
    const std::lock_guard lock(mutex_);
    ++lookups;
    return addresses_;
  }

  void Set(Result<std::vector<Address>> addresses) {
    const std::lock_guard lock(mutex_);
    addresses_ = std::move(addresses);
  }

  std::atomic<int> lookups = 0;

 private:
  std::mutex mutex_;
  Result<std::vector<Address>> addresses_ = Status::NotFound("not listed");
};

class NameTest : public FailoverTest {
 protected:
  NameTest() {
    client_options_.resolver = directory_;
    StartAll();
    proxy_.emplace(*client_, "db:1");
  }

  Address Endpoint(const std::string& name) { return *network_->ListenAddress(At(name)); }

  const std::shared_ptr<Directory> directory_ = std::make_shared<Directory>();
};

TEST_F(NameTest, ANameWithSeveralAddressesIsAList) {
  directory_->Set(std::vector{Endpoint("a"), Endpoint("b"), Endpoint("b")});
  BindNode("a");
  EXPECT_EQ(Ask(), "b");
  EXPECT_EQ(client_->GetStats().destinations.size(), 2);
  HoldCalls("b");
  Call call = proxy_->RunAsync(Text());
  const CallHandle handle = held_.Pop();
  call.Cancel();
  const Status status = call.Get().status();
  EXPECT_TRUE(Failed(status, StatusCode::kAborted, "Run to db:1 at " + Endpoint("b").ToString()));
  EXPECT_EQ(*status.address(), Endpoint("b"));
}

TEST_F(NameTest, AChangeIsFoundInTimeOrPushedAndCallsInFlightFinish) {
  directory_->Set(std::vector{Endpoint("a")});
  Call held = proxy_->HoldAsync(Text("held"), {.timeout = kNoTimeout});
  const CallHandle handle = nodes_["a"].service->held.Pop();
  directory_->Set(std::vector{Endpoint("b")});
  EXPECT_EQ(Ask(), "a");
  clock_->Advance(client_options_.resolve_period);
  WaitUntil("the name has moved", [&] { return Ask() == "b"; });
  handle->RespondSuccess();
  EXPECT_EQ(TextOf(held.Get()), "held");
  WaitUntil("the old connection has closed", [&] {
    clock_->Advance(10ms);
    return nodes_["a"].server->GetStats().connection_count == 0;
  });

  directory_->Set(std::vector{Endpoint("c")});
  directory_->NotifyChanged("db:1");
  WaitUntil("the change has come", [&] { return Ask() == "c"; });

  const int before = directory_->lookups;
  directory_->Set(Status::NetworkError("the directory is down"));
  directory_->NotifyChanged("db:1");
  WaitUntil("it has been asked", [&] { return directory_->lookups > before; });
  EXPECT_EQ(AskOften(20), (Counts{{"c", 20}}));
}

TEST_F(NameTest, AConnectionThatOpensAfterItsAddressHasGoneIsClosed) {
  const RawServer gone;
  directory_->Set(std::vector{gone.address()});
  Call call = proxy_->RunAsync(Text());
  RawSocket late = gone.Accept();
  directory_->Set(std::vector{Endpoint("b")});
  directory_->NotifyChanged("db:1");
  EXPECT_EQ(TextOf(call.Get()), "b");
  late.NegotiateAsServer();
  EXPECT_EQ(late.ReceiveUntilClosed(), "");
}

TEST_F(NameTest, ANameIsForgottenWithItsLastProxyAndConnection) {
  directory_->Set(std::vector{Endpoint("a")});
  EXPECT_EQ(Ask(), "a");
  proxy_.reset();
  EXPECT_EQ(TextOf(TestServiceProxy(*client_, "db:1").Run(Text())), "a");
  EXPECT_EQ(directory_->lookups, 1);
  nodes_["a"].server = nullptr;
  WaitUntil("it is forgotten", [&] {
    clock_->Advance(100ms);
    return client_->GetStats().destinations.empty();
  });
}

}  // namespace
}  // namespace krpc::test
