#include <barrier>
#include <stop_token>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using CancellationTest = RpcTest;

TEST_F(CancellationTest, EndsASentCallAtOnceAndKeepsTheConnection) {
  Start();
  Call call = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  std::thread([&] { call.Cancel(); }).join();
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted, Execution::kMayHaveRun));
  handle->RespondSuccess();
  EXPECT_EQ(ConnectionOf(*proxy_), handle->remote_address());
}

TEST_F(CancellationTest, AnUnsentCallIsNeverSent) {
  const RawServer peer;
  StartClient(peer.address());
  Call cancelled = proxy_->EchoAsync(Text("cancelled"));
  Call kept = proxy_->EchoAsync(Text("kept"));
  cancelled.Cancel();
  EXPECT_TRUE(Failed(cancelled.Get(), StatusCode::kAborted, Execution::kNotRun));
  EXPECT_EQ(peer.AcceptAndNegotiate().ReceiveFrame().text(), "kept");
}

TEST_F(CancellationTest, ACallThatHasEndedKeepsItsResult) {
  Start();
  Call call = proxy_->PingAsync(Text("done"));
  Sync();
  call.Cancel();
  EXPECT_EQ(TextOf(call.Get()), "done");
  client_ = nullptr;
  call.Cancel();
}

TEST_F(CancellationTest, TheCallbackNeverRunsInsideCancel) {
  client_options_.io_threads = NewIoThreads(1);
  Start();
  bool cancel_returned = false;
  Mailbox<bool> ran_after;
  Call call = proxy_->HoldAsync(Text());
  call.Then([&](const Reply&) { ran_after.Push(cancel_returned); });
  client_->io_threads()->Execute([&] {
    call.Cancel();
    cancel_returned = true;
  });
  EXPECT_TRUE(ran_after.Pop());
}

TEST_F(CancellationTest, AControllerCancelsABlockingCallOrTheCallToCome) {
  Start();
  Response response;
  RpcController controller;
  controller.Cancel();
  EXPECT_TRUE(Failed(proxy_->Hold(Text(), &response, &controller), StatusCode::kAborted, Execution::kNotRun));

  controller.Reset();
  CallHandle handle;
  const std::jthread canceller([&] {
    handle = service_->held.Pop();
    controller.Cancel();
  });
  EXPECT_TRUE(Failed(proxy_->Hold(Text(), &response, &controller), StatusCode::kAborted, Execution::kMayHaveRun));
}

TEST_F(CancellationTest, AStopRequestCancelsAllCallsThatShareItsToken) {
  Start();
  std::stop_source source;
  std::vector<Call> calls;
  for (int i = 0; i < 3; ++i) {
    const std::stop_token short_lived = source.get_token();
    calls.push_back(proxy_->HoldAsync(Text(), {.stop_token = &short_lived}));
  }
  const std::stop_token token = source.get_token();
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.stop_token = &token})));
  source.request_stop();
  for (Call& call : calls) EXPECT_TRUE(Failed(call.Get(), StatusCode::kAborted));
  EXPECT_TRUE(Failed(proxy_->Echo(Text(), {.stop_token = &token}), StatusCode::kAborted, Execution::kNotRun));
}

TEST_F(CancellationTest, ShutdownWaitsForTheCallbackOfACallThatIsBeingCancelled) {
  const RawServer peer;
  StartClient(peer.address());
  Gate cancelling;
  Gate may_go_on;
  const auto hold_up_the_canceller = [&] {
    cancelling.Open();
    may_go_on.Wait();
  };
  Call call = proxy_->EchoAsync(Text(), {.sidecars = std::vector{Sidecar::Wrap("x", 1, hold_up_the_canceller)}});
  Gate called_back;
  call.Then([&](const Reply&) { called_back.Open(); });
  const RawSocket socket = peer.Accept();

  const std::jthread canceller([&] { call.Cancel(); });
  cancelling.Wait();
  const std::jthread stopper([&] {
    client_->Shutdown();
    EXPECT_TRUE(called_back.is_open());
  });
  socket.ReceiveUntilClosed();
  for (int i = 0; i < 10; ++i) Settle(*client_->io_threads());
  may_go_on.Open();
  called_back.Wait();
}

TEST_F(CancellationTest, AnAnswerACancelADeadlineAndAShutdownRaceToOneCompletion) {
  constexpr size_t kCalls = 50;
  client_options_.io_threads = NewIoThreads();
  StartServer();
  for (int round = 0; round < 20; ++round) {
    StartClient(server_->address());
    std::vector<std::atomic<int>> completions(kCalls);
    std::vector<Call> calls;
    std::vector<CallHandle> handles;
    for (std::atomic<int>& count : completions) {
      calls.emplace_back(proxy_->HoldAsync(Text("answer"), {.timeout = 1s})).Then([&count](const Reply& reply) {
        EXPECT_TRUE(TextOf(reply) == "answer" || Failed(reply, StatusCode::kAborted, Execution::kMayHaveRun) ||
                    Failed(reply, StatusCode::kTimedOut, Execution::kMayHaveRun))
            << reply.status();
        ++count;
      });
      handles.push_back(service_->held.Pop());
    }

    std::barrier start(4);
    const auto racer = [&start](const std::function<void()>& body) {
      return std::jthread([&start, body] {
        start.arrive_and_wait();
        body();
      });
    };
    {
      const std::jthread answers =
          racer([&] { std::ranges::for_each(handles, &RpcContext::RespondSuccess, &CallHandle::get); });
      const std::jthread cancels = racer([&] { std::ranges::for_each(calls, &Call::Cancel); });
      const std::jthread deadline = racer([&] { clock_->Advance(round % 2 == 0 ? 1s : 0s); });
      start.arrive_and_wait();
      if (round % 4 < 2) {
        client_->Shutdown();
        EXPECT_EQ(std::count(completions.begin(), completions.end(), 0), 0) << "Shutdown returned before a callback";
      }
    }
    client_->Shutdown();
    for (const std::atomic<int>& count : completions) ASSERT_EQ(count, 1) << "in round " << round;
  }
}

}  // namespace
}  // namespace krpc::test
