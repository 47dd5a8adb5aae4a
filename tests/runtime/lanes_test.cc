// How many connections a client has to one address, and when they open and close.
#include <krpc/stats.h>
#include <sched.h>
#include <sys/resource.h>

#include <filesystem>
#include <future>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class LanesTest : public RpcTest {
 protected:
  size_t Lanes() const { return client_->GetStats().connection_count; }

  Call HoldBulk(const TestServiceProxy& proxy) { return proxy.HoldAsync(Text(), {.sidecars = bulk_}); }

  // Those of the main thread.
  static std::vector<int> Cores() {
    cpu_set_t allowed{};
    EXPECT_EQ(sched_getaffinity(getpid(), sizeof(allowed), &allowed), 0);
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    return cores;
  }

  static bool HasSeveralCores() { return Cores().size() > 1; }

  static void MoveTo(int core) {
    cpu_set_t only{};
    CPU_SET(core, &only);
    EXPECT_EQ(sched_setaffinity(0, sizeof(only), &only), 0);
  }

  const std::vector<Sidecar> bulk_{Sidecar::FromString(Pattern(100'000))};
};

TEST_F(LanesTest, CallsThatFollowEachOtherShareOneWhateverTheirSize) {
  Start();
  const Address first = ConnectionOf(*proxy_);
  for (const size_t size : {1 << 20, 1, 1 << 20}) {
    EXPECT_TRUE(Succeeded(proxy_->Echo(Text(Pattern(size)))));
    Settle(*client_->io_threads());  // The thread that wrote the last bytes may have yet to count them as sent.
  }
  EXPECT_EQ(ConnectionOf(*proxy_), first);
  EXPECT_EQ(Lanes(), 1);
}

TEST_F(LanesTest, ASmallCallDoesNotWaitBehindBulk) {
  const RawServer peer;
  StartClient(peer.address());
  Call upload = proxy_->EchoAsync(Text(Pattern(kMoreThanSocketsHold)));
  const RawSocket unread = peer.AcceptAndNegotiate();
  unread.WaitUntilReadable();
  Call small = proxy_->EchoAsync(Text());
  const RawSocket second = peer.AcceptAndNegotiate();
  second.Send(AnswerFrame(second.ReceiveFrame().request_id(), "passed"));
  EXPECT_EQ(TextOf(small.Get()), "passed");
}

TEST_F(LanesTest, AMethodWithBulkResponsesLeavesTheLaneOfSmallCalls) {
  Start();
  Mailbox<Address> callers;
  service_->SetHandler([&](const Request*, Response* response, RpcContext* context) {
    callers.Push(context->remote_address());
    response->set_text(Pattern(100'000));
    context->RespondSuccess();
  });
  Call held = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  for (const bool is_known : {false, true}) {
    EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
    EXPECT_EQ(callers.Pop() != handle->remote_address(), is_known);
  }
}

TEST_F(LanesTest, BulkCallsThatOverlapSpread) {
  Start();
  std::ignore = HoldBulk(*proxy_);
  const CallHandle first = service_->held.Pop();
  // The others are dropped, or they would spend the server's memory while a lane was slow to open.
  WaitUntil("there is a lane for a second core", [&] {
    std::ignore = HoldBulk(*proxy_);
    return service_->held.Pop()->remote_address() != first->remote_address() || !HasSeveralCores();
  });
  EXPECT_EQ(Lanes() > 1, HasSeveralCores());
}

TEST_F(LanesTest, BlockingCallersThatKeepMeetingGetAnother) {
  Start();
  [[maybe_unused]] const std::future<Reply> other =
      std::async(std::launch::async, [this] { return proxy_->Hold(Text()); });
  const CallHandle handle = service_->held.Pop();
  Address last;
  service_->SetHandler([&last](const Request*, Response*, RpcContext* context) {
    last = context->remote_address();
    context->RespondSuccess();
  });
  std::jthread([&] {
    // A caller takes the lane of its core, and a busy kernel may never move it.
    const std::vector<int> cores = Cores();
    size_t turn = 0;
    WaitUntil("this caller has a lane to itself", [&] {
      MoveTo(cores.at(HasSeveralCores() ? turn++ % 2 : 0));
      return proxy_->Run(Text()).ok() && (last != handle->remote_address() || !HasSeveralCores());
    });
  }).join();
  handle->RespondSuccess();
  EXPECT_EQ(Lanes(), HasSeveralCores() ? 2 : 1);
}

TEST_F(LanesTest, ASingleLaneKeepsCallsOfAnySizeInOrder) {
  service_options_.threads = 1;
  service_->gate.Open();
  Start();
  const TestServiceProxy ordered(*client_, server_->address(), {.single_lane = true});
  for (int i = 0; i < 20; ++i) {
    std::ignore = ordered.BlockAsync(Text(std::to_string(i)), {.sidecars = std::span(bulk_).first(i % 2)});
  }
  for (int i = 0; i < 20; ++i) EXPECT_EQ(service_->started.Pop(), std::to_string(i));
  EXPECT_EQ(Lanes(), 1);
}

TEST_F(LanesTest, CallsMakeDoWhenAFurtherLaneIsRefused) {
  server_options_.max_connections = 1;
  Start();
  Call bulk = HoldBulk(*proxy_);
  const CallHandle handle = service_->held.Pop();
  EXPECT_EQ(ConnectionOf(*proxy_), handle->remote_address());
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.sidecars = bulk_})));
}

