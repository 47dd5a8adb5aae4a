#include "support/fixture.h"

namespace krpc::test {
namespace {

class QueueTest : public RpcTest {
 protected:
  using Texts = std::vector<std::string>;

  void StartWithTheOnlyWorkerBusy() {
    service_options_.threads = 1;
    Start();
    std::ignore = proxy_->BlockAsync(Text());
    service_->started.Pop();
  }

  Call Queue(std::string text, Duration timeout = kNoTimeout) {
    return proxy_->BlockAsync(Text(std::move(text)), {.timeout = timeout});
  }

  void QueueAsAnother(std::string text) {
    const TestServiceProxy another(*client_, server_->address(), {.plane = "another"});
    std::ignore = another.BlockAsync(Text(std::move(text)), {.timeout = kNoTimeout});
    EXPECT_TRUE(Succeeded(another.PingAsync(Text()).Get()));
  }

  // Frees the worker, and checks the order in which it runs the calls.
  void ExpectToRun(const Texts& expected) {
    Sync();
    service_->gate.Open();
    Texts texts;
    while (texts.size() < expected.size()) texts.push_back(service_->started.Pop());
    EXPECT_TRUE(server_->Shutdown(kNoDeadline));
    EXPECT_EQ(texts, expected);
    EXPECT_EQ(service_->started.size(), 0);
  }

  static testing::AssertionResult Lost(Call call) {
    return Failed(call.Get(), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "queue");
  }
};

TEST_F(QueueTest, OneCallersCallsGoByPriorityAndThenInOrderWhateverTheirDeadlines) {
  service_options_.methods["Urgent"].priority = 1;
  StartWithTheOnlyWorkerBusy();
  std::ignore = Queue("none");
  std::ignore = Queue("late", 9s);
  std::ignore = Queue("soon", 1s);
  std::ignore = proxy_->UrgentAsync(Text("urgent"), {.timeout = kNoTimeout});
  ExpectToRun({"urgent", "none", "late", "soon"});
}

TEST_F(QueueTest, CallersTakeTurnsHoweverManyLanesTheyHave) {
  StartWithTheOnlyWorkerBusy();
  const std::vector bulk{Sidecar::FromString(Pattern(100'000))};
  for (const char* text : {"greedy 1", "greedy 2", "greedy 3"}) std::ignore = Queue(text, 1s);
  Sync();
  WaitUntil("the ping's handler has returned", [this] { return server_->GetStats().open_calls == 4; });
  std::ignore = proxy_->BlockAsync(Text("greedy bulk"), {.sidecars = bulk});
  WaitUntil("the bulk call is queued", [this] { return server_->GetStats().open_calls == 5; });
  ASSERT_EQ(server_->GetStats().connection_count, 2);
  QueueAsAnother("modest");
  ExpectToRun({"greedy 1", "modest", "greedy 2", "greedy 3", "greedy bulk"});
}

TEST_F(QueueTest, AFullQueueLosesTheNewestCallOfTheCallerWhoHasMost) {
  service_options_.max_queued_calls = 2;
  StartWithTheOnlyWorkerBusy();
  std::ignore = Queue("first");
  Call evicted = Queue("evicted");
  EXPECT_TRUE(Lost(Queue("refused")));
  QueueAsAnother("another's");
  EXPECT_TRUE(Lost(std::move(evicted)));
  ExpectToRun({"first", "another's"});
}

TEST_F(QueueTest, BytesFillTheQueueToo) {
  service_options_.max_queued_bytes = 10'000;
  StartWithTheOnlyWorkerBusy();
  const std::vector sidecars{Sidecar::FromString(Pattern(6000))};
  std::ignore = proxy_->BlockAsync(Text("a"), {.sidecars = sidecars});
  std::ignore = proxy_->BlockAsync(Text("b"), {.sidecars = sidecars});
  EXPECT_TRUE(Lost(Queue("small")));
  ExpectToRun({"a", "b"});
}

TEST_F(QueueTest, ReservedRoomIsForItsMethodAloneAndSafeFromEviction) {
  service_options_.max_queued_calls = 1;
  service_options_.methods["Urgent"].reserved_calls = 1;
  StartWithTheOnlyWorkerBusy();
  std::ignore = proxy_->UrgentAsync(Text("reserved"), {.timeout = kNoTimeout});
  Call evicted = Queue("evicted");
  EXPECT_TRUE(Lost(Queue("refused")));
  EXPECT_TRUE(Lost(proxy_->UrgentAsync(Text("one too many"), {.timeout = kNoTimeout})));
  QueueAsAnother("another's");
  EXPECT_TRUE(Lost(std::move(evicted)));
  ExpectToRun({"reserved", "another's"});
}

TEST_F(QueueTest, ACallThatExpiresInTheQueueIsRefusedUnrun) {
  StartWithTheOnlyWorkerBusy();
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  peer.Send(Frame(CallHeader(1, "Block") + Field(10, 1000), Field(1, "expired")) + CallFrame(2, "Ping"));
  EXPECT_EQ(peer.ReceiveFrame().response_id(), 2);
  clock_->Advance(1s);
  ExpectToRun({});
  EXPECT_EQ(peer.ReceiveFrame().error_code(), static_cast<int>(RpcErrorCode::kServerTooBusy));
}

TEST_F(QueueTest, ACallWhoseConnectionHasClosedIsNotRun) {
  StartWithTheOnlyWorkerBusy();
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  peer.Send(CallFrame(1, "Block", "orphan") + LengthPrefix(0));
  peer.ReceiveUntilClosed();
  ExpectToRun({});
}

}  // namespace
}  // namespace krpc::test
