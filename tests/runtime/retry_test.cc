#include <krpc/stats.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class RetryTest : public RpcTest {
 protected:
  TestServiceProxy Retrying(const Address& address) { return {*client_, address, {.retry = policy_}}; }

  // The first `times` runs answer with `code`.
  void RefuseAtFirst(int times, RpcErrorCode code = RpcErrorCode::kServerTooBusy) {
    service_->SetHandler([=, this](const Request* request, Response* response, RpcContext* context) {
      arrivals_.Push(clock_->Now());
      if (service_->runs <= times) return context->RespondRpcFailure(code, Status::ServiceUnavailable("not now"));
      response->set_text(request->text() + std::string(context->inbound_sidecar_count(), '+'));
      context->RespondSuccess();
    });
  }

  // Moves the clock in small steps until the call has ended. It stands still during an attempt, or a slow machine
  // would make that time out.
  Reply Finish(Call call) {
    const auto replies = std::make_shared<Mailbox<Reply>>();
    call.Then([replies](Reply reply) { replies->Push(std::move(reply)); });
    WaitUntil("the call ends", [&] {
      Settle(*client_->io_threads());  // Or the clock would run on while a thread is late to begin an attempt.
      if (client_->GetStats().calls_in_flight == 0) clock_->Advance(1ms);
      return replies->size() > 0;
    });
    return replies->Pop();
  }

  // Gives a call that has been refused once, and is waiting to try again.
  Call BackingOff(const CallOptions& options = {}) {
    RefuseAtFirst(100);
    service_options_.dispatch = Dispatch::kInline;
    Start();
    Call call = Retrying(server_->address()).RunAsync(Text(), options);
    arrivals_.Pop();
    Sync();
    return call;
  }

  RetryPolicy policy_;
  Mailbox<TimePoint> arrivals_;
};

TEST_F(RetryTest, ACallThatDidNotRunIsSentAgainAfterAGrowingWait) {
  RefuseAtFirst(3);
  Start();
  const std::vector sidecars{Sidecar::FromString("x")};
  EXPECT_EQ(TextOf(Finish(Retrying(server_->address()).RunAsync(Text("a"), {.sidecars = sidecars}))), "a+");
  TimePoint before = arrivals_.Pop();
  for (const Duration shortest : {10ms, 20ms, 40ms}) {
    const TimePoint arrival = arrivals_.Pop();
    EXPECT_GE(arrival - std::exchange(before, arrival), shortest);
  }
}

