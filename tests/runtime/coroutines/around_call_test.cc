// What goes with a call besides its messages.
#include <gmock/gmock.h>

#include "support/fixture.h"
#include "test_service.mock.h"

namespace krpc::test {
namespace {

using AroundCallTest = RpcTest;
using Metadata = std::vector<MetadataEntry>;

TEST_F(AroundCallTest, ResponsesAndFailuresCarryMetadataToEveryFormOfCall) {
  Mailbox<Metadata> observed;
  client_options_.interceptors = {[&](OutgoingCall& call) {
    call.metadata_observers.emplace_back([&](auto metadata) { observed.Push({metadata.begin(), metadata.end()}); });
    return Status::OK();
  }};
  Start();
  Mailbox<Status> late;
  service_->SetHandler([&](const Request* request, Response*, RpcContext* context) {
    EXPECT_TRUE(Succeeded(context->SetResponseMetadata("key", "replaced")));
    EXPECT_TRUE(Succeeded(context->SetResponseMetadata("key", request->text())));
    EXPECT_TRUE(Failed(context->SetResponseMetadata("big", Pattern(kMaxMetadataBytes)), StatusCode::kInvalidArgument));
    request->text() == "fail" ? context->RespondFailure(Status::NotFound("it")) : context->RespondSuccess();
    late.Push(context->SetResponseMetadata("late", ""));
  });
  Metadata metadata;
  for (const std::string& text : {std::string("fail"), Pattern(8000)}) {
    const Metadata expected{{"key", text}};
    EXPECT_EQ(proxy_->Run(Text(text), {.response_metadata = &metadata}).ok(), text != "fail");
    EXPECT_EQ(metadata, expected);
    EXPECT_EQ(observed.Pop(), expected);
    EXPECT_TRUE(Failed(late.Pop(), StatusCode::kIllegalState));

    Response response;
    RpcController controller;
    EXPECT_EQ(proxy_->Run(Text(text), &response, &controller).ok(), text != "fail");
    EXPECT_EQ(controller.response_metadata(), expected);
    observed.Pop();
    std::ignore = late.Pop();
  }
  EXPECT_TRUE(Succeeded(proxy_->EchoAsync(Text(), {.response_metadata = &metadata}).Get()));
  EXPECT_TRUE(metadata.empty());
}

TEST_F(AroundCallTest, AClientThatDidNotOfferToTakeMetadataGetsNone) {
  StartServer();
  service_->SetHandler([](const Request*, Response*, RpcContext* context) {
    context->SetResponseMetadata("key", "value").ok() ? context->RespondSuccess() : throw std::logic_error("refused");
  });
  const RawSocket kudu = RawSocket::Negotiated(server_->address());
  kudu.Send(CallFrame(7, "Run"));
  EXPECT_EQ(kudu.ReceiveFrame().header, Field(1, 7));
}

TEST_F(AroundCallTest, AServerThatSendsTooMuchMetadataFailsTheCall) {
  const RawServer server;
  StartClient(server.address());
  Call call = proxy_->EchoAsync(Text());
  const RawSocket peer = server.AcceptAndNegotiate();
  std::string header = Field(1, peer.ReceiveFrame().request_id());
  for (size_t i = 0; i <= kMaxMetadataEntries; ++i) header += Field(1020, Field(1, "k") + Field(2, "v"));
  peer.Send(Frame(header, ""));
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "too much metadata"));
}

TEST_F(AroundCallTest, AnotherAttemptGetsTheMetadataOfTheFirstAnswer) {
  Start();
  service_->SetHandler([](const Request* request, Response*, RpcContext* context) {
    EXPECT_TRUE(Succeeded(context->SetResponseMetadata("key", request->text())));
    context->RespondSuccess();
  });
  const RequestId id{.client_id = "c"};
  for (const char* text : {"first", "second"}) {
    Metadata metadata;
    EXPECT_TRUE(Succeeded(proxy_->Once(Text(text), {.request_id = &id, .response_metadata = &metadata})));
    EXPECT_EQ(metadata, (Metadata{{"key", "first"}}));
  }
}

TEST_F(AroundCallTest, AnInterceptorKeepsStateForTheHandlerAndAddsToEveryAnswer) {
  struct Span {
    std::string name;
    std::unique_ptr<int, std::function<void(int*)>> end;
  };
  Mailbox<bool> ended;
  int unused = 0;
  server_options_.interceptors = {[&](IncomingCall& call) {
    call.context.SetState(Span{"span", {&unused, [&](int*) { ended.Push(true); }}});
    call.finishers.emplace_back([](RpcContext& context, const Status& outcome) {
      EXPECT_TRUE(Succeeded(context.SetResponseMetadata(context.state<Span>()->name, outcome.ok() ? "ok" : "failed")));
    });
    return call.context.method_name() == "Echo" ? Status::NotAuthorized("no") : Status::OK();
  }};
  Start();
  service_->SetHandler([](const Request* request, Response*, RpcContext* context) {
    EXPECT_EQ(context->state<int>(), nullptr);
    context->state<Span>()->name += " of a handler";
    if (request->text() == "throw") throw std::runtime_error("boom");
    context->RespondSuccess();
  });
  Metadata metadata;
  EXPECT_TRUE(proxy_->Run(Text(), {.response_metadata = &metadata}).ok());
  EXPECT_EQ(metadata, (Metadata{{"span of a handler", "ok"}}));
  EXPECT_FALSE(proxy_->Run(Text("throw"), {.response_metadata = &metadata}).ok());
  EXPECT_EQ(metadata, (Metadata{{"span of a handler", "failed"}}));
  EXPECT_FALSE(proxy_->Echo(Text(), {.response_metadata = &metadata}).ok());
  EXPECT_EQ(metadata, (Metadata{{"span", "failed"}}));
  for (int call = 0; call < 3; ++call) ended.Pop();
}

TEST_F(AroundCallTest, ARemoteErrorNamesItsMethodAndAddressAndTestsCanMakeOne) {
  Start();
  service_->SetHandler([](const Request*, Response*, RpcContext* context) {
    context->RespondRpcFailure(RpcErrorCode::kServerTooBusy, Status::NotFound("it"));
  });
  const Status real = proxy_->Run(Text()).status();
  EXPECT_EQ(real.message(), "Run to " + server_->address().ToString() + ": Not found: it");

  MockTestServiceProxy mock;
  const Status made = MakeRemoteError(RpcErrorCode::kServerTooBusy, Status::NotFound("it"));
  EXPECT_CALL(mock, Run).WillOnce(testing::Return(MockAnswer<Response>(made, {{"key", "value"}})));
  Metadata metadata;
  for (const Status& status : {real, mock.proxy().Run(Text(), {.response_metadata = &metadata}).status()}) {
    EXPECT_TRUE(Failed(status, RpcErrorCode::kServerTooBusy, Execution::kNotRun));
    EXPECT_EQ(status.remote_error()->cause().ToString(), "Not found: it");
  }
  EXPECT_EQ(metadata, (Metadata{{"key", "value"}}));

  Details details;
  details.set_value(7);
  const Status detailed = MakeRemoteError(Details::kDetailsFieldNumber, "custom", details);
  EXPECT_TRUE(Failed(detailed, RpcErrorCode::kNone, Execution::kRan, "custom"));
  EXPECT_EQ(detailed.remote_error()->GetExtension(Details::details).value(), 7);
}

}  // namespace
}  // namespace krpc::test
