#include "support/fixture.h"

namespace krpc::test {
namespace {

using LimitsTest = RpcTest;

TEST_F(LimitsTest, AServerTakesAFrameOfExactlyItsLimitAndClosesAtOneMore) {
  const std::string largest = CallFrame(0, "Hold", Pattern(2000));
  server_options_.max_frame_bytes = largest.size();
  StartServer();
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  peer.Send(largest);
  const CallHandle handle = service_->held.Pop();
  peer.Send(CallFrame(1, "Hold", Pattern(2001)).substr(0, 4));
  EXPECT_EQ(peer.ReceiveUntilClosed(), "");
}

TEST_F(LimitsTest, AnOversizedFrameFailsItsCallOnTheSideThatWouldSendIt) {
  client_options_.max_frame_bytes = server_options_.max_frame_bytes = 4096;
  Start();
  const Address connection = ConnectionOf(*proxy_);
  EXPECT_TRUE(
      Failed(proxy_->Echo(Text(Pattern(4096))), StatusCode::kInvalidArgument, Execution::kNotRun, "max_frame_bytes"));
  service_->SetHandler([](const Request* request, Response* response, RpcContext* context) {
    response->set_text(Pattern(4096));
    request->text() == "fail" ? context->RespondFailure(Status::IOError(Pattern(4096))) : context->RespondSuccess();
  });
  for (const char* text : {"succeed", "fail"}) {
    EXPECT_TRUE(Failed(proxy_->Run(Text(text)), RpcErrorCode::kApplication, Execution::kRan, "max_frame_bytes"));
  }
  EXPECT_EQ(ConnectionOf(*proxy_), connection);
}

class MemoryBudgetTest : public RpcTest {
 protected:
  MemoryBudgetTest() {
    server_options_.max_memory_bytes = 1 << 20;
    service_options_.dispatch = Dispatch::kInline;
  }

  CallHandle SpendTheBudget() {
    const std::vector sidecars{Sidecar::FromString(Pattern(1 << 20))};
    std::ignore = proxy_->HoldAsync(Text(), {.sidecars = sidecars});
    CallHandle handle = service_->held.Pop();
    Settle(*server_->io_threads());
    return handle;
  }

