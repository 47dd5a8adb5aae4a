// Back-pressure and its bounds, time-outs, and the reports of slow waits.
#include <algorithm>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

using WaitingTest = ExchangeTest;

TEST_F(WaitingTest, SlowReceiverStallsNoOtherUntilTheSendersBufferIsFull) {
  Receiver fast = NewReceiver({}, "b");
  Receiver slow = NewReceiver({.buffer_bytes = 32 * kKiB}, "c");
  Sender sender = NewSender({.destinations = {To("b"), To("c")},
                             .compression = Compression::kNone,
                             .buffer_bytes = 256 * kKiB,
                             .batch_bytes = 8000});
  auto sent = Spawn([&] { return SendCounting(sender, 100, 1000); });
  for (int i = 0; i < 28; ++i) ASSERT_TRUE(Succeeded(fast.Next()));
  AwaitBlocked(sender);
  WaitUntil("the slow receiver is full", [&] { return slow.GetStats().calls_deferred_now == 1; });
  Pass(2s);
  EXPECT_LT(fast.GetStats().batches_received, 33);
  EXPECT_GE(sender.GetStats().credit_wait_time, 2s);
  EXPECT_GE(slow.GetStats().deferred_time, 2s);

  EXPECT_EQ(DrainNumbers(slow), Counting(0, 100'000));
  EXPECT_EQ(DrainNumbers(fast), Counting(28'000, 72'000));
  EXPECT_TRUE(Succeeded(sent.get()));
  EXPECT_LE(sender.GetStats().peak_buffered_bytes, 258 * kKiB);
}

TEST_F(WaitingTest, SeveralBatchesAreInFlightUpToTheLimit) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender({.batch_bytes = 800, .max_batches_in_flight = 5});
  Deliver(sender);
  const krpc::testing::Rule held = network_.DelayReplies({.method = "TransmitData"}, kNoTimeout);
  ASSERT_TRUE(Succeeded(SendInBatches(sender, Counting(10, 2000), 100)));
  ASSERT_TRUE(held.WaitForHits(5));
  Sync();
  EXPECT_EQ(receiver.GetStats().batches_received, 6);
  held.Remove();
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 2010));
}

class BoundTest : public ExchangeTest {
 protected:
  // Early senders with four batches each meet a consumer that waits until all are stuck. Gives the most it queued.
  size_t PeakWith(size_t count, size_t batch_rows, ReceiverOptions options) {
    std::vector<Sender> senders;
    while (senders.size() < count) {
      senders.push_back(NewSender({.sender = senders.size(), .batch_bytes = 8 * batch_rows}));
      EXPECT_TRUE(Succeeded(SendInBatches(senders.back(), Numbers(4 * batch_rows), batch_rows)));
    }
    WaitUntil("all are early", [&] { return streams("b").GetStats().early_senders == count; });
    for (const Sender& sender : senders) EXPECT_EQ(sender.GetStats().bytes_sent, 0);

    const auto account = std::make_shared<CountingAccount>();
    options.senders = count;
    options.memory_account = account;
    Receiver receiver = NewReceiver(options);
    WaitUntil("all want credit", [&] { return receiver.GetStats().calls_deferred_now == count; });
    WaitUntil("a batch has come", [&] { return account->held > 0; });
    const size_t held_when_full = account->held;
    auto drained = Spawn([&] { return Drain(receiver); });
    for (Sender& sender : senders) EXPECT_TRUE(Succeeded(sender.Finish()));
    EXPECT_TRUE(Succeeded(drained.get()));
    EXPECT_EQ(receiver.GetStats().rows_dequeued, count * 4 * batch_rows);
    EXPECT_EQ(receiver.GetStats().early_senders, count);
    WaitUntil("the account is settled", [&] { return account->held == 0; });
    return std::max<size_t>(held_when_full, receiver.GetStats().peak_queued_bytes);
  }
};

TEST_F(BoundTest, ManyEarlySendersStayWithinTheBuffer) {
  EXPECT_LE(PeakWith(100, 1000, {.buffer_bytes = 64 * kKiB}), 64 * kKiB);
}

