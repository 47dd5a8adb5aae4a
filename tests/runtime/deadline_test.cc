#include "support/fixture.h"

namespace krpc::test {
namespace {

class DeadlineTest : public RpcTest {
 protected:
  // Checks that the server hears of `limit`, and that the call ends then and no sooner.
  void ExpectLimit(Call call, Duration limit) {
    const auto replies = std::make_shared<Mailbox<Reply>>();
    call.Then([replies](Reply reply) { replies->Push(std::move(reply)); });
    const CallHandle handle = service_->held.Pop();
    EXPECT_EQ(handle->GetTimeReceived(), clock_->Now());
    EXPECT_EQ(handle->GetClientDeadline(), clock_->Now() + limit);

    clock_->Advance(limit - Duration(1));
    Settle(*client_->io_threads());
    EXPECT_EQ(replies->size(), 0);
    clock_->Advance(Duration(1));
    EXPECT_TRUE(Failed(replies->Pop(), StatusCode::kTimedOut, Execution::kMayHaveRun, "Hold"));
  }
};

TEST_F(DeadlineTest, ACallEndsAtTheEarlierOfItsLimitsOrAfterThirtySeconds) {
  Start();
  ExpectLimit(proxy_->HoldAsync(Text()), 30s);
  ExpectLimit(proxy_->HoldAsync(Text(), {.timeout = 2s}), 2s);
  ExpectLimit(proxy_->HoldAsync(Text(), {.deadline = clock_->Now() + 1h}), 1h);
  ExpectLimit(proxy_->HoldAsync(Text(), {.timeout = 9s, .deadline = clock_->Now() + 3s}), 3s);
  ExpectLimit(proxy_->HoldAsync(Text(), {.timeout = 4s, .deadline = clock_->Now() + 9s}), 4s);
}

TEST_F(DeadlineTest, AShortLimitIsNotHiddenByALongerOneBeforeIt) {
  Start();
  Call slow = proxy_->HoldAsync(Text(), {.timeout = 1h});
  const CallHandle handle = service_->held.Pop();
  ExpectLimit(proxy_->HoldAsync(Text(), {.timeout = 1s}), 1s);
  clock_->Advance(1h);
  EXPECT_TRUE(Failed(slow.Get(), StatusCode::kTimedOut));
}

TEST_F(DeadlineTest, KudusFormsAndNoTimeoutHaveNoLimit) {
  Start();
  Response response;
  RpcController controller;
  Gate done;
  proxy_->HoldAsync(Text(), &response, &controller, [&] { done.Open(); });
  Call unlimited = proxy_->HoldAsync(Text(), {.timeout = kNoTimeout});
  Sync();
  for (const CallHandle& handle : {service_->held.Pop(), service_->held.Pop()}) {
    EXPECT_EQ(handle->GetClientDeadline(), kNoDeadline);
    clock_->Advance(1000h);
    Settle(*client_->io_threads());
    handle->RespondSuccess();
  }
  done.Wait();
  EXPECT_TRUE(Succeeded(controller.status()));
  EXPECT_TRUE(Succeeded(unlimited.Get()));
}

TEST_F(DeadlineTest, AControllerKeepsTheLastLimitSetAcrossReset) {
  Start();
  Response response;
  RpcController controller;
  controller.set_deadline(clock_->Now() + 1s);
  controller.set_timeout(7s);
  for (int call = 0; call < 2; ++call, controller.Reset()) {
    Gate done;
    proxy_->HoldAsync(Text(), &response, &controller, [&] { done.Open(); });
    const CallHandle handle = service_->held.Pop();
    EXPECT_EQ(handle->GetClientDeadline(), clock_->Now() + 7s);
    clock_->Advance(7s);
    done.Wait();
    EXPECT_TRUE(Failed(controller.status(), StatusCode::kTimedOut));
  }
}

TEST_F(DeadlineTest, LimitsThatTheWireCannotHoldNeverShrink) {
  Start();
  for (const Duration limit : {Duration(1), Duration(1ms) + Duration(1), Duration(2000h), kNoTimeout - Duration(1)}) {
    Call call = proxy_->HoldAsync(Text(), {.timeout = limit});
    const TimePoint deadline = service_->held.Pop()->GetClientDeadline();
    EXPECT_TRUE(deadline == kNoDeadline ? limit > 1h : deadline - clock_->Now() >= limit) << limit.count();
  }
}

TEST_F(DeadlineTest, ACallWhoseTimeIsUpIsNotSent) {
  Start();
  EXPECT_TRUE(Failed(proxy_->Run(Text(), {.deadline = clock_->Now()}), StatusCode::kTimedOut, Execution::kNotRun));
  EXPECT_TRUE(Failed(proxy_->Run(Text(), {.timeout = -1s}), StatusCode::kTimedOut, Execution::kNotRun));
  Sync();
  EXPECT_EQ(service_->runs, 0);
}

TEST_F(DeadlineTest, ACallThatExpiresDuringNegotiationIsNeverSent) {
  const RawServer peer;
  StartClient(peer.address());
  Call expired = proxy_->EchoAsync(Text("expired"), {.timeout = 1s});
  Call alive = proxy_->EchoAsync(Text("alive"));
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(expired.Get(), StatusCode::kTimedOut, Execution::kNotRun));
  EXPECT_EQ(peer.AcceptAndNegotiate().ReceiveFrame().text(), "alive");
}

TEST_F(DeadlineTest, ALateAnswerIsDroppedAndTheConnectionStays) {
  Start();
  Call call = proxy_->HoldAsync(Text("late"));
  const CallHandle handle = service_->held.Pop();
  clock_->Advance(kDefaultCallTimeout);
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kTimedOut));
  handle->RespondSuccess();
  EXPECT_EQ(TextOf(proxy_->Echo(Text("next"))), "next");
  EXPECT_EQ(ConnectionOf(*proxy_), handle->remote_address());
}

