#include <gmock/gmock.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class InterceptorTest : public RpcTest {
 protected:
  template <typename View>
  std::function<Status(View&)> Noting(const std::string& name, const Status& verdict = {}) {
    return [=, this](View& call) {
      events_.Push(name);
      call.observers.push_back(
          [=, this](const Status& outcome) { events_.Push(name + " " + std::string(ToString(outcome.code()))); });
      return verdict;
    };
  }

  std::vector<std::string> Events() {
    std::vector<std::string> events;
    while (events_.size() > 0) events.push_back(events_.Pop());
    return events;
  }

  Mailbox<std::string> events_;
};

TEST_F(InterceptorTest, InterceptorsNestAroundACall) {
  client_options_.interceptors = {Noting<OutgoingCall>("a"), Noting<OutgoingCall>("b")};
  server_options_.interceptors = {Noting<IncomingCall>("c"), Noting<IncomingCall>("d")};
  Start();
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  EXPECT_THAT(Events(), testing::ElementsAre("a", "b", "c", "d", "d OK", "c OK", "b OK", "a OK"));
}

TEST_F(InterceptorTest, AClientInterceptorCanStopACall) {
  client_options_.interceptors = {Noting<OutgoingCall>("a", Status::Aborted("no")), Noting<OutgoingCall>("b")};
  Start();
  EXPECT_TRUE(Failed(proxy_->Echo(Text()), StatusCode::kAborted, Execution::kNotRun, "no"));
  EXPECT_THAT(Events(), testing::ElementsAre("a", "a Aborted"));
}

TEST_F(InterceptorTest, AServerInterceptorCanRefuseACall) {
  for (const auto& [verdict, code] : {std::pair{Status::NotAuthorized("no"), RpcErrorCode::kUnauthorized},
                                      {Status::ServiceUnavailable("no"), RpcErrorCode::kServerTooBusy},
                                      {Status::NotFound("no"), RpcErrorCode::kInvalidRequest}}) {
    server_options_.interceptors = {Noting<IncomingCall>("a", verdict)};
    Start();
    EXPECT_TRUE(Failed(proxy_->Run(Text()), code, Execution::kNotRun, "no"));
    EXPECT_THAT(Events(), testing::ElementsAre("a", "a Remote error"));
  }
  server_options_.interceptors = {[](IncomingCall& /*call*/) -> Status { throw std::runtime_error("oops"); }};
  Start();
  EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kInvalidRequest, Execution::kNotRun, "threw"));
  EXPECT_EQ(service_->runs, 0);
}

TEST_F(InterceptorTest, AnObserverOfACancelledCallMayShutTheClientDown) {
  client_options_.interceptors = {[this](OutgoingCall& call) {
    call.observers.emplace_back([this](const Status& /*outcome*/) { client_->Shutdown(); });
    return Status();
  }};
  Start();
  Call call = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  call.Cancel();
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted, "cancelled"));
}

TEST_F(InterceptorTest, MetadataReachesTheHandlerInOrder) {
  client_options_.interceptors = {[](OutgoingCall& call) {
    call.metadata.push_back({std::string(call.service), std::string(call.method)});
    return Status();
  }};
  Start();
  const MetadataEntry binary{"key", std::string("a\0\xff", 3)};
  const MetadataEntry added{"krpc.test.TestService", "Hold"};
  std::ignore = proxy_->HoldAsync(Text(), {.metadata = {&binary, 1}});
  EXPECT_THAT(service_->held.Pop()->metadata(), testing::ElementsAre(binary, added));

  RpcController controller;
  Response response;
  Gate done;
  controller.AddMetadata(binary);
  proxy_->HoldAsync(Text(), &response, &controller, [&] { done.Open(); });
  EXPECT_THAT(service_->held.Pop()->metadata(), testing::ElementsAre(binary, added));
  done.Wait();
}

TEST_F(InterceptorTest, MetadataIsBoundedOnBothSides) {
  Start();
  std::vector<MetadataEntry> metadata(kMaxMetadataEntries, {"k", std::string(127, 'v')});
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.metadata = metadata})));
  metadata[0].value += 'v';
  EXPECT_TRUE(
      Failed(proxy_->Echo(Text(), {.metadata = metadata}), StatusCode::kInvalidArgument, Execution::kNotRun, "8192"));

  const RawSocket socket = RawSocket::Negotiated(server_->address());
  std::string header = Field(3, 0) + Field(6, Field(1, "krpc.test.TestService") + Field(2, "Echo"));
  for (size_t i = 0; i <= kMaxMetadataEntries; ++i) header += Field(1001, Field(1, "") + Field(2, ""));
  socket.Send(Frame(header, ""));
  EXPECT_EQ(socket.ReceiveFrame().error_code(), static_cast<int>(RpcErrorCode::kInvalidRequest));
}

}  // namespace
}  // namespace krpc::test
