#include "support/fixture.h"

namespace krpc::test {
namespace {

class ExactlyOnceTest : public RpcTest {
 protected:
  // The response's text counts the handler's runs.
  ExactlyOnceTest() {
    service_options_.threads = 1;
    service_->SetHandler([this](const Request* request, Response* response, RpcContext* context) {
      response->set_text(std::to_string(service_->runs));
      std::string rows = "rows of run " + response->text();
      std::ignore = context->AddOutboundSidecar(request->text() == "borrow" ? Sidecar::Borrow(rows.data(), rows.size())
                                                                            : Sidecar::FromString(rows));
      if (request->text() == "huge") response->set_text(Pattern(server_options_.max_frame_bytes));
      if (request->text() == "hold") return service_->held.Push(context->TakeHandle());
      if (request->text() == "fail") return context->RespondFailure(Status::IOError("asked to fail"));
      if (request->text() == "throw") throw std::runtime_error("asked to throw");
      request->text() == "no cache" ? context->RespondNoCache() : context->RespondSuccess();
    });
    Start();
  }

  Reply Once(const RequestId& id, std::string text = {}) {
    return proxy_->Once(Text(std::move(text)), {.request_id = &id});
  }

  // Leaves the handler holding an attempt whose caller has stopped waiting.
  CallHandle RunUnseen(const RequestId& id) {
    Call call = proxy_->OnceAsync(Text("hold"), {.request_id = &id});
    CallHandle running = service_->held.Pop();
    call.Cancel();
    EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted, Execution::kMayHaveRun));
    return running;
  }

  void Restart() {
    const Address address = server_->address();
    server_ = nullptr;
    StartServer(address);
  }

  RequestTracker tracker_;
};

TEST_F(ExactlyOnceTest, AnotherAttemptGetsTheStoredResponseOnAnyConnection) {
  const RequestId id = tracker_.NewRequest();
  EXPECT_EQ(TextOf(Once(id)), "1");
  StartClient(server_->address());
  Response response;
  RpcController controller;
  controller.set_request_id(tracker_.NextAttempt(id));
  EXPECT_TRUE(Succeeded(proxy_->Once(Text(), &response, &controller)));
  EXPECT_EQ(response.text(), "1");
  EXPECT_EQ(TextOf(Once(tracker_.NewRequest())), "2");
  EXPECT_EQ(TextOf(Once(RequestTracker().NewRequest())), "3");
}

TEST_F(ExactlyOnceTest, ItTakesBothTheOptionAndAnId) {
  const RequestId id = tracker_.NewRequest();
  for (const char* run : {"1", "2"}) EXPECT_EQ(TextOf(proxy_->Run(Text(), {.request_id = &id})), run);
  for (const char* run : {"3", "4"}) EXPECT_EQ(TextOf(proxy_->Once(Text())), run);
}

TEST_F(ExactlyOnceTest, ACallerWhoHasSeenAFailureCanRunItAgain) {
  const RequestId id = tracker_.NewRequest();
  EXPECT_FALSE(Once(id, "fail").ok());
  EXPECT_FALSE(Once(id, "throw").ok());
  EXPECT_EQ(TextOf(Once(id, "no cache")), "3");
  EXPECT_EQ(TextOf(Once(id)), "4");
  EXPECT_EQ(TextOf(Once(id, "fail")), "4");
}

TEST_F(ExactlyOnceTest, AnAttemptSharesTheOutcomeOfOneThatIsRunningThoughItsCallerHasGone) {
  for (const bool succeed : {true, false}) {
    const RequestId id = tracker_.NewRequest();
    std::ignore = proxy_->OnceAsync(Text("hold"), {.request_id = &id});
    CallHandle running = service_->held.Pop();
    StartClient(server_->address());
    Call joined = proxy_->OnceAsync(Text(), {.request_id = &id});
    EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));  // The one worker has now dealt with that attempt.
    if (succeed) running->RespondSuccess();
    running = {};
    EXPECT_TRUE(succeed ? Succeeded(joined.Get()) : Failed(joined.Get(), StatusCode::kRemoteError, "dropped"));
  }
  EXPECT_EQ(service_->runs, 2);
}

TEST_F(ExactlyOnceTest, EveryAttemptGetsTheSidecarsOfTheFirstAnswer) {
  const auto sidecar_of = [this](const RequestId& id, const std::string& text) {
    std::vector<Sidecar> received;
    EXPECT_TRUE(Succeeded(proxy_->Once(Text(text), {.response_sidecars = &received, .request_id = &id})));
    return received.size() == 1 ? std::string(received[0].view()) : "not one";
  };
  const RequestId stored = tracker_.NewRequest();
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_EQ(sidecar_of(stored, "borrow"), "rows of run 1");

  const RequestId id = tracker_.NewRequest();
  const CallHandle running = RunUnseen(id);
  std::vector<Sidecar> received;
  Call joined = proxy_->OnceAsync(Text(), {.response_sidecars = &received, .request_id = &id});
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  running->RespondSuccess();
  EXPECT_TRUE(Succeeded(joined.Get()));
  EXPECT_EQ(received.at(0).view(), "rows of run 2");
}

TEST_F(ExactlyOnceTest, AFailureThatWasMissedIsRepeatedWithoutAnotherRun) {
  const RequestId id = tracker_.NewRequest();
  RunUnseen(id)->RespondFailure(Status::IOError("half done"));
  EXPECT_TRUE(Failed(Once(tracker_.NextAttempt(id)), RpcErrorCode::kApplication, Execution::kRan, "half done"));
  EXPECT_EQ(service_->runs, 1);
}

