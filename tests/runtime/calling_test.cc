#include <krpc/task.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using CallingTest = RpcTest;

TEST_F(CallingTest, BlockingFormsGiveTheResponse) {
  Start();
  EXPECT_EQ(TextOf(proxy_->Echo(Text("result"))), "result");
  EXPECT_EQ(TextOf(proxy_->EchoAsync(Text("get")).Get()), "get");

  Response response;
  RpcController controller;
  EXPECT_FALSE(controller.finished());
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text("kudu"), &response, &controller)));
  EXPECT_EQ(response.text(), "kudu");
  EXPECT_TRUE(controller.finished());
  EXPECT_EQ(controller.error_response(), nullptr);
}

TEST_F(CallingTest, CallbacksRunOnAnIoThread) {
  Start();
  Mailbox<std::string> texts;
  const auto report = [&](const std::string& text) { texts.Push(IoThreads::OnIoThread() ? text : "wrong thread"); };
  proxy_->EchoAsync(Text("then")).Then([&](const Reply& reply) { report(TextOf(reply)); });
  EXPECT_EQ(texts.Pop(), "then");

  Call ended = proxy_->PingAsync(Text("ended"));
  Sync();
  ended.Then([&](const Reply& reply) { report(TextOf(reply)); });
  EXPECT_EQ(texts.Pop(), "ended");

  proxy_->EchoAsync(Text(), {.timeout = 0s}).Then([&](const Reply& reply) { report(reply.ok() ? "ok" : "unsent"); });
  EXPECT_EQ(texts.Pop(), "unsent");

  Response response;
  RpcController controller;
  proxy_->EchoAsync(Text("kudu"), &response, &controller,
                    [&] { report(controller.finished() ? response.text() : ""); });
  EXPECT_EQ(texts.Pop(), "kudu");
}

TEST_F(CallingTest, ACallbackSeesNothingOfAnEarlierResponse) {
  Start();
  // The first has text and the second only an unknown field, and both are large enough to be parsed into a spare.
  service_->SetHandler([](const Request* request, Response* response, RpcContext* context) {
    request->has_text() ? response->set_text(request->text())
                        : response->mutable_unknown_fields()->AddLengthDelimited(9, Pattern(1000));
    context->RespondSuccess();
  });
  Mailbox<Response> seen;
  for (int round = 0; round < 20; ++round) {
    const std::string text = Pattern(2000 - round);
    proxy_->RunAsync(Text(text)).Then([&](const Reply& reply) { seen.Push(*reply); });
    const Response with_text = seen.Pop();
    EXPECT_EQ(with_text.text(), text);
    EXPECT_TRUE(with_text.unknown_fields().empty());

    proxy_->RunAsync(Request()).Then([&](Reply reply) { seen.Push(*std::move(reply)); });
    const Response without = seen.Pop();
    EXPECT_FALSE(without.has_text());
    EXPECT_EQ(without.unknown_fields().field_count(), 1);
  }
}

Task<std::string> EchoBoth(TestServiceProxy& proxy, Executor* executor) {
  Call first = proxy.EchoAsync(Text("a"), {.executor = executor});
  const Reply second = co_await proxy.EchoAsync(Text("b"), {.timeout = 5s, .executor = executor});
  EXPECT_FALSE(IoThreads::OnIoThread());
  const Reply awaited = co_await first;
  co_return TextOf(awaited) + TextOf(second);
}

TEST_F(CallingTest, SyncWaitRunsItsTaskOnTheWaitingThread) {
  Start();
  EXPECT_EQ(SyncWait(EchoBoth(*proxy_, nullptr)), "ab");
}

TEST_F(CallingTest, AnExecutorGetsCallbacksAndCoroutines) {
  Start();
  ManualExecutor executor;
  std::string text;
  Spawn([](Task<std::string> task, std::string& to) -> Task<> { to = co_await task; }(EchoBoth(*proxy_, &executor),
                                                                                      text));
  executor.RunOne();
  executor.RunOne();
  EXPECT_EQ(text, "ab");

  proxy_->EchoAsync(Text(), {.executor = &executor}).Then([&](const Reply&) {
    text = TextOf(proxy_->Echo(Text("may block")));
  });
  executor.RunOne();
  EXPECT_EQ(text, "may block");

  Response response;
  RpcController controller;
  controller.set_executor(&executor);
  proxy_->EchoAsync(Text("kudu"), &response, &controller, [&] { text = response.text(); });
  executor.RunOne();
  EXPECT_EQ(text, "kudu");
}

