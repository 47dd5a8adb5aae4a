#include <future>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class DispatchTest : public RpcTest {
 protected:
  DispatchTest() { server_options_.io_threads = NewIoThreads(1); }

  // Whether Run's handler is on the thread that drives the server's I/O.
  bool RunsOnTheReadingThread() {
    const auto reader = std::make_shared<Mailbox<std::thread::id>>();
    server_->io_threads()->Execute([reader] { reader->Push(std::this_thread::get_id()); });
    service_->SetHandler([this, id = reader->Pop()](const Request*, Response* response, RpcContext* context) {
      EXPECT_FALSE(IoThreads::OnIoThread()) << "a handler that may block must be allowed blocking calls";
      clock_->Advance(handler_cost_);
      response->set_text(std::this_thread::get_id() == id ? "reader" : "worker");
      context->RespondSuccess();
    });
    return TextOf(proxy_->Run(Text())) == "reader";
  }

  // Makes Run prove quick, and then makes it block like Block.
  void StartWithAQuickMethodThatBlocks() {
    Start();
    WaitUntil("the method runs on the reading thread", [this] { return RunsOnTheReadingThread(); });
    service_->SetHandler(std::bind_front(&ScriptedService::Block, service_.get()));
  }

  Duration handler_cost_ = 0s;
};

TEST_F(DispatchTest, InlineHandlersRunOnTheIoThreadAndNeedNoRoomInTheQueue) {
  service_options_ = {.dispatch = Dispatch::kInline, .threads = 1, .max_queued_calls = 0};
  service_options_.methods["Block"].dispatch = Dispatch::kWorkers;
  Start();
  Call blocked = proxy_->BlockAsync(Text());
  service_->started.Pop();
  service_->SetHandler([](const Request*, Response* response, RpcContext* context) {
    response->set_text(IoThreads::OnIoThread() ? "inline" : "elsewhere");
    context->RespondSuccess();
  });
  EXPECT_EQ(TextOf(proxy_->Run(Text())), "inline");
}

TEST_F(DispatchTest, WorkersKeepEvenAQuickMethod) {
  service_options_.dispatch = Dispatch::kWorkers;
  Start();
  for (int i = 0; i < 50; ++i) ASSERT_FALSE(RunsOnTheReadingThread());
}

TEST_F(DispatchTest, ASlowMethodStaysOnTheWorkers) {
  handler_cost_ = 1ms;
  Start();
  for (int i = 0; i < 50; ++i) ASSERT_FALSE(RunsOnTheReadingThread());
}

TEST_F(DispatchTest, AQuickMethodThatBlocksStallsNoCallConnectionOrTimer) {
  StartWithAQuickMethodThatBlocks();
  Call blocked = proxy_->RunAsync(Text("blocked"));
  service_->started.Pop();

  EXPECT_EQ(TextOf(proxy_->Echo(Text("same"))), "same");
  EXPECT_EQ(TextOf(TestServiceProxy(*client_, server_->address(), {.plane = "new"}).Echo(Text("new"))), "new");
  Settle(*server_->io_threads());

  service_->gate.Open();
  EXPECT_EQ(TextOf(blocked.Get()), "blocked");
}

TEST_F(DispatchTest, AQuickMethodThatComputesForLongStallsNoCall) {
  StartWithAQuickMethodThatBlocks();
  std::atomic<bool> may_end = false;
  service_->SetHandler([&](const Request*, Response*, RpcContext* context) {
    service_->started.Push("");
    while (!may_end) std::this_thread::yield();
    context->RespondSuccess();
  });
  Call computing = proxy_->RunAsync(Text());
  service_->started.Pop();
  EXPECT_EQ(TextOf(proxy_->Echo(Text("same"))), "same");
  may_end = true;
  EXPECT_TRUE(Succeeded(computing.Get()));
}

TEST_F(DispatchTest, ABurstOfABriefMethodThatBlocksAfterAllIsNotHeldToAThreadForEachCore) {
  handler_cost_ = std::chrono::microseconds(25);
  StartWithAQuickMethodThatBlocks();
  std::vector<Call> calls;
  while (calls.size() < 12) calls.push_back(proxy_->RunAsync(Text("blocked")));
  for (size_t i = 0; i < calls.size(); ++i) service_->started.Pop();
  service_->gate.Open();
  for (Call& call : calls) EXPECT_EQ(TextOf(call.Get()), "blocked");
}

TEST_F(DispatchTest, AQuickMethodThatBlocksAfterAnsweringDoesNotHoldItsAnswer) {
  StartWithAQuickMethodThatBlocks();
  service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
    context->RespondSuccess();
    service_->gate.Wait();
  });
  EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
}

TEST_F(DispatchTest, AQuickMethodThatBlocksDoesNotKeepShutdownPastItsDeadline) {
  StartWithAQuickMethodThatBlocks();
  Call blocked = proxy_->RunAsync(Text());
  service_->started.Pop();
  auto drained = std::async(std::launch::async, [this, at = clock_->Now() + 1s] { return server_->Shutdown(at); });
  clock_->Advance(1s);
  EXPECT_FALSE(drained.get());
  EXPECT_TRUE(Failed(blocked.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_EQ(service_->shutdowns, 0) << "a handler is still running";
}

TEST_F(DispatchTest, ThreadsCapsTheHandlersWhereverTheyRun) {
  service_options_.threads = 3;
  service_options_.max_queued_calls = 5;
  StartWithAQuickMethodThatBlocks();
  std::vector<Call> calls;
  // These come first, as a handler that has answered an earlier call may hold a thread for a while yet.
  while (calls.size() < 3) calls.push_back(proxy_->RunAsync(Text()));
  for (int i = 0; i < 3; ++i) service_->started.Pop();
  while (calls.size() < 8) calls.push_back(proxy_->RunAsync(Text()));
  // The queue is full only if the other five are still in it.
  EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  EXPECT_EQ(service_->started.size(), 0);

  service_->gate.Open();
  for (Call& call : calls) EXPECT_TRUE(Succeeded(call.Get()));
}

TEST_F(DispatchTest, HeldCallsTakeNeitherThreadsNorRoomInTheQueue) {
  service_options_.threads = 1;
  service_options_.max_queued_calls = 1;
  Start();
  std::vector<Call> calls;
  std::vector<CallHandle> handles;
  while (calls.size() < 50) {
    calls.push_back(proxy_->HoldAsync(Text("held"), {.timeout = kNoTimeout}));
    handles.push_back(service_->held.Pop());
  }
  clock_->Advance(24h);
  EXPECT_EQ(TextOf(proxy_->Echo(Text("passes"))), "passes");
  for (const CallHandle& handle : handles) handle->RespondSuccess();
  for (Call& call : calls) EXPECT_EQ(TextOf(call.Get()), "held");
}

}  // namespace
}  // namespace krpc::test
