#include <krpc/task.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using LifetimeTest = RpcTest;

TEST_F(LifetimeTest, AThrowBeforeRespondingAnswersWithAnError) {
  for (const Dispatch dispatch : {Dispatch::kAdaptive, Dispatch::kWorkers, Dispatch::kInline}) {
    service_options_.dispatch = dispatch;
    Start();
    service_->SetHandler([](const Request*, Response*, RpcContext*) { throw std::runtime_error("boom"); });
    for (int i = 0; i < 20; ++i) {
      ASSERT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kApplication, Execution::kRan, "threw"));
    }
    service_->SetHandler([](const Request*, Response*, RpcContext*) { throw 7; });
    EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kApplication, Execution::kRan, "threw"));
    EXPECT_TRUE(server_->Shutdown());
  }
}

TEST_F(LifetimeTest, TheFirstAnswerStandsAndTheCallLivesUntilTheHandlerReturns) {
  StartServer();
  service_->SetHandler([this](const Request* request, Response* response, RpcContext* context) {
    response->set_text("first");
    context->RespondSuccess();
    service_->gate.Wait();
    service_->started.Push(request->text() + response->text() + context->method_name());
    context->RespondFailure(Status::Aborted("second"));
    throw std::runtime_error("third");
  });
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  peer.Send(CallFrame(0, "Run", "request"));
  EXPECT_EQ(peer.ReceiveFrame().text(), "first");
  service_->gate.Open();
  EXPECT_EQ(service_->started.Pop(), "requestfirstRun");
  EXPECT_TRUE(server_->Shutdown());
  EXPECT_EQ(peer.ReceiveUntilClosed(), "");
}

TEST_F(LifetimeTest, AThrowAfterTakingAHandleLeavesTheAnswerToIt) {
  service_options_.threads = 1;
  Start();
  service_->SetHandler([this](const Request* request, Response* response, RpcContext* context) {
    service_->Hold(request, response, context);
    EXPECT_FALSE(context->TakeHandle());
    throw std::runtime_error("boom");
  });
  Call call = proxy_->RunAsync(Text("later"));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));  // So the handler has returned.
  service_->held.Pop()->RespondSuccess();
  EXPECT_EQ(TextOf(call.Get()), "later");
}

TEST_F(LifetimeTest, AHandleThatIsDroppedOrOverwrittenAnswersWithAnError) {
  Start();
  Call overwritten = proxy_->HoldAsync(Text());
  CallHandle handle = service_->held.Pop();
  Call dropped = proxy_->HoldAsync(Text());
  handle = service_->held.Pop();
  EXPECT_TRUE(Failed(overwritten.Get(), RpcErrorCode::kApplication, Execution::kRan, "dropped"));
  std::thread([moved = std::move(handle)] {}).join();
  EXPECT_TRUE(Failed(dropped.Get(), RpcErrorCode::kApplication, Execution::kRan, "dropped"));
}

