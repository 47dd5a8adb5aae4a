#include <gmock/gmock.h>

#include "support/fixture.h"
#include "test_service.mock.h"

namespace krpc::test {
namespace {

using testing::_;
using testing::Return;
using Answer = MockAnswer<Response>;

Response Saying(const std::string& text) {
  Response response;
  response.set_text(text);
  return response;
}

class MockTest : public RpcTest {
 protected:
  std::optional<MockTestServiceProxy> mock_{std::in_place, NewIoThreads()};
  TestServiceProxy mocked_ = mock_->proxy();
};

TEST_F(MockTest, OneExpectationCoversEveryFormOfCall) {
  EXPECT_CALL(*mock_, Echo).Times(5).WillRepeatedly([](const Request& request, const CallOptions&) {
    return Saying("re: " + std::string(request.text()));
  });
  EXPECT_EQ(TextOf(mocked_.Echo(Text("a"))), "re: a");
  EXPECT_EQ(TextOf(mocked_.EchoAsync(Text("b")).Get()), "re: b");

  Mailbox<bool> on_io_thread;
  mocked_.EchoAsync(Text()).Then([&](const Reply& reply) { on_io_thread.Push(reply.ok() && IoThreads::OnIoThread()); });
  EXPECT_TRUE(on_io_thread.Pop());

  Response response;
  RpcController controller;
  EXPECT_TRUE(Succeeded(mocked_.Echo(Text("c"), &response, &controller)));
  EXPECT_EQ(response.text(), "re: c");
  controller.Reset();
  mocked_.EchoAsync(Text("d"), &response, &controller, [&] { on_io_thread.Push(IoThreads::OnIoThread()); });
  EXPECT_TRUE(on_io_thread.Pop());
  EXPECT_EQ(response.text(), "re: d");
}

TEST_F(MockTest, AFailureArrivesAsItWasGiven) {
  EXPECT_CALL(*mock_, Run).WillOnce(Return(Status::NetworkError("refused").WithExecution(Execution::kNotRun)));
  const Status status = mocked_.Run(Text()).status();
  EXPECT_TRUE(Failed(status, StatusCode::kNetworkError, Execution::kNotRun));
  EXPECT_EQ(status.message(), "refused");
}

TEST_F(MockTest, MistakesOfTheTestAreFailures) {
  EXPECT_CALL(*mock_, Run).WillOnce(testing::DoDefault()).WillOnce(Return(Status::OK()));
  EXPECT_TRUE(Failed(mocked_.Run(Text()), StatusCode::kIllegalState, "no action"));
  EXPECT_TRUE(Failed(mocked_.Run(Text()), StatusCode::kIllegalState, "an OK status"));

  EXPECT_CALL(*mock_, Validate).WillOnce(Return(Strict()));
  Strict request;
  EXPECT_TRUE(Failed(mocked_.Validate(request), StatusCode::kInvalidArgument, Execution::kNotRun, "value"));
  request.set_value(1);
  EXPECT_TRUE(Failed(mocked_.Validate(request), StatusCode::kIOError, "value"));
}

TEST_F(MockTest, SidecarsPassEachWay) {
  EXPECT_CALL(*mock_, Echo).WillOnce([](const Request&, const CallOptions& options) {
    return Answer({}, {options.sidecars[0].Slice(1)});
  });
  const std::array sent = {Sidecar::FromString("abc")};
  std::vector<Sidecar> received;
  ASSERT_TRUE(Succeeded(mocked_.Echo(Text(), {.sidecars = sent, .response_sidecars = &received})));
  ASSERT_EQ(received.size(), 1);
  EXPECT_EQ(received[0].view(), "bc");
}

TEST_F(MockTest, AHeldCallEndsByItsDeadlineItsCancellationOrTheEndOfTheMock) {
  const Answer later = Answer::Later();
  EXPECT_CALL(*mock_, Hold).Times(3).WillRepeatedly(Return(later));
  Call timed = mocked_.HoldAsync(Text(), {.timeout = 1s});
  Call cancelled = mocked_.HoldAsync(Text());
  Call left = mocked_.HoldAsync(Text(), {.timeout = kNoTimeout});
  cancelled.Cancel();
  EXPECT_TRUE(Failed(cancelled.Get(), StatusCode::kAborted, "cancelled"));
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(timed.Get(), StatusCode::kTimedOut));
  mock_.reset();
  later.Respond(Saying("too late"));
  EXPECT_TRUE(Failed(left.Get(), StatusCode::kAborted, "destroyed"));
  EXPECT_TRUE(Failed(mocked_.Hold(Text()), StatusCode::kAborted, Execution::kNotRun, "destroyed"));
}

TEST_F(MockTest, AnAnswerMayRaceWithACancellation) {
  for (int round = 0; round < 200; ++round) {
    const Answer later = Answer::Later();
    EXPECT_CALL(*mock_, Hold).WillOnce(Return(later));
    Call call = mocked_.HoldAsync(Text());
    const std::jthread answering([&] { later.Respond(Saying("yes")); });
    call.Cancel();
    const Reply reply = call.Get();
    EXPECT_TRUE(reply.ok() ? reply->text() == "yes" : reply.status().IsAborted()) << reply.status();
  }
}

TEST_F(MockTest, AMockServiceLetsCallsPassAndFailsThemByDefault) {
  const auto service = std::make_shared<testing::NiceMock<MockTestServiceIf>>();
  const std::unique_ptr<Server> server = std::make_unique<Server>(server_options_);
  server->AddService(service);
  ASSERT_TRUE(Succeeded(server->Start("127.0.0.1:0")));
  StartClient(server->address());
  EXPECT_TRUE(Failed(proxy_->Guarded(Text()), RpcErrorCode::kApplication, Execution::kRan, "no action"));
  EXPECT_CALL(*service, Authorize(_, _, _)).WillOnce(Return(false));
  EXPECT_TRUE(Failed(proxy_->Guarded(Text()), RpcErrorCode::kUnauthorized, Execution::kNotRun));
}

}  // namespace
}  // namespace krpc::test
