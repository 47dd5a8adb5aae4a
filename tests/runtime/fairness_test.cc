// What one caller does to a server's memory and workers leaves the others served. queue_test.cc has the turns.
#include <krpc/stats.h>

#include <latch>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class FairnessTest : public RpcTest {
 protected:
  // Makes `count` calls from a peer that does not read, and answers each with a MiB.
  RawSocket FreezeACallerWith(int count) {
    RawSocket frozen = RawSocket::Negotiated(server_->address());
    std::vector<CallHandle> handles;
    for (int id = 0; id < count; ++id) {
      frozen.Send(CallFrame(id, "Hold"));
      handles.push_back(service_->held.Pop());
    }
    for (const CallHandle& handle : handles) {
      EXPECT_TRUE(Succeeded(handle->AddOutboundSidecar(mebibyte_[0])));
      handle->RespondSuccess();
    }
    Settle(*server_->io_threads());
    return frozen;
  }

  const std::vector<Sidecar> mebibyte_{Sidecar::FromString(Pattern(1 << 20))};
};

TEST_F(FairnessTest, AnswersThatAFrozenCallerLeavesUnreadKeepNobodyOutAndGetItClosed) {
  server_options_.max_memory_bytes = 16 << 20;
  Start();
  const RawSocket frozen = FreezeACallerWith(40);
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.sidecars = mebibyte_})));
  WaitUntil("its answers are dropped", [this] {
    clock_->Advance(100ms);
    return server_->GetStats().memory_bytes < size_t{1} << 20;
  });
}

TEST_F(FairnessTest, ACallerThatPausesKeepsItsAnswersWhileThereIsMemoryForThem) {
  StartServer();
  const RawSocket paused = FreezeACallerWith(16);
  clock_->Advance(30s);
  Settle(*server_->io_threads());
  for (int id = 0; id < 16; ++id) EXPECT_EQ(paused.ReceiveFrame().response_id(), id);
}

TEST_F(FairnessTest, BulkCallsBeyondTheBudgetOrTheQueueAreSlowedAndSmallOnesPass) {
  for (const bool by_queue : {false, true}) {
    server_options_.max_memory_bytes = by_queue ? 1 << 30 : 6 << 20;
    service_options_.max_queued_bytes = by_queue ? 2 << 20 : 1 << 30;
    service_options_.threads = 1;
    service_ = std::make_shared<ScriptedService>();
    Start();
    std::vector<Call> calls;
    while (calls.size() < 12) calls.push_back(proxy_->BlockAsync(Text(), {.sidecars = mebibyte_}));
    WaitUntil("the server is full", [this] { return server_->GetStats().open_calls >= 3; });
    calls.push_back(proxy_->BlockAsync(Text("tiny")));
    Sync();
    EXPECT_LT(server_->GetStats().memory_bytes, size_t{6} << 20);
    service_->gate.Open();
    for (Call& call : calls) EXPECT_TRUE(Succeeded(call.Get()));
  }
}

TEST_F(FairnessTest, ACallersLanesShareOnePartOfTheBudget) {
  server_options_.max_memory_bytes_per_connection = 1 << 20;
  Start();
  Call small = proxy_->HoldAsync(Text());
  CallHandle keeps_its_lane = service_->held.Pop();
  std::ignore = proxy_->HoldAsync(Text(), {.sidecars = mebibyte_});
  const CallHandle fills_the_share = service_->held.Pop();
  // Bulk calls that overlap get another lane, and so in the end one that holds nothing.
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(Failed(proxy_->Echo(Text(), {.timeout = 20ms, .sidecars = mebibyte_}), RpcErrorCode::kServerTooBusy,
                       Execution::kNotRun, "share"));
  }
  const TestServiceProxy another(*client_, server_->address(), {.plane = "another"});
  EXPECT_TRUE(Succeeded(another.Echo(Text(), {.sidecars = mebibyte_})));
}

TEST_F(FairnessTest, WorkersGrowSoThatHandlersCanCallTheirOwnService) {
  constexpr int kCalls = 40;
  std::latch all_running(kCalls);
  service_->SetHandler([&](const Request* request, Response* response, RpcContext* context) {
    all_running.arrive_and_wait();
    response->set_text(TextOf(proxy_->Echo(*request)));
    context->RespondSuccess();
  });
  Start();
  std::vector<Call> calls;
  while (calls.size() < kCalls) calls.push_back(proxy_->RunAsync(Text("inner")));
  for (Call& call : calls) EXPECT_EQ(TextOf(call.Get()), "inner");
}

TEST_F(FairnessTest, OneWorkerRunsOneThreadsCallsInOrderThoughTheyShareADeadline) {
  clock_ = nullptr;
  service_options_.threads = 1;
  service_->gate.Open();
  Start();
  const TimePoint deadline = std::chrono::steady_clock::now() + 1min;
  for (int i = 0; i < 3000; ++i) std::ignore = proxy_->BlockAsync(Text(std::to_string(i)), {.deadline = deadline});
  for (int i = 0; i < 3000; ++i) ASSERT_EQ(service_->started.Pop(), std::to_string(i));
}

TEST_F(FairnessTest, CallsKeepTheirOrderWhileTheirCallerIsSlowToRead) {
  server_options_.max_unsent_bytes_per_connection = 1;
  service_options_.threads = 1;
  service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
    EXPECT_TRUE(Succeeded(context->AddOutboundSidecar(mebibyte_[0].Slice(0, 100'000))));
    context->RespondSuccess();
  });
  StartServer();
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  std::string calls;
  for (int id = 0; id < 300; ++id) calls += CallFrame(id, "Run");
  peer.Send(calls);
  for (int id = 0; id < 300; ++id) ASSERT_EQ(peer.ReceiveFrame().response_id(), id);
}

}  // namespace
}  // namespace krpc::test
