#include "support/fixture.h"

namespace krpc::test {
namespace {

class ErrorsTest : public RpcTest {
 protected:
  ErrorsTest() { Start(); }

  Status StatusAfter(const std::function<void(RpcContext*)>& respond) {
    Call call = proxy_->HoldAsync(Text());
    respond(service_->held.Pop().get());
    return call.Get().status();
  }
};

TEST_F(ErrorsTest, AFailureKeepsItsKindAndMessage) {
  const std::string message("no table: \xff\0\n", 13);
  for (int kind = 1; kind <= static_cast<int>(StatusCode::kTimedOut); ++kind) {
    const Status sent(static_cast<StatusCode>(kind), message);
    const Status status = StatusAfter([&](RpcContext* context) { context->RespondFailure(sent); });
    ASSERT_TRUE(Failed(status, RpcErrorCode::kApplication, Execution::kRan, message));
    EXPECT_EQ(status.remote_error()->cause().ToString(), sent.ToString());
  }
}

TEST_F(ErrorsTest, FailingWithOkIsStillAFailure) {
  EXPECT_TRUE(Failed(StatusAfter([](RpcContext* context) { context->RespondFailure(Status::OK()); }),
                     RpcErrorCode::kApplication, Execution::kRan));
}

TEST_F(ErrorsTest, AnApplicationErrorCarriesItsDetails) {
  Details sent;
  sent.set_value(42);
  const Status status =
      StatusAfter([&](RpcContext* context) { context->RespondApplicationError(150, "custom", sent); });
  ASSERT_TRUE(Failed(status, RpcErrorCode::kNone, Execution::kRan));
  const RemoteError& error = *status.remote_error();
  EXPECT_EQ(error.message(), "custom");
  EXPECT_TRUE(error.HasExtension(Details::details));
  EXPECT_EQ(error.GetExtension(Details::details).value(), 42);
  Details got;
  EXPECT_TRUE(Failed(error.GetDetails(151, &got), StatusCode::kNotFound));
}

TEST_F(ErrorsTest, DetailsOfAnotherTypeAreCorrupt) {
  const Status status = StatusAfter([](RpcContext* context) { context->RespondApplicationError(150, "", Text("x")); });
  ASSERT_NE(status.remote_error(), nullptr);
  Details got;
  EXPECT_TRUE(Failed(status.remote_error()->GetDetails(150, &got), StatusCode::kCorruption));
  EXPECT_FALSE(status.remote_error()->HasExtension(Details::details));
}

TEST_F(ErrorsTest, DetailsThatCannotBeSentLeaveTheMessageAndSayWhy) {
  for (const int number : {-1, 2, 99, 1 << 29}) {
    const Status status =
        StatusAfter([&](RpcContext* context) { context->RespondApplicationError(number, "mine", Text()); });
    EXPECT_TRUE(Failed(status, RpcErrorCode::kApplication, Execution::kRan, "mine (an error's extension number"));
  }
  EXPECT_TRUE(Failed(StatusAfter([](RpcContext* context) { context->RespondApplicationError(150, "", Details()); }),
                     RpcErrorCode::kApplication, Execution::kRan, "value"));
}

TEST_F(ErrorsTest, EachCodeTellsWhetherTheHandlerRanAndNoneClosesTheConnection) {
  const Address connection = ConnectionOf(*proxy_);
  const auto expect = [this](Execution execution, std::initializer_list<int> numbers) {
    for (const int number : numbers) {
      const auto code = static_cast<RpcErrorCode>(number);
      const auto respond = [code](RpcContext* context) { context->RespondRpcFailure(code, Status::Aborted("why")); };
      EXPECT_TRUE(Failed(StatusAfter(respond), code, execution, "why"));
    }
  };
  expect(Execution::kRan, {1});
  expect(Execution::kNotRun, {2, 3, 4, 5, 7, 11, 15, 17});
  expect(Execution::kMayHaveRun, {6, 10, 12, 13, 14, 16, 18, 999});
  EXPECT_EQ(ConnectionOf(*proxy_), connection);
}

TEST_F(ErrorsTest, AMissingRequiredFieldIsNamedOnEitherSide) {
  Strict request;
  EXPECT_TRUE(Failed(proxy_->Validate(request), StatusCode::kInvalidArgument, Execution::kNotRun, "value"));
  request.set_value(0);
  EXPECT_TRUE(Failed(proxy_->Validate(request), RpcErrorCode::kApplication, Execution::kRan, "value"));
  request.set_value(1);
  EXPECT_TRUE(Succeeded(proxy_->Validate(request)));
}

TEST_F(ErrorsTest, AServerWithoutTheServiceNamesIt) {
  Server empty(server_options_);
  ASSERT_TRUE(Succeeded(empty.Start("127.0.0.1:0")));
  EXPECT_TRUE(Failed(TestServiceProxy(*client_, empty.address()).Echo(Text()), RpcErrorCode::kNoSuchService,
                     Execution::kNotRun, "krpc.test.TestService"));
}

TEST_F(ErrorsTest, ThePosixCodeSaysWhatBecameOfTheConnection) {
  const DeadPort dead;
  StartClient(dead.address());
  EXPECT_EQ(proxy_->Echo(Text()).status().posix_code(), ECONNREFUSED);

  const RawServer server;
  StartClient(server.address());
  Call call = proxy_->EchoAsync(Text());
  RawSocket connection = server.AcceptAndNegotiate();
  connection.ReceiveFrame();
  connection.Close();
  EXPECT_EQ(call.Get().status().posix_code(), ESHUTDOWN);
  EXPECT_EQ(Status::NotFound("").posix_code(), -1);
  EXPECT_EQ(Status::OK().posix_code(), 0);
}

TEST_F(ErrorsTest, TheRequestorIsWrittenAsKuduWritesIt) {
  client_options_.user = "ann";
  StartClient(server_->address());
  std::ignore = proxy_->HoldAsync(Text());
  const CallHandle held = service_->held.Pop();
  EXPECT_EQ(held->requestor_string(), "{username='ann'} at " + held->remote_address().ToString());
}

}  // namespace
}  // namespace krpc::test