TEST_F(ExactlyOnceTest, ASuccessWhoseAnswerCannotBeSentIsNotRunAgain) {
  server_options_.max_frame_bytes = 4096;
  Start();
  const RequestId id = tracker_.NewRequest();
  for (const RequestId& attempt : {id, tracker_.NextAttempt(id)}) {
    EXPECT_TRUE(Failed(Once(attempt, "huge"), RpcErrorCode::kApplication, Execution::kRan, "cannot be sent"));
  }
  EXPECT_EQ(service_->runs, 1);
}

TEST_F(ExactlyOnceTest, AfterARestartOnlyARequestThatDidNotRunIsSentAgain) {
  const RequestId unseen = tracker_.NewRequest();
  RunUnseen(unseen)->RespondSuccess();
  const RequestId refused = tracker_.NewRequest();
  const std::vector<uint32_t> unknown_feature{2};
  EXPECT_FALSE(proxy_->Once(Text(), {.required_features = unknown_feature, .request_id = &refused}).ok());
  Restart();
  StartClient(server_->address());

  // Before the connection is open, and after.
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(
        Failed(Once(tracker_.NextAttempt(unseen)), StatusCode::kIncomplete, Execution::kMayHaveRun, "restarted"));
  }
  EXPECT_EQ(TextOf(Once(tracker_.NextAttempt(refused))), "2");
}

TEST_F(ExactlyOnceTest, AServerThatGivesNoTermsIsNotSentOurAdditions) {
  const RawServer raw;
  StartClient(raw.address());
  const RequestId id = tracker_.NextAttempt(tracker_.NewRequest());
  std::ignore = proxy_->OnceAsync(Text("before"), {.request_id = &id});
  const RawSocket socket = raw.AcceptAndNegotiate();
  const RawFrame before = socket.ReceiveFrame();
  std::ignore = proxy_->OnceAsync(Text("after"), {.request_id = &id});
  const RawFrame after = socket.ReceiveFrame();
  EXPECT_EQ(before.text() + " " + after.text(), "before after");
  for (const RawFrame& frame : {before, after}) EXPECT_TRUE(NumbersIn(frame.header, 1002).empty());
}

TEST_F(ExactlyOnceTest, AFinishedRequestIsStale) {
  const RequestId id = tracker_.NewRequest();
  EXPECT_EQ(TextOf(Once(id)), "1");
  tracker_.Finish(id);
  EXPECT_EQ(TextOf(Once(tracker_.NewRequest())), "2");
  EXPECT_TRUE(Failed(Once(id), RpcErrorCode::kRequestStale, Execution::kMayHaveRun));
}

TEST_F(ExactlyOnceTest, ARetryIsStaleOnceItsResultOrItsSenderIsForgotten) {
  const RequestId id = tracker_.NewRequest();
  EXPECT_EQ(TextOf(Once(id)), "1");
  clock_->Advance(server_options_.result_tracker.result_lifetime);
  EXPECT_TRUE(Failed(Once(id), RpcErrorCode::kRequestStale, Execution::kMayHaveRun));
  clock_->Advance(server_options_.result_tracker.client_lifetime);
  EXPECT_TRUE(Failed(Once(id), RpcErrorCode::kRequestStale, Execution::kMayHaveRun));

  // A later request whose first attempt never reached the tracker is not in doubt, though its connection is older.
  clock_->Advance(1min);
  const RequestId later = tracker_.NewRequest();
  Call blocker = proxy_->BlockAsync(Text());
  service_->started.Pop();
  Call queued = proxy_->OnceAsync(Text(), {.request_id = &later});
  Sync();
  queued.Cancel();
  Sync();
  service_->gate.Open();
  EXPECT_EQ(TextOf(Once(tracker_.NextAttempt(later))), "2");
}

TEST_F(ExactlyOnceTest, AStoredResponseGoesOnlyToItsUserAndOnlyIfStillAuthorized) {
  service_->SetAuthorizer([](const Request& request, RpcContext*) { return request.text() == "pass"; });
  const RequestId id = tracker_.NewRequest();
  EXPECT_EQ(TextOf(proxy_->Guarded(Text("pass"), {.request_id = &id})), "1");
  EXPECT_TRUE(Failed(proxy_->Guarded(Text(), {.request_id = &id}), RpcErrorCode::kUnauthorized, Execution::kNotRun));
  client_options_.user = "someone-else";
  StartClient(server_->address());
  EXPECT_EQ(TextOf(proxy_->Guarded(Text("pass"), {.request_id = &id})), "2");
}

TEST_F(ExactlyOnceTest, AHugeClientIdIsRefused) {
  EXPECT_TRUE(Failed(Once({std::string(200'000, 'x')}), StatusCode::kInvalidArgument, Execution::kNotRun, "header"));
  EXPECT_TRUE(Failed(Once({std::string(100'000, 'x')}), RpcErrorCode::kInvalidRequest, Execution::kNotRun));
}

TEST_F(ExactlyOnceTest, RacingAttemptsRunOnce) {
  service_options_.threads = 8;
  Start();
  for (int request = 1; request <= 50; ++request) {
    const RequestId id = tracker_.NewRequest();
    std::vector<Call> attempts;
    for (const char* plane : {"a", "b", "c", "d"}) {
      attempts.push_back(
          TestServiceProxy(*client_, server_->address(), {plane}).OnceAsync(Text(), {.request_id = &id}));
    }
    for (Call& attempt : attempts) ASSERT_EQ(TextOf(attempt.Get()), std::to_string(request));
    tracker_.Finish(id);
  }
}

}  // namespace
}  // namespace krpc::test
