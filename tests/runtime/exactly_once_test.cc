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

TEST_F(ExactlyOnceTest, OnlyAPlainSuccessIsStored) {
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

TEST_F(ExactlyOnceTest, AFinishedRequestIsStale) {
  const RequestId id = tracker_.NewRequest();
  EXPECT_EQ(TextOf(Once(id)), "1");
  tracker_.Finish(id);
  EXPECT_EQ(TextOf(Once(tracker_.NewRequest())), "2");
  EXPECT_TRUE(Failed(Once(id), RpcErrorCode::kRequestStale, Execution::kMayHaveRun));
}

TEST_F(ExactlyOnceTest, ResultsAndThenSendersExpire) {
  const RequestId id = tracker_.NewRequest();
  EXPECT_EQ(TextOf(Once(id)), "1");
  clock_->Advance(server_options_.result_tracker.result_lifetime);
  EXPECT_TRUE(Failed(Once(id), RpcErrorCode::kRequestStale, Execution::kMayHaveRun));
  clock_->Advance(server_options_.result_tracker.client_lifetime);
  EXPECT_EQ(TextOf(Once(id)), "2");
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
