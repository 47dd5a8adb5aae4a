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

TEST_F(QueueTest, CallsGoByPriorityThenDeadlineThenArrival) {
  service_options_.methods["Urgent"].priority = 1;
  StartWithTheOnlyWorkerBusy();
  std::ignore = Queue("none");
  std::ignore = Queue("late", 9s);
  std::ignore = Queue("first", 5s);
  std::ignore = Queue("second", 5s);
  std::ignore = Queue("soon", 1s);
  std::ignore = proxy_->UrgentAsync(Text("urgent"), {.timeout = kNoTimeout});
  ExpectToRun({"urgent", "soon", "first", "second", "late", "none"});
}

TEST_F(QueueTest, AFullQueueLosesWhicheverCallWouldGoLast) {
  service_options_.max_queued_calls = 2;
  StartWithTheOnlyWorkerBusy();
  Call evicted = Queue("evicted", 9s);
  std::ignore = Queue("middle", 5s);
  EXPECT_TRUE(Lost(Queue("refused", 9s)));
  std::ignore = Queue("soon", 1s);
  EXPECT_TRUE(Lost(std::move(evicted)));
  ExpectToRun({"soon", "middle"});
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
  Call evicted = Queue("evicted", 9s);
  EXPECT_TRUE(Lost(Queue("refused")));
  std::ignore = proxy_->UrgentAsync(Text("reserved"), {.timeout = kNoTimeout});
  EXPECT_TRUE(Lost(proxy_->UrgentAsync(Text("one too many"), {.timeout = kNoTimeout})));
  std::ignore = Queue("soon", 1s);
  EXPECT_TRUE(Lost(std::move(evicted)));
  ExpectToRun({"soon", "reserved"});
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