TEST_F(CallingTest, BlockingOnAnIoThreadIsAnError) {
  Start();
  Gate checked;
  client_->io_threads()->Execute([&] {
    EXPECT_TRUE(Failed(proxy_->Run(Text()), StatusCode::kIllegalState, Execution::kNotRun, "I/O thread"));
    Response response;
    RpcController controller;
    EXPECT_TRUE(Failed(proxy_->Run(Text(), &response, &controller), StatusCode::kIllegalState, Execution::kNotRun));
    EXPECT_TRUE(Failed(proxy_->EchoAsync(Text()).Get(), StatusCode::kIllegalState, Execution::kMayHaveRun));
    EXPECT_THROW(SyncWait(EchoBoth(*proxy_, nullptr)), std::logic_error);
    checked.Open();
  });
  checked.Wait();
  Sync();
  EXPECT_EQ(service_->runs, 0);
}

TEST_F(CallingTest, AnswersInAnyOrderFindTheirCalls) {
  Start();
  std::vector<Call> calls;
  std::vector<CallHandle> handles;
  while (calls.size() < 200) calls.push_back(proxy_->HoldAsync(Text(std::to_string(calls.size()))));
  while (handles.size() < calls.size()) handles.push_back(service_->held.Pop());
  for (; !handles.empty(); handles.pop_back()) handles.back()->RespondSuccess();
  for (size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(TextOf(calls[i].Get()), std::to_string(i));
}

TEST_F(CallingTest, ACallbackThatThrowsHarmsNoOtherCall) {
  Start();
  proxy_->PingAsync(Text()).Then([](const Reply&) { throw std::runtime_error("from a callback"); });
  EXPECT_EQ(TextOf(proxy_->PingAsync(Text("next")).Get()), "next");
}

TEST_F(CallingTest, AResultIsTakenOnlyOnce) {
  Start();
  Call call = proxy_->EchoAsync(Text());
  EXPECT_TRUE(Succeeded(call.Get()));
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kIllegalState, "taken"));
}

TEST_F(CallingTest, ResetForgetsTheLastCall) {
  Start();
  Response response;
  RpcController controller;
  controller.RequireServerFeature(9);
  EXPECT_TRUE(Failed(proxy_->Echo(Text(), &response, &controller), RpcErrorCode::kInvalidRequest, Execution::kNotRun));
  EXPECT_NE(controller.error_response(), nullptr);

  controller.Reset();
  EXPECT_FALSE(controller.finished());
  EXPECT_EQ(controller.error_response(), nullptr);
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), &response, &controller)));
}

TEST_F(CallingTest, AControllerInUseRefusesASecondCall) {
  Start();
  Response first;
  Response second;
  RpcController controller;
  Gate done;
  proxy_->HoldAsync(Text("first"), &first, &controller, [&] { done.Open(); });
  EXPECT_TRUE(Failed(proxy_->Run(Text(), &second, &controller), StatusCode::kIllegalState, "in use"));
  service_->held.Pop()->RespondSuccess();
  done.Wait();
  EXPECT_EQ(first.text(), "first");
  EXPECT_EQ(service_->runs, 0);
  EXPECT_NE(controller.status().execution(), Execution::kNotRun) << "the first call's callback reads this too";
}

TEST_F(CallingTest, AMistakeInTheOptionsIsReportedByEveryCall) {
  StartServer();
  const ClientOptions good = client_options_;
  const auto expect_refused = [&](std::string_view words) {
    StartClient(server_->address());
    EXPECT_TRUE(Failed(proxy_->Echo(Text()), StatusCode::kInvalidArgument, Execution::kNotRun, words));
    EXPECT_TRUE(Failed(proxy_->EchoAsync(Text()).Get(), StatusCode::kInvalidArgument, Execution::kNotRun, words));
    client_options_ = good;
  };
  client_options_.max_frame_bytes = size_t{1} << 31;
  expect_refused("max_frame_bytes");
  client_options_.connect_timeout = 0s;
  expect_refused("connect_timeout");
  client_options_.user = std::string("a\0b", 3);
  expect_refused("user name");
  client_options_.io_threads = NewIoThreads(-1);
  expect_refused("threads");
}

}  // namespace
}  // namespace krpc::test
