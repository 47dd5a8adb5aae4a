// Where a coroutine goes on after it has waited.
#include <krpc/coroutines.h>

#include <future>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class ResumingTest : public RpcTest {
 protected:
  void Serve(std::function<Task<Status>(RpcContext*)> coroutine) {
    coroutine_ = std::move(coroutine);
    service_->SetHandler(
        [this](const Request*, Response*, RpcContext* context) { context->TakeHandle().Run(coroutine_(context)); });
  }

 private:
  std::function<Task<Status>(RpcContext*)> coroutine_;
};

TEST_F(ResumingTest, AHandlerThatBlocksAfterAWaitHoldsUpNoOtherCall) {
  server_options_.io_threads = client_options_.io_threads = NewIoThreads(1);
  Start();
  std::atomic<bool> blocks = false;
  Serve([&](RpcContext*) -> Task<Status> {
    KRPC_CO_RETURN_IF_ERROR((co_await proxy_->PingAsync(Text())).status());
    if (IoThreads::OnIoThread()) co_return Status::IllegalState("on an I/O thread");
    if (!blocks) co_return Status::OK();
    service_->started.Push("blocked");
    service_->gate.Wait();
    co_return proxy_->Echo(Text()).status();
  });
  // Enough for its steps to count as quick, so that the one which blocks is on the only I/O thread.
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(Succeeded(proxy_->Run(Text())));
  blocks = true;
  Call blocked = proxy_->RunAsync(Text());
  service_->started.Pop();
  EXPECT_EQ(TextOf(proxy_->Echo(Text("other"))), "other");
  service_->gate.Open();
  EXPECT_TRUE(Succeeded(blocked.Get()));
}

TEST_F(ResumingTest, StepsCountAgainstTheServicesThreads) {
  service_options_.threads = 1;
  Start();
  Event go;
  std::atomic<int> went_on = 0;
  Serve([&](RpcContext*) -> Task<Status> {
    service_->started.Push("waiting");
    KRPC_CO_RETURN_IF_ERROR(co_await go.Wait());
    ++went_on;
    service_->gate.Wait();
    co_return Status::OK();
  });
  std::array calls{proxy_->RunAsync(Text()), proxy_->RunAsync(Text())};
  service_->started.Pop();
  service_->started.Pop();
  go.Set();
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  EXPECT_EQ(went_on, 1);
  service_->gate.Open();
  for (Call& call : calls) EXPECT_TRUE(Succeeded(call.Get()));
}

Task<bool> MoveAndSleep(IoThreads& io) {
  co_await ResumeOn(io);
  const bool has_moved = IoThreads::OnIoThread();
  co_return (co_await io.SleepFor(0s)).ok() && has_moved&& IoThreads::OnIoThread();
}

TEST_F(ResumingTest, AMoveLastsForItsOwnTaskAndAnInlineHandlerStaysOnTheIoThreads) {
  service_options_.methods["Idempotent"].dispatch = Dispatch::kInline;
  Start();
  Mailbox<bool> on_io_thread;
  Event go;
  Serve([&](RpcContext*) -> Task<Status> {
    on_io_thread.Push(co_await MoveAndSleep(*client_->io_threads()));
    on_io_thread.Push(IoThreads::OnIoThread());
    KRPC_CO_RETURN_IF_ERROR(co_await go.Wait());
    on_io_thread.Push(IoThreads::OnIoThread());
    co_return Status::OK();
  });
  for (const bool is_inline : {false, true}) {
    Call call = is_inline ? proxy_->IdempotentAsync(Text()) : proxy_->RunAsync(Text());
    EXPECT_TRUE(on_io_thread.Pop());
    EXPECT_EQ(on_io_thread.Pop(), is_inline);
    ASSERT_TRUE(ManualClock::WaitUntilIdle());
    go.NotifyAll();
    EXPECT_EQ(on_io_thread.Pop(), is_inline);
    EXPECT_TRUE(Succeeded(call.Get()));
  }
}

TEST_F(ResumingTest, AHandlerCanBeWokenUnderALockAsTheServiceEndsAndAfterThat) {
  Start();
  std::mutex mutex;
  Event first;
  Event second;
  Mailbox<int> passed;
  Serve([&](RpcContext*) -> Task<Status> {
    passed.Push(0);
    KRPC_CO_RETURN_IF_ERROR(co_await first.Wait());
    {
      const std::lock_guard lock(mutex);
      passed.Push(1);
    }
    KRPC_CO_RETURN_IF_ERROR(co_await second.Wait());
    passed.Push(2);
    co_return Status::OK();
  });
  service_->on_shutdown = [&] {
    const std::lock_guard lock(mutex);
    first.Set();
  };
  Call call = proxy_->RunAsync(Text());
  passed.Pop();
  server_ = nullptr;
  EXPECT_EQ(passed.size(), 1);
  second.Set();
  EXPECT_EQ(passed.size(), 2);
}