TEST_F(DeadlineTest, AHandlerPassesOnWhatIsLeftOfItsCallersTime) {
  Start();
  service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
    clock_->Advance(3s);
    std::ignore = proxy_->HoldAsync(Text(), {.deadline = context->GetClientDeadline()});
    context->RespondSuccess();
  });
  EXPECT_TRUE(Succeeded(proxy_->Run(Text(), {.timeout = 10s})));
  EXPECT_EQ(service_->held.Pop()->GetClientDeadline(), clock_->Now() + 7s);
}

TEST_F(DeadlineTest, TheRealClockEndsABlockingCall) {
  clock_ = nullptr;
  Start();
  Sync();
  const TimePoint start = std::chrono::steady_clock::now();
  EXPECT_FALSE(proxy_->Hold(Text(), {.timeout = 20ms}).ok());
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
}

class ForwardingTest : public RpcTest {};

TEST_F(ForwardingTest, ACallerWithNoDeadlinePassesNoneOn) {
  service_->SetHandler([this](const Request* /*request*/, Response* /*response*/, RpcContext* context) {
    std::ignore = proxy_->HoldAsync(Text(), {.deadline = context->GetClientDeadline()});
    context->RespondSuccess();
  });
  Start();
  EXPECT_TRUE(Succeeded(proxy_->Run(Text(), {.timeout = kNoTimeout})));
  EXPECT_EQ(service_->held.Pop()->GetClientDeadline(), kNoDeadline);
}

TEST_F(ForwardingTest, AnErrorThatIsPassedOnKeepsItsCause) {
  service_->SetHandler([this](const Request* request, Response* /*response*/, RpcContext* context) {
    context->RespondFailure(request->text().empty() ? Status::NotFound("no key") : proxy_->Run(Text()).status());
  });
  Start();
  EXPECT_EQ(TextOf(proxy_->Run(Text("outer"))),
            "Remote error: Run to " + server_->address().ToString() + ": Not found: no key");
}

}  // namespace
}  // namespace krpc::test