  testing::AssertionResult IsSpent() {
    // A bulk call waits for room for half of its time.
    return Failed(proxy_->Echo(Text(Pattern(100'000)), {.timeout = 4ms}), RpcErrorCode::kServerTooBusy,
                  Execution::kNotRun, "memory");
  }
};

TEST_F(MemoryBudgetTest, AKeptSidecarCountsUntilItIsDropped) {
  Start();
  Sidecar kept = SpendTheBudget()->GetInboundSidecar(0)->Slice(0, 1);
  EXPECT_TRUE(IsSpent());
  kept = {};
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

TEST_F(MemoryBudgetTest, AHeldCallCountsUntilItDiscardsItsTransfer) {
  Start();
  const CallHandle handle = SpendTheBudget();
  EXPECT_TRUE(IsSpent());
  handle->DiscardTransfer();
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

TEST_F(MemoryBudgetTest, EmptySidecarsCountForTheirBookkeeping) {
  Start();
  const std::vector<Sidecar> empty(kMaxSidecars);
  for (size_t held = 0; held < server_options_.max_memory_bytes; held += sizeof(Sidecar) * kMaxSidecars) {
    std::ignore = proxy_->HoldAsync(Text(), {.sidecars = empty});
  }
  WaitUntil("they have spent it", [this] { return static_cast<bool>(IsSpent()); });
}

TEST_F(MemoryBudgetTest, ReservedRoomLetsItsMethodThrough) {
  service_options_.methods["Urgent"] = {.dispatch = Dispatch::kWorkers, .reserved_calls = 1, .reserved_bytes = 1000};
  service_->gate.Open();
  Start();
  const CallHandle handle = SpendTheBudget();
  EXPECT_TRUE(IsSpent());
  EXPECT_TRUE(Succeeded(proxy_->Urgent(Text())));
  EXPECT_TRUE(Failed(proxy_->Urgent(Text(Pattern(1000))), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
}

TEST_F(MemoryBudgetTest, HeldCallsCannotUseReservedRoomWithoutEnd) {
  server_options_.max_frame_bytes = 2 << 20;
  service_options_.methods["Hold"] = {.reserved_calls = 1, .reserved_bytes = 2 << 20};
  Start();
  std::vector<CallHandle> handles;
  while (handles.size() < 5) handles.push_back(SpendTheBudget());
  EXPECT_TRUE(Failed(proxy_->Hold(Text()), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "memory"));
}

TEST_F(MemoryBudgetTest, BytesThatAreOnlyPromisedDoNotSpendIt) {
  Start();
  std::vector<RawSocket> peers;
  while (peers.size() < 20) {
    const RawSocket& peer = peers.emplace_back(RawSocket::Negotiated(server_->address()));
    peer.Send(CallFrame(0, "Ping") + Preamble(CallHeader(1, "Echo"), 40 << 20) + "a start");
    ASSERT_EQ(peer.ReceiveFrame().error_code(), -1);
  }
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(Pattern(100'000)))));
}

TEST_F(LimitsTest, APeerThatDoesNotReadStopsBeingReadUntilItDoes) {
  server_options_.max_unsent_bytes_per_connection = 1 << 20;
  service_options_.threads = 1;
  Start();
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  peer.Send(CallFrame(0, "Hold") + CallFrame(1, "Block") + CallFrame(2, "Run", "queued"));
  service_->started.Pop();
  const CallHandle handle = service_->held.Pop();
  EXPECT_TRUE(Succeeded(handle->AddOutboundSidecar(Sidecar::FromString(Pattern(kMoreThanSocketsHold)))));
  handle->RespondSuccess();
  service_->gate.Open();

  peer.Send(CallFrame(3, "Run", "unread"));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.timeout = kNoTimeout})));
  clock_->Advance(1s);
  Settle(*server_->io_threads());
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.timeout = kNoTimeout})));
  EXPECT_EQ(service_->runs, 0);

  Mailbox<TimePoint> arrivals;
  service_->SetHandler([&](const Request* request, Response*, RpcContext* context) {
    if (request->text() == "unread") arrivals.Push(context->GetTimeReceived());
    context->RespondSuccess();
  });
  clock_->Advance(1s);
  for (int id = 0; id < 4; ++id) EXPECT_EQ(peer.ReceiveFrame().error_code(), -1);
  EXPECT_EQ(arrivals.Pop(), clock_->Now()) << "the call was read while the peer was not reading";
}

TEST_F(LimitsTest, AServerClosesAHandshakeThatDragsButNotAnIdleConnectionThatCannotBeAsked) {
  server_options_.idle_timeout = ServerOptions().idle_timeout;
  StartServer();
  const RawSocket idle = RawSocket::Negotiated(server_->address());
  idle.Send(CallFrame(0, "Ping"));
  idle.ReceiveFrame();
  const RawSocket slow = RawSocket::Connected(server_->address());
  slow.Send(std::string(kHello) + OfferFrame());
  slow.ReceiveFrame();
  clock_->Advance(server_options_.handshake_timeout - 1ms);
  Settle(*server_->io_threads());
  slow.Send(InitiateFrame({"\0raw\0", 5}));
  slow.ReceiveFrame();
  clock_->Advance(1ms);
  EXPECT_EQ(slow.ReceiveUntilClosed(), "");

  // IMPALA-5557, KUDU-279: an idle close would race with the next call.
  clock_->Advance(1000h);
  Settle(*server_->io_threads());
  idle.Send(CallFrame(1, "Ping", "still open"));
  EXPECT_EQ(idle.ReceiveFrame().text(), "still open");
}

TEST_F(LimitsTest, AClientGivesUpOnASilentServer) {
  const RawServer peer;
  StartClient(peer.address());
  Call call = proxy_->EchoAsync(Text(), {.timeout = kNoTimeout});
  const RawSocket socket = peer.Accept();
  socket.WaitUntilReadable();
  clock_->Advance(client_options_.connect_timeout);
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kTimedOut, Execution::kNotRun, "handshake"));
  EXPECT_TRUE(socket.ReceiveUntilClosed().starts_with(kHello));
}

TEST_F(LimitsTest, ConnectionsOverTheLimitAreClosedUntilOneLeaves) {
  server_options_.max_connections = 1;
  Start();
  RawSocket only = RawSocket::Negotiated(server_->address());
  EXPECT_TRUE(Failed(proxy_->Echo(Text()), StatusCode::kNetworkError, Execution::kNotRun));
  only.Close();
  WaitUntil("there is room again", [this] { return proxy_->Echo(Text()).ok(); });
}

TEST_F(LimitsTest, EachSideLimitsTheCallsOnAConnection) {
  for (const bool on_server : {true, false}) {
    server_options_.max_calls_per_connection = on_server ? 2 : 100;
    client_options_.max_calls_per_connection = on_server ? 100 : 2;
    Start();
    std::vector<Call> calls;
    std::vector<CallHandle> handles;
    while (calls.size() < 2) {
      calls.push_back(proxy_->HoldAsync(Text()));
      handles.push_back(service_->held.Pop());
    }
    const StatusCode kind = on_server ? StatusCode::kRemoteError : StatusCode::kServiceUnavailable;
    EXPECT_TRUE(Failed(proxy_->Echo(Text()), kind, Execution::kNotRun, "max_calls_per_connection"));
    EXPECT_TRUE(Succeeded(TestServiceProxy(*client_, server_->address(), {.plane = "other"}).Echo(Text())));
    handles[0]->RespondSuccess();
    EXPECT_TRUE(Succeeded(calls[0].Get()));
    EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  }
}

TEST_F(LimitsTest, AClientBoundsItsUnsentBytes) {
  client_options_.max_unsent_bytes_per_connection = 1000;
  const RawServer peer;
  StartClient(peer.address());
  Call waiting = proxy_->EchoAsync(Text(Pattern(1000)));
  EXPECT_TRUE(Failed(proxy_->Echo(Text()), StatusCode::kServiceUnavailable, Execution::kNotRun, "max_unsent_bytes"));
  waiting.Cancel();
  Call next = proxy_->EchoAsync(Text("fits"));
  EXPECT_EQ(peer.AcceptAndNegotiate().ReceiveFrame().text(), "fits");
}

}  // namespace
}  // namespace krpc::test