TEST_F(LifetimeTest, AKeptContextAnswersFromAnyThreadEvenAfterTheServerHasGone) {
  Start();
  Mailbox<std::function<void()>> replies;
  service_->SetHandler([&](const Request* request, Response* response, RpcContext* context) {
    replies.Push([=] {
      response->set_text(request->text() + context->service_name() + context->remote_address().host());
      context->RespondSuccess();
    });
  });
  Call answered = proxy_->RunAsync(Text("kept "));
  replies.Pop()();
  EXPECT_EQ(TextOf(answered.Get()), "kept krpc.test.TestService127.0.0.1");

  Call abandoned = proxy_->RunAsync(Text(Pattern(1000)));
  const std::function<void()> late_reply = replies.Pop();
  const std::weak_ptr<IoThreads> threads = server_->io_threads();
  server_ = nullptr;
  service_ = nullptr;
  EXPECT_TRUE(threads.expired());
  EXPECT_TRUE(Failed(abandoned.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  late_reply();
}

TEST_F(LifetimeTest, AServiceThatOwnsHandlesIsFreedWithItsServer) {
  service_options_.dispatch = Dispatch::kInline;
  Start();
  Call call = proxy_->HoldAsync(Text());
  Sync();
  const std::weak_ptr<ScriptedService> service = std::exchange(service_, nullptr);
  EXPECT_FALSE(service.expired());
  server_ = nullptr;
  EXPECT_TRUE(service.expired());
  EXPECT_FALSE(call.Get().ok());
}

TEST_F(LifetimeTest, ACallOutlivesItsProxyAndItsPendingCall) {
  Start();
  Mailbox<std::string> texts;
  proxy_->HoldAsync(Text("carried on")).Then([&](const Reply& reply) { texts.Push(TextOf(reply)); });
  proxy_.reset();
  service_->held.Pop()->RespondSuccess();
  EXPECT_EQ(texts.Pop(), "carried on");
}

TEST_F(LifetimeTest, AProxyOutlivesItsClient) {
  Start();
  Status in_flight;
  proxy_->HoldAsync(Text()).Then([&](const Reply& reply) { in_flight = reply.status(); });
  Call unobserved = proxy_->HoldAsync(Text());
  Sync();
  client_ = nullptr;
  EXPECT_TRUE(Failed(in_flight, StatusCode::kAborted, Execution::kMayHaveRun));
  EXPECT_TRUE(Failed(unobserved.Get(), StatusCode::kAborted, Execution::kMayHaveRun));

  EXPECT_TRUE(Failed(proxy_->Echo(Text()), StatusCode::kAborted, Execution::kNotRun));
  Mailbox<Status> later;
  proxy_->EchoAsync(Text()).Then([&](const Reply& reply) { later.Push(reply.status()); });
  Spawn([](TestServiceProxy& proxy, Mailbox<Status>& to) -> Task<> {
    to.Push((co_await proxy.EchoAsync(Text())).status());
  }(*proxy_, later));
  Response response;
  RpcController controller;
  proxy_->EchoAsync(Text(), &response, &controller, [&] { later.Push(controller.status()); });
  for (int form = 0; form < 3; ++form) EXPECT_TRUE(Failed(later.Pop(), StatusCode::kAborted, Execution::kNotRun));
}

TEST_F(LifetimeTest, ACallbackMayDestroyItsControllerProxyClientAndServer) {
  for (const bool share_threads : {false, true}) {
    if (share_threads) client_options_.io_threads = server_options_.io_threads = NewIoThreads(1);
    Start();
    client_options_.io_threads = server_options_.io_threads = nullptr;
    Call other = proxy_->HoldAsync(Text());
    const CallHandle other_handle = service_->held.Pop();

    Gate destroyed;
    auto response = std::make_unique<Response>();
    auto controller = std::make_unique<RpcController>();
    proxy_->HoldAsync(Text(), response.get(), controller.get(), [&] {
      response = nullptr;
      controller = nullptr;
      proxy_.reset();
      client_ = nullptr;
      server_ = nullptr;
      destroyed.Open();
    });
    service_->held.Pop()->RespondSuccess();
    destroyed.Wait();
    EXPECT_TRUE(Failed(other.Get(), StatusCode::kAborted));
  }
  WaitUntil("both servers have stopped", [this] { return service_->shutdowns == 2; });
}

TEST_F(LifetimeTest, AHandlerMayDestroyItsServer) {
  int servers = 0;
  for (const Dispatch dispatch : {Dispatch::kAdaptive, Dispatch::kWorkers, Dispatch::kInline}) {
    service_options_.dispatch = dispatch;
    service_->SetHandler(nullptr);
    Start();
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(Succeeded(proxy_->Run(Text())));
    service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
      context->RespondSuccess();
      server_ = nullptr;
    });
    std::ignore = proxy_->RunAsync(Text());
    WaitUntil("the server has stopped", [this, expected = ++servers] { return service_->shutdowns == expected; });
    EXPECT_FALSE(proxy_->Echo(Text()).ok());
  }
}

}  // namespace
}  // namespace krpc::test
