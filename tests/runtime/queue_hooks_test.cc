#include "support/fixture.h"

namespace krpc::test {
namespace {

// Keeps an account as Impala does: a call is charged when it is queued, and released by its handler or when it is
// dropped.
class QueueHooksTest : public RpcTest {
 protected:
  QueueHooksTest() {
    service_options_.threads = 1;
    service_options_.queue_hooks = {.on_queued =
                                        [this](const RpcContext& context) {
                                          if (context.method_name() == "Urgent")
                                            return Status::ServiceUnavailable("over the limit");
                                          if (context.method_name() == "Hold") throw std::runtime_error("a secret");
                                          // The handlers of these two release nothing.
                                          if (context.method_name() != "Ping" && context.method_name() != "Block")
                                            charged_ += context.GetTransferSize();
                                          return Status::OK();
                                        },
                                    .on_dropped =
                                        [this](const RpcContext& context, const Status& outcome) {
                                          charged_ -= context.GetTransferSize();
                                          dropped_.Push(outcome);
                                        }};
    service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
      charged_ -= context->GetTransferSize();
      if (context->method_name() == "Once") return context->RespondSuccess();
      context->RespondFailure(Status::IOError("the handler's own failure"));
    });
  }

  void TearDown() override {
    server_ = nullptr;
    EXPECT_EQ(charged_, 0);
    EXPECT_EQ(dropped_.size(), 0);
    RpcTest::TearDown();
  }

  std::atomic<size_t> charged_ = 0;
  Mailbox<Status> dropped_;
};

TEST_F(QueueHooksTest, ACallThatTheHookRefusesOrTheHandlerFailsIsNotDropped) {
  Start();
  EXPECT_TRUE(Failed(proxy_->Urgent(Text()), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "over the limit"));
  const Reply thrown = proxy_->Hold(Text());
  EXPECT_TRUE(Failed(thrown, RpcErrorCode::kServerTooBusy, Execution::kNotRun, "on_queued"));
  EXPECT_EQ(TextOf(thrown).find("secret"), std::string::npos);
  EXPECT_TRUE(Failed(proxy_->Run(Text("x")), RpcErrorCode::kApplication, Execution::kRan));
  EXPECT_TRUE(server_->Shutdown(kNoDeadline));
}

TEST_F(QueueHooksTest, CallsThatLeaveTheQueueUnrunAreDropped) {
  service_options_.max_queued_calls = 2;
  Start();
  std::ignore = proxy_->BlockAsync(Text(), {.timeout = kNoTimeout});
  service_->started.Pop();
  std::ignore = proxy_->RunAsync(Text("late"), {.timeout = 1s});
  Call cancelled = proxy_->RunAsync(Text("cancelled"), {.timeout = kNoTimeout});
  EXPECT_FALSE(proxy_->RunAsync(Text("evicted")).Get().ok());
  EXPECT_TRUE(Failed(dropped_.Pop(), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "queue is full"));
  EXPECT_EQ(charged_, Text("late").ByteSizeLong() + Text("cancelled").ByteSizeLong());
  cancelled.Cancel();
  Sync();
  clock_->Advance(2s);
  service_->gate.Open();
  EXPECT_FALSE(dropped_.Pop().ok());
  EXPECT_FALSE(dropped_.Pop().ok());
  EXPECT_EQ(service_->runs, 0);
}

TEST_F(QueueHooksTest, CallsThatALaterCheckAnswersAreDropped) {
  service_->SetAuthorizer([](const Request&, RpcContext*) { return false; });
  Start();
  EXPECT_FALSE(proxy_->Guarded(Text("x")).ok());
  EXPECT_TRUE(Failed(dropped_.Pop(), RpcErrorCode::kUnauthorized, Execution::kNotRun));

  RequestTracker tracker;
  const RequestId first = tracker.NewRequest();
  const RequestId second = tracker.NextAttempt(first);
  for (const RequestId* id : {&first, &second}) EXPECT_TRUE(Succeeded(proxy_->Once(Text("x"), {.request_id = id})));
  EXPECT_TRUE(Succeeded(dropped_.Pop()));
  EXPECT_EQ(service_->runs, 1);
}

}  // namespace
}  // namespace krpc::test