TEST_F(BoundTest, BatchesLargerThanTheBufferComeOneAtATime) {
  EXPECT_LE(PeakWith(5, 10'000, {.buffer_bytes = 8 * kKiB}), 80'000 + 4 * kKiB);
}

TEST_F(WaitingTest, BatchesAreCopiedOutOfTheServersMemoryBeyondALimit) {
  stream_options_.max_uncopied_bytes = 30'000;
  Receiver receiver = NewReceiver();
  Sender sender = NewSender({.compression = Compression::kNone, .batch_bytes = 8000});
  ASSERT_TRUE(Succeeded(SendCounting(sender, 10, 1000)));
  EXPECT_GE(streams("b").GetStats().uncopied_bytes, 24'000);
  EXPECT_LE(streams("b").GetStats().uncopied_bytes, 30'000);
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 10'000));
}

TEST_F(WaitingTest, IdleSenderAndStalledConsumerOutliveEveryTimeout) {
  Receiver receiver = NewReceiver({.senders = 2, .buffer_bytes = 16 * kKiB});
  Sender idle = NewSender({.sender = 0});
  Sender stuck = NewSender({.sender = 1, .batch_bytes = 8000});
  auto sent = Spawn([&] { return SendCounting(stuck, 5, 1000); });
  AwaitBlocked(stuck);
  Pass(150s);
  EXPECT_TRUE(Succeeded(idle.Finish()));
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 5000));
  EXPECT_TRUE(Succeeded(sent.get()));
}

TEST_F(WaitingTest, ConsumerGivesUpOnASenderThatNeverAppears) {
  Receiver receiver = NewReceiver({.senders = 2});
  Sender sender = NewSender();
  Pass(30s);  // The time counts from the first Next.
  auto drained = Spawn([&] { return Drain(receiver); });
  AwaitBlocked(receiver);
  Pass(119s);
  EXPECT_FALSE(IsReady(drained));
  EXPECT_GE(receiver.GetStats().first_batch_wait_time, 119s);
  Pass(7s);
  EXPECT_TRUE(Failed(drained.get(), StatusCode::kTimedOut, "sender 1 to node 0"));
  EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kTimedOut, "start_timeout"));
}

TEST_F(WaitingTest, BothEndsGiveUpAfterALongSilenceAndNotAShortOne) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  Deliver(sender);
  auto drained = Spawn([&] { return Drain(receiver); });
  const auto partition_for = [this](Duration time) {
    network_.Partition({"a"}, {"b"});
    linked_ = false;
    Pass(time);
  };
  partition_for(45s);
  network_.Heal();
  linked_ = true;
  Pass(20s);
  Deliver(sender);

  partition_for(50s);
  EXPECT_TRUE(Succeeded(sender.Flush()));
  EXPECT_FALSE(IsReady(drained));
  Pass(16s);
  EXPECT_TRUE(Failed(sender.Flush(), StatusCode::kTimedOut, "silence_timeout"));
  EXPECT_TRUE(Failed(drained.get(), StatusCode::kTimedOut, "silence_timeout"));
}

class SlowWaitTest : public ExchangeTest {
 protected:
  // Gives `sender` more than a small receiver takes, and waits for the report.
  SlowWait ReportFor(Sender& sender) {
    EXPECT_TRUE(Succeeded(SendInBatches(sender, Counting(0, 100'000), 25'000)));
    EXPECT_LE(PassUntil([this] { return slow_waits_.size() > 0; }), 16s);
    EXPECT_TRUE(Succeeded(sender.Flush())) << "the wait is over";
    SlowWait wait = slow_waits_.Pop();
    EXPECT_GE(wait.waited, 10s);
    return wait;
  }
};

TEST_F(SlowWaitTest, BlamesAReceiverThatIsNotCreatedAgainEachTimeTheWaitDoubles) {
  Sender sender = NewSender({.sender = 3, .destinations = {To("b", 7), To("b", 8)}});
  const SlowWait wait = ReportFor(sender);
  EXPECT_EQ(wait.cause, SlowWait::Cause::kReceiverNotCreated);
  EXPECT_EQ(wait.sender, 3);
  EXPECT_EQ(wait.other_channels, 1);
  EXPECT_NE(wait.ToString().find(wait.destination.receiver.ToString() + " at b:27000"), std::string::npos);
  Pass(35s);
  ASSERT_EQ(slow_waits_.size(), 2);
  EXPECT_EQ(slow_waits_.Pop().waited, 20s);
  EXPECT_EQ(slow_waits_.Pop().waited, 40s);
}

TEST_F(SlowWaitTest, BlamesAStalledConsumer) {
  Receiver receiver = NewReceiver({.buffer_bytes = kKiB});
  Sender sender = NewSender();
  EXPECT_EQ(ReportFor(sender).cause, SlowWait::Cause::kConsumer);
}

TEST_F(SlowWaitTest, BlamesTheNetworkAlsoWhenItFailsBehindAStalledConsumer) {
  Receiver receiver = NewReceiver({.buffer_bytes = kKiB});
  Sender sender = NewSender();
  ReportFor(sender);
  network_.Partition({"a"}, {"b"});
  linked_ = false;
  Pass(25s);
  while (slow_waits_.size() > 1) slow_waits_.Pop();
  EXPECT_EQ(slow_waits_.Pop().cause, SlowWait::Cause::kNetwork);
}

TEST_F(SlowWaitTest, BlamesTheNetworkForBatchesThatAreNotAnswered) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  Deliver(sender);
  network_.DropRequests({.method = "TransmitData"});
  EXPECT_EQ(ReportFor(sender).cause, SlowWait::Cause::kNetwork);
}

TEST_F(SlowWaitTest, BlamesAServerThatRefusesAndGoesOnWhenItStops) {
  stream_options_.max_early_senders = 0;
  Sender sender = NewSender();
  const SlowWait wait = ReportFor(sender);
  EXPECT_EQ(wait.cause, SlowWait::Cause::kServerBusy);
  EXPECT_NE(wait.ToString().find("max_early_senders"), std::string::npos);
  Receiver receiver = NewReceiver();
  Pass(2s);
  EXPECT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 100'000));
}

}  // namespace
}  // namespace krpc::test