TEST_F(RetryTest, ItStopsAtTheLimitOfAttemptsAndNeverRepeatsAnApplicationsError) {
  RefuseAtFirst(100);
  Start();
  EXPECT_TRUE(
      Failed(Finish(Retrying(server_->address()).RunAsync(Text())), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  EXPECT_EQ(service_->runs, 4);
  RefuseAtFirst(100, RpcErrorCode::kApplication);
  EXPECT_TRUE(Failed(Retrying(server_->address()).Idempotent(Text()), RpcErrorCode::kApplication, Execution::kRan));
  EXPECT_EQ(service_->runs, 5);
}

TEST_F(RetryTest, NoRetryIsPlannedBeyondTheDeadline) {
  RefuseAtFirst(100);
  Start();
  EXPECT_TRUE(Failed(Retrying(server_->address()).Run(Text(), {.timeout = 9ms}), RpcErrorCode::kServerTooBusy,
                     Execution::kNotRun));
  EXPECT_EQ(service_->runs, 1);
}

TEST_F(RetryTest, TheBudgetKeepsRetriesToAShareOfCalls) {
  policy_ = {.budget = 2, .budget_per_call = 0.25};
  RefuseAtFirst(100);
  Start();
  const TestServiceProxy proxy = Retrying(server_->address());
  for (int i = 0; i < 9; ++i) EXPECT_FALSE(Finish(proxy.RunAsync(Text())).ok());
  EXPECT_EQ(service_->runs, 9 + 2 + 2);
  EXPECT_TRUE(Failed(Finish(proxy.RunAsync(Text())), StatusCode::kRemoteError, "RetryPolicy::budget"));
}

TEST_F(RetryTest, AfterALostAnswerOnlyIdempotentAndTrackedMethodsAreRepeated) {
  policy_.max_attempts = 2;
  const RawServer raw;
  StartClient(raw.address());
  Call plain = Retrying(raw.address()).RunAsync(Text());
  raw.AcceptAndNegotiate().ReceiveFrame();
  EXPECT_TRUE(Failed(plain.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));

  for (const bool tracked : {false, true}) {
    StartClient(raw.address());
    const TestServiceProxy proxy = Retrying(raw.address());
    Call call = tracked ? proxy.OnceAsync(Text()) : proxy.IdempotentAsync(Text());
    raw.AcceptAndNegotiate().ReceiveFrame();
    const std::jthread second_attempt([&] {
      const RawSocket socket = raw.AcceptAndNegotiate();
      socket.ReceiveFrame();
      socket.Send(Frame(Field(1, 0) + Field(2, 1), Field(1, "busy") + Field(2, 4)));
    });
    // That the last attempt did not run says nothing of the first.
    EXPECT_TRUE(Failed(Finish(std::move(call)), RpcErrorCode::kServerTooBusy, Execution::kMayHaveRun));
  }
}

TEST_F(RetryTest, ATrackedMethodGetsOneRequestIdForAllItsAttempts) {
  Mailbox<RequestId> ids;
  service_->SetHandler([&](const Request* /*request*/, Response* /*response*/, RpcContext* context) {
    ids.Push(*context->request_id());
    service_->runs == 1 ? context->RespondRpcFailure(RpcErrorCode::kUnavailable, Status::Aborted(""))
                        : context->RespondSuccess();
  });
  Start();
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Succeeded(Finish(Retrying(server_->address()).OnceAsync(Text()))));
  for (const auto& [seq_no, attempt_no] : {std::pair{0, 0}, {0, 1}, {1, 0}}) {
    const RequestId id = ids.Pop();
    EXPECT_EQ(id.seq_no, seq_no);
    EXPECT_EQ(id.first_incomplete_seq_no, seq_no);
    EXPECT_EQ(id.attempt_no, attempt_no);
  }
}

TEST_F(RetryTest, AnAttemptThatIsNotAnsweredInTimeIsRepeatedIfThatIsSafe) {
  policy_.attempt_timeout = 50ms;
  service_->SetHandler([this](const Request* /*request*/, Response* /*response*/, RpcContext* context) {
    service_->runs <= 2 ? service_->held.Push(context->TakeHandle()) : context->RespondSuccess();
  });
  Start();
  Call plain = Retrying(server_->address()).RunAsync(Text());
  const CallHandle first = service_->held.Pop();
  clock_->Advance(50ms);
  EXPECT_TRUE(Failed(plain.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));

  Call idempotent = Retrying(server_->address()).IdempotentAsync(Text());
  const CallHandle second = service_->held.Pop();
  clock_->Advance(50ms);
  Settle(*client_->io_threads());
  clock_->Advance(20ms);
  EXPECT_TRUE(Succeeded(idempotent.Get()));
}

TEST_F(RetryTest, ACancelEndsTheWait) {
  Call call = BackingOff();
  call.Cancel();
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted, Execution::kNotRun, "cancelled"));
}

TEST_F(RetryTest, AShutdownEndsTheWait) {
  Call call = BackingOff();
  client_ = nullptr;
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted, Execution::kNotRun, "shut down"));
}

TEST_F(RetryTest, ABlockingCallOutlastsAServerThatIsStarting) {
  clock_ = nullptr;
  policy_ = {.max_attempts = 1000, .initial_backoff = 1ms, .max_backoff = 5ms, .budget = 1000};
  server_ = NewServer();
  ASSERT_TRUE(Succeeded(server_->Bind("127.0.0.1:0")));
  client_options_.interceptors = {[&](OutgoingCall& /*call*/) {
    client_->io_threads()->RunAfter(20ms, [&] { EXPECT_TRUE(Succeeded(server_->Start())); });
    return Status();
  }};
  StartClient(server_->address());
  EXPECT_EQ(TextOf(Retrying(server_->address()).Echo(Text("up"))), "up");
}

}  // namespace
}  // namespace krpc::test
