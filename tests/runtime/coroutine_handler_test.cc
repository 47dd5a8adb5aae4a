#include <krpc/task.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using CoroutineHandlerTest = RpcTest;

Task<Status> Relay(TestServiceProxy& proxy, const Request* request, Response* response, RpcContext* context) {
  const Reply reply = co_await proxy.EchoAsync(*request, {.deadline = context->GetClientDeadline()});
  response->set_text("relayed " + TextOf(reply));
  if (request->text().starts_with("answer"))
    context->RespondRpcFailure(RpcErrorCode::kServerTooBusy, Status::Aborted(""));
  if (request->text().ends_with("throw")) throw std::runtime_error("boom");
  co_return request->text() == "fail" ? Status::NotFound("nothing") : Status::OK();
}

TEST_F(CoroutineHandlerTest, ItsOutcomeIsTheAnswerUnlessItHasAnswered) {
  service_options_.threads = 1;  // A coroutine that kept its thread would starve the call that it awaits.
  Start();
  service_->SetHandler([this](const Request* request, Response* response, RpcContext* context) {
    context->TakeHandle().Run(Relay(*proxy_, request, response, context));
  });
  EXPECT_EQ(TextOf(proxy_->Run(Text("ok"))), "relayed ok");
  EXPECT_TRUE(Failed(proxy_->Run(Text("fail")), RpcErrorCode::kApplication, Execution::kRan, "Not found: nothing"));
  EXPECT_TRUE(Failed(proxy_->Run(Text("throw")), RpcErrorCode::kApplication, Execution::kRan, "threw"));
  EXPECT_TRUE(Failed(proxy_->Run(Text("answer")), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  EXPECT_TRUE(Failed(proxy_->Run(Text("answer, throw")), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  EXPECT_TRUE(server_->Shutdown());
}

TEST_F(CoroutineHandlerTest, ItKeepsItsCapturesItsCallAndTheServiceAliveAfterTheServer) {
  service_options_.dispatch = Dispatch::kInline;
  Start();
  Mailbox<std::string> seen;
  service_->SetHandler([&, io = client_->io_threads().get()](const Request* request, Response*, RpcContext* context) {
    const std::function<Task<Status>()> coroutine = [&seen, io, request, captured = Pattern(100)]() -> Task<Status> {
      const Status slept = co_await io->SleepFor(1s);
      seen.Push(request->text() + captured);
      co_return slept;
    };
    context->TakeHandle().Run(coroutine);
  });
  Call call = proxy_->RunAsync(Text("request"));
  Sync();
  const std::weak_ptr<ScriptedService> service = std::exchange(service_, nullptr);
  server_ = nullptr;
  EXPECT_FALSE(service.expired());
  clock_->Advance(1s);
  EXPECT_EQ(seen.Pop(), "request" + Pattern(100));
  Settle(*client_->io_threads());
  EXPECT_TRUE(service.expired());
}

TEST_F(CoroutineHandlerTest, OneAsleepOnTheServersOwnThreadsIsWokenWhenTheServerGoes) {
  service_options_.dispatch = Dispatch::kInline;
  Start();
  Status woken;
  service_->SetHandler([&, io = server_->io_threads().get()](const Request*, Response*, RpcContext* context) {
    context->TakeHandle().Run([&woken, io]() -> Task<Status> { co_return woken = co_await io->SleepFor(1h); });
  });
  Call call = proxy_->RunAsync(Text());
  Sync();
  server_ = nullptr;
  EXPECT_TRUE(Failed(woken, StatusCode::kAborted));
}

}  // namespace
}  // namespace krpc::test