TEST_F(ResumingTest, AHandlerCanShutItsServerDownAfterAWait) {
  Start();
  Serve([&](RpcContext*) -> Task<Status> {
    KRPC_CO_RETURN_IF_ERROR((co_await proxy_->PingAsync(Text())).status());
    server_->Shutdown(1h);
    co_return Status::OK();
  });
  EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
  EXPECT_TRUE(server_->Shutdown());
}

TEST_F(ResumingTest, AGroupCanBeDroppedOnTheOnlyThreadThatItsTasksHave) {
  service_options_.threads = 1;
  service_options_.methods["Idempotent"].dispatch = Dispatch::kInline;
  server_options_.io_threads = NewIoThreads(1);
  Start();
  Serve([&](RpcContext* context) -> Task<Status> {
    Status slept;
    {
      TaskGroup group(context->executor());
      group.Spawn([&]() -> Task<> { slept = co_await server_->io_threads()->SleepFor(1h); });
      KRPC_CO_RETURN_IF_ERROR((co_await proxy_->PingAsync(Text())).status());
    }
    co_return slept.IsAborted() ? Status::OK() : Status::IllegalState("it has not ended");
  });
  EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
  EXPECT_TRUE(Succeeded(proxy_->Idempotent(Text())));
}

TEST_F(ResumingTest, AMethodCanLimitItsOpenCalls) {
  service_options_.methods["Hold"].max_open_calls = 2;
  Start();
  std::array calls{proxy_->HoldAsync(Text()), proxy_->HoldAsync(Text())};
  const std::array held{service_->held.Pop(), service_->held.Pop()};
  EXPECT_TRUE(Failed(proxy_->Hold(Text()), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "max_open_calls"));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  held[0]->RespondSuccess();  // Its handle lives on.
  ConnectionOf(*proxy_);
  ConnectionOf(*proxy_);
}

Task<std::string> EchoByIndex(Client& client, const Address& address) {
  const ProxyOptions options{.plane = "x"};
  std::vector<Call> calls;
  calls.push_back(TestServiceProxy(client, address).EchoAsync(Text("a")));
  std::vector<Task<bool>> tasks;
  tasks.push_back(MoveAndSleep(*client.io_threads()));
  std::string text = TextOf(co_await calls[0]);
  text += TextOf(co_await TestServiceProxy(client, address).EchoAsync(Text("b")));
  text += TextOf(co_await TestServiceProxy(client, address, options).EchoAsync(Text("c"), {.timeout = 1s}));
  const bool has_moved = co_await tasks[0];
  co_return has_moved ? text : "";
}

TEST_F(ResumingTest, TheNaturalSpellingsWork) {
  Start();
  EXPECT_EQ(SyncWait(EchoByIndex(*client_, server_->address())), "abc");
  std::promise<std::string> text;
  std::future<std::string> given = text.get_future();
  proxy_->EchoAsync(Text("d")).Then(
      [text = std::move(text)](const Reply& reply) mutable { text.set_value(TextOf(reply)); });
  EXPECT_EQ(given.get(), "d");
}

// A coroutine and an awaitable of some other library.
struct Foreign {
  struct promise_type {
    Foreign get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

struct ForeignMove {
  bool await_ready() const { return false; }
  void await_suspend(auto coroutine) const { executor->Execute(coroutine); }
  void await_resume() const {}

  Executor* executor;
};

TEST_F(ResumingTest, AnotherLibrarysAwaitableMayMoveAHandlerAnywhereButOntoAnIoThread) {
  Start();
  ManualExecutor own;
  const std::thread::id own_thread = std::this_thread::get_id();
  Serve([&](RpcContext*) -> Task<Status> {
    co_await ForeignMove{client_->io_threads().get()};
    EXPECT_FALSE(IoThreads::OnIoThread());
    co_await ForeignMove{&own};
    EXPECT_EQ(std::this_thread::get_id(), own_thread);
    co_return Status::OK();
  });
  Call call = proxy_->RunAsync(Text());
  own.RunOne();
  EXPECT_TRUE(Succeeded(call.Get()));
}

Foreign AwaitFromOutside(TestServiceProxy& proxy, IoThreads& io, Event& event, Mailbox<std::string>& to) {
  co_await ResumeOn(io);
  auto all = co_await WhenAll(proxy.EchoAsync(Text("a")), WithTimeout(io, 1h, event.Wait()), std::suspend_never());
  to.Push(TextOf(std::get<0>(all)) + std::get<1>(all).ToString());
}

TEST_F(ResumingTest, OtherLibrariesCoroutinesCanAwaitEverything) {
  Start();
  Event event;
  Mailbox<std::string> text;
  AwaitFromOutside(*proxy_, *client_->io_threads(), event, text);
  event.Set();
  EXPECT_EQ(text.Pop(), "aOK");
}

}  // namespace
}  // namespace krpc::test
