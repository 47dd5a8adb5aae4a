// A handler learns that its caller is no longer waiting.
#include "support/fixture.h"

namespace krpc::test {
namespace {

class CallerStatusTest : public RpcTest {
 protected:
  // Gives the status of a held call once `leave` has made its token stop.
  Status StatusAfter(const std::function<void(Call&)>& leave) {
    Start();
    Call call = proxy_->HoldAsync(Text());
    const CallHandle handle = service_->held.Pop();
    Gate stopped;
    const std::stop_callback callback(handle->stop_token(), [&] { stopped.Open(); });
    EXPECT_TRUE(Succeeded(handle->caller_status()));
    EXPECT_FALSE(stopped.is_open());
    leave(call);
    stopped.Wait();
    return handle->caller_status();
  }
};

TEST_F(CallerStatusTest, ACancelCrossesTheWire) {
  EXPECT_TRUE(Failed(StatusAfter([](Call& call) { call.Cancel(); }), StatusCode::kAborted, "cancelled"));
  Sync();
}

TEST_F(CallerStatusTest, ADeadlinePasses) {
  EXPECT_TRUE(Failed(StatusAfter([&](Call& /*call*/) { clock_->Advance(30s); }), StatusCode::kTimedOut));
}

TEST_F(CallerStatusTest, TheConnectionCloses) {
  EXPECT_TRUE(Failed(StatusAfter([&](Call& /*call*/) { client_ = nullptr; }), StatusCode::kNetworkError));
}

TEST_F(CallerStatusTest, ATokenTakenLateHasStopped) {
  Start();
  const Call call = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  call.Cancel();
  Sync();
  EXPECT_TRUE(handle->stop_token().stop_requested());
}

TEST_F(CallerStatusTest, ACallCancelledInTheQueueDoesNotRun) {
  service_options_.threads = 1;
  Start();
  Call first = proxy_->BlockAsync(Text("first"));
  service_->started.Pop();
  const Call second = proxy_->BlockAsync(Text("second"));
  Sync();
  second.Cancel();
  Sync();
  service_->gate.Open();
  EXPECT_TRUE(Succeeded(proxy_->Block(Text("third"))));
  EXPECT_EQ(service_->started.Pop(), "third");
}

TEST_F(CallerStatusTest, ACancelPassesDownAChainOfCalls) {
  service_->SetHandler([this](const Request* /*request*/, Response* /*response*/, RpcContext* context) {
    context->RespondFailure(proxy_->Hold(Text(), {.stop_token = &context->stop_token()}).status());
  });
  Start();
  const Call outer = proxy_->RunAsync(Text());
  const CallHandle inner = service_->held.Pop();
  outer.Cancel();
  WaitUntil("the inner call is cancelled", [&] { return inner->caller_status().IsAborted(); });
}

TEST_F(CallerStatusTest, AKuduServerSeesNeitherCancelsNorMetadata) {
  const RawServer raw;
  StartClient(raw.address());
  const std::vector<MetadataEntry> metadata{{"key", std::string(200, 'v')}};
  const std::vector sidecars{Sidecar::FromString("sidecar")};
  const auto bytes_of_call = [&](int id) {
    const std::string method = Field(1, "krpc.test.TestService") + Field(2, "Echo");
    return Frame(Field(3, id) + Field(6, method) + Field(10, 30'000) + Field(16, 3), Field(1, "a") + "sidecar");
  };
  // The first is encoded before the server has said what it takes, and the second after.
  const Call first = proxy_->EchoAsync(Text("a"), {.sidecars = sidecars, .metadata = metadata});
  const RawSocket socket = raw.AcceptAndNegotiate();
  EXPECT_EQ(socket.Receive(bytes_of_call(0).size()), bytes_of_call(0));
  first.Cancel();
  std::ignore = proxy_->EchoAsync(Text("a"), {.sidecars = sidecars, .metadata = metadata});
  EXPECT_EQ(socket.Receive(bytes_of_call(1).size()), bytes_of_call(1));
}

}  // namespace
}  // namespace krpc::test
