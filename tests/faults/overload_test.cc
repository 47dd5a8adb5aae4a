// How a server shares its memory and its workers when callers want more than it has.
#include <krpc/stats.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class SharedMemoryTest : public RpcTest {
 protected:
  static constexpr size_t kBudget = size_t{4} << 20;
  static constexpr size_t kHeavy = 100'000;

  SharedMemoryTest() {
    server_options_.max_memory_bytes = kBudget;
    server_options_.io_threads = NewIoThreads(1);
    service_options_.dispatch = Dispatch::kInline;
    service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
      EXPECT_TRUE(Succeeded(context->AddOutboundSidecar(heavy_[0])));
      context->RespondSuccess();
    });
    Start();
  }

  // Asks the server to hold more than its budget, and gives how much it took.
  size_t HoardRequests(const std::string& plane) {
    const size_t before = service_->held.size();
    TestServiceProxy proxy(*client_, server_->address(), {.plane = plane, .single_lane = true});
    for (size_t sent = 0; sent < kBudget; sent += kHeavy) std::ignore = proxy.HoldAsync(Text(), hurried_);
    EXPECT_TRUE(IsRefused(proxy.Echo(Text(), hurried_)));
    return (service_->held.size() - before) * kHeavy;
  }

  // Sends small calls for more answers than the budget and the kernel hold, and reads none.
  RawSocket HoardAnswers() {
    RawSocket socket = RawSocket::Negotiated(server_->address());
    std::string calls;
    for (int id = 0; id * kHeavy < kMoreThanSocketsHold; ++id) calls += CallFrame(id, "Run");
    socket.Send(calls);
    socket.WaitUntilReadable();
    for (int i = 0; i < 10; ++i) Settle(*server_->io_threads());
    return socket;
  }

  Reply HeavyCall() { return proxy_->Echo(Text(), hurried_); }

  static testing::AssertionResult IsRefused(const Reply& reply) {
    return Failed(reply, RpcErrorCode::kServerTooBusy, Execution::kNotRun, "max_memory_bytes");
  }

  const std::vector<Sidecar> heavy_{Sidecar::FromString(Pattern(kHeavy))};
  const CallOptions hurried_{.timeout = 4ms, .sidecars = heavy_};  // It waits for room for half of that.
};

TEST_F(SharedMemoryTest, AnUnsentAnswerCountsUntilItIsReadOrItsCallerGoes) {
  for (const bool reads : {true, false}) {
    RawSocket socket = RawSocket::Negotiated(server_->address());
    socket.Send(CallFrame(0, "Hold"));
    const CallHandle handle = service_->held.Pop();
    ASSERT_TRUE(Succeeded(handle->AddOutboundSidecar(Sidecar::FromString(Pattern(kMoreThanSocketsHold)))));
    handle->RespondSuccess();
    EXPECT_GT(server_->GetStats().memory_bytes, kBudget);
    reads ? void(socket.ReceiveFrame()) : socket.Close();
    WaitUntil("the budget is free again", [this] { return server_->GetStats().memory_bytes < kHeavy; });
  }
}

TEST_F(SharedMemoryTest, OneConnectionsRequestsGetHalf) {
  EXPECT_NEAR(HoardRequests("greedy"), kBudget / 2.0, 3 * kHeavy);
  EXPECT_TRUE(Succeeded(HeavyCall()));
}

TEST_F(SharedMemoryTest, OneConnectionsAnswersDoNotTakeItAll) {
  const RawSocket greedy = HoardAnswers();
  EXPECT_TRUE(Succeeded(HeavyCall()));
  for (size_t read = 0; read < kMoreThanSocketsHold; read += kHeavy) ASSERT_EQ(greedy.ReceiveFrame().error_code(), -1);
}

TEST_F(SharedMemoryTest, LightCallersGetInWhenRequestsHaveSpentIt) {
  EXPECT_LT(HoardRequests("first") + HoardRequests("second"), kBudget);
  EXPECT_EQ(HoardRequests("third"), 0);
  EXPECT_TRUE(IsRefused(HeavyCall()));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

TEST_F(SharedMemoryTest, CallersWhoDoNotReadGetLittleOnceAnswersHaveSpentTheirBudget) {
  std::vector<RawSocket> greedy;
  while (greedy.size() < 10) greedy.push_back(HoardAnswers());
  EXPECT_LT(server_->GetStats().memory_bytes, 2 * kBudget);
  EXPECT_TRUE(Succeeded(HeavyCall()));
}

class SheddingTest : public RpcTest {
 protected:
  using Texts = std::vector<std::string>;

  // Keeps calls with these time-outs in the queue for 9 s, and tells what became of each.
  Texts FatesAfterNineSeconds(const std::vector<int>& timeout_seconds) {
    service_options_.threads = 1;
    service_options_.dispatch = Dispatch::kWorkers;
    StartServer();
    const RawSocket socket = RawSocket::Negotiated(server_->address());
    socket.Send(CallFrame(100, "Block"));
    service_->started.Pop();
    int id = 0;
    for (const int seconds : timeout_seconds) {
      socket.Send(Frame(CallHeader(id++, "Run") + Field(10, int64_t{seconds} * 1000), Field(1, "ran")));
    }
    socket.Send(CallFrame(101, "Ping"));
    EXPECT_EQ(socket.ReceiveFrame().response_id(), 101);
    clock_->Advance(9s);
    service_->gate.Open();
    EXPECT_EQ(socket.ReceiveFrame().response_id(), 100);

    Texts fates(timeout_seconds.size());
    for (size_t i = 0; i < fates.size(); ++i) {
      const RawFrame answer = socket.ReceiveFrame();
      std::string& fate = fates.at(answer.response_id()) = answer.text();
      if (answer.error_code() != static_cast<int>(RpcErrorCode::kServerTooBusy)) continue;
      if (fate.find("too far behind") != std::string::npos) fate = "shed";
      if (fate.find("deadline passed") != std::string::npos) fate = "expired";
    }
    EXPECT_EQ(service_->runs, std::ranges::count(fates, "ran"));
    return fates;
  }
};

TEST_F(SheddingTest, OnceADeadlineIsMissedCallsAboutToMissTheirsMakeWay) {
  EXPECT_EQ(FatesAfterNineSeconds({1, 10, 11, 13, 100}), (Texts{"expired", "shed", "shed", "ran", "ran"}));
}

TEST_F(SheddingTest, NothingIsShedWhileNoDeadlineIsMissed) {
  EXPECT_EQ(FatesAfterNineSeconds({10, 11, 100}), (Texts{"ran", "ran", "ran"}));
}

TEST_F(SheddingTest, TheLastInLineHasNobodyToMakeWayFor) {
  EXPECT_EQ(FatesAfterNineSeconds({1, 10, 10}), (Texts{"expired", "shed", "ran"}));
}

}  // namespace
}  // namespace krpc::test