TEST_F(LanesTest, CallsMakeDoWhenAFurtherLaneIsSlowToOpen) {
  const RawServer peer;
  StartClient(peer.address());
  Call bulk = HoldBulk(*proxy_);
  const RawSocket first = peer.AcceptAndNegotiate();
  first.ReceiveFrame();
  Call small = proxy_->EchoAsync(Text("small"));
  const RawSocket silent = peer.Accept();
  clock_->Advance(2s);
  EXPECT_EQ(first.ReceiveFrame().text(), "small");
}

TEST_F(LanesTest, AFurtherLaneNeverLeadsToAnotherServer) {
  const std::string path = std::filesystem::temp_directory_path() / ("krpc-lanes-" + std::to_string(getpid()));
  Start("unix:" + path);
  Call bulk = HoldBulk(*proxy_);
  const CallHandle handle = service_->held.Pop();
  std::filesystem::remove(path);
  const std::unique_ptr<Server> successor = NewServer();
  ASSERT_TRUE(Succeeded(successor->Start("unix:" + path)));
  Call small = proxy_->HoldAsync(Text());
  const CallHandle second = service_->held.Pop();
  EXPECT_EQ(server_->GetStats().open_calls, 2);
}

TEST_F(LanesTest, AClientClosesALaneThatIsIdleButNotOneWithACall) {
  client_options_.idle_timeout = ClientOptions().idle_timeout;
  Start();
  Call held = proxy_->HoldAsync(Text(), {.timeout = kNoTimeout});
  const CallHandle handle = service_->held.Pop();
  clock_->Advance(1h);
  Settle(*client_->io_threads());
  handle->RespondSuccess();
  EXPECT_TRUE(Succeeded(held.Get()));

  clock_->Advance(60s);
  WaitUntil("the server sees it close", [this] { return server_->GetStats().connection_count == 0; });
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

TEST_F(LanesTest, AServerAsksAnIdleClientToLeave) {
  server_options_.idle_timeout = 10s;
  Start();
  const Address first = ConnectionOf(*proxy_);
  clock_->Advance(10s);  // Which is not long enough for the server to close it unasked.
  WaitUntil("the client has closed it", [this] { return server_->GetStats().connection_count == 0; });
  EXPECT_NE(ConnectionOf(*proxy_), first);
}

TEST_F(LanesTest, ACallThatCrossesTheRequestToLeaveIsStillAnswered) {
  const RawServer peer;
  StartClient(peer.address());
  Call crossing = proxy_->EchoAsync(Text());
  const RawSocket first = peer.AcceptAndNegotiate();
  first.Send(Frame(Field(1, -1003), "") + AnswerFrame(first.ReceiveFrame().request_id(), "answered"));
  EXPECT_EQ(TextOf(crossing.Get()), "answered");
  Call next = proxy_->EchoAsync(Text("next"));
  EXPECT_EQ(peer.AcceptAndNegotiate().ReceiveFrame().text(), "next");
  EXPECT_EQ(first.ReceiveUntilClosed(), "");
}

TEST_F(LanesTest, AnIdleConnectionMakesRoomForANewcomerButABusyOneDoesNot) {
  server_options_.max_connections = 2;
  Start();
  const RawSocket busy = RawSocket::Negotiated(server_->address());
  const RawSocket idle = RawSocket::Negotiated(server_->address());
  idle.Send(CallFrame(0, "Ping"));
  idle.ReceiveFrame();
  busy.Send(CallFrame(0, "Hold", "held"));
  const CallHandle handle = service_->held.Pop();
  Settle(*server_->io_threads());  // The answer to the ping counts as unsent until its write has returned.
  clock_->Advance(1s);
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  EXPECT_EQ(idle.ReceiveUntilClosed(), "");
  handle->RespondSuccess();
  EXPECT_EQ(busy.ReceiveFrame().text(), "held");
}

TEST_F(LanesTest, IdleLanesGiveWayWhenDescriptorsRunShort) {
  Start();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit low{128, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  int answered = 0;
  for (int i = 0; i < 150; ++i) {
    answered += TestServiceProxy(*client_, server_->address(), {.plane = std::to_string(i)}).Echo(Text()).ok() ? 1 : 0;
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_EQ(answered, 150);
}

TEST_F(LanesTest, ReconnectingBacksOff) {
  struct CountingResolver final : Resolver {
    Result<std::vector<Address>> Resolve(const Address& /*name*/) override {
      ++tries;
      return Status::NetworkError("no such name");
    }
    std::atomic<int> tries = 0;
  };
  const auto resolver = std::make_shared<CountingResolver>();
  client_options_.resolver = resolver;
  StartClient("down.invalid:1");
  // A call that cannot wait for the next try gets the last failure at once.
  int calls = 0;
  while (calls == resolver->tries && calls < 100) {
    ++calls;
    EXPECT_TRUE(
        Failed(proxy_->Echo(Text(), {.timeout = 1ms}), StatusCode::kNetworkError, Execution::kNotRun, "no such"));
  }
  EXPECT_LT(calls, 100);
  const int before = resolver->tries;
  EXPECT_TRUE(Failed(proxy_->Echo(Text()), StatusCode::kNetworkError));
  EXPECT_EQ(resolver->tries, before + 1) << "a call that can wait gets a try of its own";
}

TEST_F(LanesTest, ABurstOfConnectionsAllOpen) {
  Start();
  std::vector<Call> calls;
  while (calls.size() < 300) {
    calls.push_back(
        TestServiceProxy(*client_, server_->address(), {.plane = std::to_string(calls.size())}).EchoAsync(Text()));
  }
  for (Call& call : calls) ASSERT_TRUE(Succeeded(call.Get()));
}

}  // namespace
}  // namespace krpc::test
