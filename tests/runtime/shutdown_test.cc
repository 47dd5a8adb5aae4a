#include <future>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class ShutdownTest : public RpcTest {
 protected:
  // Returns once the drain has begun. It may take a second of the manual clock.
  std::future<bool> BeginDrain() {
    auto drained = std::async(std::launch::async, [this, at = clock_->Now() + 1s] { return server_->Shutdown(at); });
    WaitUntil("new calls are refused",
              [this] { return Failed(proxy_->Ping(Text()), RpcErrorCode::kServerShuttingDown, Execution::kNotRun); });
    return drained;
  }
};

TEST_F(ShutdownTest, ADrainStopsListeningAndAnswersRunningQueuedAndHeldCalls) {
  service_options_.threads = 1;
  Start();
  Call held = proxy_->HoldAsync(Text("held"));
  Call running = proxy_->BlockAsync(Text("running"));
  Call queued = proxy_->EchoAsync(Text("queued"));
  Sync();
  std::future<bool> drained = BeginDrain();
  WaitUntil("the port is closed", [this] {
    const std::unique_ptr<Client> newcomer = NewClient();
    return Failed(TestServiceProxy(*newcomer, server_->address()).Ping(Text()), StatusCode::kNetworkError, "refused");
  });

  service_->gate.Open();
  EXPECT_EQ(TextOf(running.Get()), "running");
  EXPECT_EQ(TextOf(queued.Get()), "queued");
  EXPECT_EQ(service_->shutdowns, 0);
  service_->held.Pop()->RespondSuccess();
  EXPECT_EQ(TextOf(held.Get()), "held");
  EXPECT_TRUE(drained.get());
  EXPECT_EQ(service_->shutdowns, 1);

  EXPECT_TRUE(server_->Shutdown());
  EXPECT_TRUE(Failed(server_->Start("127.0.0.1:0"), StatusCode::kIllegalState, "shut down"));
  server_ = nullptr;
  EXPECT_EQ(service_->shutdowns, 1);
}

TEST_F(ShutdownTest, KudusClientsAreRefusedWithTheCodeThatTheyRetry) {
  service_options_.threads = 1;
  Start();
  const RawSocket kudu = RawSocket::Negotiated(server_->address());
  Call running = proxy_->BlockAsync(Text());
  service_->started.Pop();
  kudu.Send(CallFrame(0, "Run") + CallFrame(1, "Ping"));
  ASSERT_EQ(kudu.ReceiveFrame().response_id(), 1);
  [[maybe_unused]] const std::future<bool> drained = BeginDrain();
  kudu.Send(CallFrame(2, "Ping"));
  EXPECT_EQ(kudu.ReceiveFrame().error_code(), 7);
  clock_->Advance(1s);
  EXPECT_EQ(kudu.ReceiveFrame().error_code(), 7) << "the queued call";
}

TEST_F(ShutdownTest, AtTheDeadlineQueuedCallsAreRefusedAndTheDestructorWaitsForHandlers) {
  service_options_.threads = 1;
  Start();
  Call running = proxy_->BlockAsync(Text());
  service_->started.Pop();
  Call queued = proxy_->RunAsync(Text());
  Sync();
  std::future<bool> drained = BeginDrain();
  clock_->Advance(1s);
  EXPECT_FALSE(drained.get());
  EXPECT_TRUE(Failed(queued.Get(), RpcErrorCode::kServerShuttingDown, Execution::kNotRun));
  EXPECT_TRUE(Failed(running.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));

  const std::jthread destroyer([this] {
    server_ = nullptr;
    EXPECT_TRUE(service_->gate.is_open());
    EXPECT_EQ(service_->shutdowns, 1);
    EXPECT_EQ(service_->runs, 0);
  });
  Settle(*client_->io_threads());
  EXPECT_EQ(service_->shutdowns, 0);
  service_->gate.Open();
}

TEST_F(ShutdownTest, ADrainWaitsForASlowReaderUntilItsDeadline) {
  const Sidecar bytes = Sidecar::FromString(Pattern(kMoreThanSocketsHold));
  for (const bool reads : {true, false}) {
    Start();
    Sync();
    RawSocket peer = RawSocket::Negotiated(server_->address());
    peer.Send(CallFrame(0, "Hold"));
    const CallHandle handle = service_->held.Pop();
    std::future<bool> drained = BeginDrain();
    EXPECT_TRUE(Succeeded(handle->AddOutboundSidecar(bytes)));
    handle->RespondSuccess();
    peer.Send(CallFrame(1, "Ping"));  // Left unread, it must not turn the close into a reset.
    if (reads) {
      EXPECT_NE(peer.ReceiveUntilClosed().find(bytes.view()), std::string::npos);
      peer.Close();
    } else {
      clock_->Advance(1s);
    }
    EXPECT_EQ(drained.get(), reads);
  }
}

TEST_F(ShutdownTest, AnIdleOrHalfOpenConnectionDoesNotDelayIt) {
  Start();
  const RawSocket negotiating = RawSocket::Connected(server_->address());
  const RawSocket idle = RawSocket::Negotiated(server_->address());
  EXPECT_TRUE(server_->Shutdown(kNoDeadline));
  EXPECT_EQ(negotiating.ReceiveUntilClosed() + idle.ReceiveUntilClosed(), "");
}

TEST_F(ShutdownTest, AHandlerCanBeginItAndStillAnswer) {
  service_->SetHandler([this](const Request* request, Response* response, RpcContext* context) {
    if (request->text() == "stop") {
      EXPECT_FALSE(server_->Shutdown());
    }
    service_->Echo(request, response, context);
  });
  for (const Dispatch dispatch : {Dispatch::kAdaptive, Dispatch::kWorkers, Dispatch::kInline}) {
    service_options_.dispatch = dispatch;
    Start();
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(Succeeded(proxy_->Run(Text())));
    EXPECT_EQ(TextOf(proxy_->Run(Text("stop"))), "stop");
    EXPECT_FALSE(proxy_->Echo(Text()).ok());
    EXPECT_TRUE(server_->Shutdown());
  }
  EXPECT_EQ(service_->shutdowns, 3);
}

TEST_F(ShutdownTest, AServiceThatIsShuttingDownMayShutTheServerDown) {
  service_->on_shutdown = [this] { EXPECT_FALSE(server_->Shutdown()); };
  StartServer();
  EXPECT_TRUE(server_->Shutdown());
  EXPECT_EQ(service_->shutdowns, 1);
}

}  // namespace
}  // namespace krpc::test
