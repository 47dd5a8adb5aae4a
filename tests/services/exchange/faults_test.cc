// Faults that Impala's exchange has had, by their tickets.
#include <krpc/stats.h>

#include <algorithm>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

class ExchangeFaultTest : public ExchangeTest {
 protected:
  void BreakTheConnectionBeforeTheReplies() {
    Receiver receiver = NewReceiver();
    Sender sender = NewSender({.batch_bytes = 800});
    Deliver(sender);
    network_.PartitionOneWay({"b"}, {"a"});
    ASSERT_TRUE(Succeeded(SendInBatches(sender, Counting(10, 300), 100)));
    WaitUntil("the batches are queued", [&] { return receiver.GetStats().batches_enqueued == 4; });
    EXPECT_EQ(network_.Disconnect({"a"}, {"b"}), 1);
    network_.Heal();
    PassUntil([&] { return sender.GetStats().buffered_bytes == 0; });
    ASSERT_TRUE(Succeeded(sender.Finish()));
    EXPECT_EQ(DrainNumbers(receiver), Counting(0, 310));
    EXPECT_EQ(receiver.GetStats().duplicate_batches, 3);
    EXPECT_EQ(sender.GetStats().call_retries, 3);
    EXPECT_EQ(sender.GetStats().bytes_sent, receiver.GetStats().bytes_received);
  }
};

using RealTimeExchangeFaultTest = RealTimeExchangeTest;

TEST_F(ExchangeFaultTest, Impala5388LostRepliesDoubleNoRow) { BreakTheConnectionBeforeTheReplies(); }

TEST_F(ExchangeFaultTest, Impala5388LostRepliesDoubleNoRowWithTls) {
  encrypted_ = true;
  BreakTheConnectionBeforeTheReplies();
  EXPECT_TRUE(process("a").client->GetStats().connections.at(0).encrypted);
}

TEST_F(ExchangeFaultTest, CallsThatVanishOnAnOpenConnectionAreSentAgain) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender({.batch_bytes = 800});
  Deliver(sender);
  Sync();
  const krpc::testing::Rule batch = network_.DropRequests({.method = "TransmitData", .times = 1});
  ASSERT_TRUE(Succeeded(SendInBatches(sender, Counting(10, 300), 100)));
  WaitUntil("the later batches arrive", [&] { return receiver.GetStats().batches_received == 3; });
  EXPECT_EQ(receiver.GetStats().batches_enqueued, 1);
  PassUntil([&] { return sender.GetStats().buffered_bytes == 0; });

  const krpc::testing::Rule end = network_.DropReplies({.method = "EndDataStream", .times = 1});
  auto finished = Spawn([&] { return sender.Finish(); });
  ASSERT_TRUE(end.WaitForHits());
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 310));
  Pass(32s);
  EXPECT_TRUE(Succeeded(finished.get()));
}

TEST_F(ExchangeFaultTest, Impala6565DeferredBatchThatFindsNoMemoryFailsBothEnds) {
  const auto account = std::make_shared<CountingAccount>();
  account->on_reserve = [calls = std::make_shared<std::atomic<int>>(0)] {
    return ++*calls == 1 ? Status() : Status::RuntimeError("memory limit exceeded");
  };
  Receiver receiver = NewReceiver({.buffer_bytes = kKiB, .memory_account = account});
  Sender sender = NewSender({.batch_bytes = 8000});
  auto sent = Spawn([&] { return SendCounting(sender, 2, 1000); });
  WaitUntil("the second batch waits",
            [&] { return receiver.GetStats().batches_received == 1 && receiver.GetStats().calls_deferred_now == 1; });
  Sync();  // A poll that came late would bring the failure, in place of the batch's reply.
  auto closer = Spawn([&] {
    Status status = sent.get();
    receiver.Close();
    return status;
  });
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kRuntimeError, "memory limit exceeded"));
  EXPECT_TRUE(Failed(closer.get(), StatusCode::kRuntimeError, "memory limit exceeded"));
  EXPECT_EQ(sender.GetStats().call_failures, 1);
}

TEST_F(ExchangeFaultTest, Impala5199ReceiverThatComesAfterAnEmptySenderGaveUpFailsAtOnce) {
  Sender sender = NewSender();
  auto finished = Spawn([&] { return sender.Finish(); });
  AwaitBlocked(sender);
  Pass(119s);
  EXPECT_FALSE(IsReady(finished));
  Pass(7s);
  EXPECT_TRUE(Failed(finished.get(), StatusCode::kTimedOut, "start_timeout"));
  WaitUntil("the failure arrives", [&] { return streams("b").GetStats().closed_receivers == 1; });
  EXPECT_TRUE(Failed(NewReceiver().Next(), StatusCode::kTimedOut, "start_timeout"));
  EXPECT_TRUE(Failed(streams("b").CreateReceiver({}), StatusCode::kAlreadyPresent));
}

TEST_F(ExchangeFaultTest, Impala2592LastFlushThatFailsEndsBothEnds) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  Deliver(sender);
  network_.DropRequests({.method = "TransmitData"});
  auto sent = Spawn([&] { return SendCounting(sender, 1, 10); });
  AwaitBlocked(sender);
  Pass(72s);
  EXPECT_TRUE(Failed(sent.get(), StatusCode::kTimedOut, "silence_timeout"));
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kTimedOut, "silence_timeout"));
}

TEST_F(ExchangeFaultTest, Impala8845LimitFreesSendersThatWait) {
  Receiver receiver = NewReceiver({.senders = 2, .buffer_bytes = 16 * kKiB});
  Sender remote = NewSender({.sender = 0, .buffer_bytes = 32 * kKiB});
  Sender local = NewSender({.sender = 1, .destinations = {Destination{}}, .buffer_bytes = 32 * kKiB}, "b");
  auto remote_done = Spawn([&] { return SendCounting(remote, 200, 1000); });
  auto local_done = Spawn([&] { return SendCounting(local, 200, 1000); });
  ASSERT_TRUE(Succeeded(receiver.Next()));
  WaitUntil("both wait", [&] { return receiver.GetStats().calls_deferred_now == 2; });
  receiver.Close();
  EXPECT_TRUE(Succeeded(remote_done.get()));
  EXPECT_TRUE(Succeeded(local_done.get()));
  EXPECT_TRUE(remote.receivers_closed() && local.receivers_closed());
  EXPECT_LT(remote.GetStats().call_successes + local.GetStats().call_successes, 10);
  EXPECT_TRUE(Failed(receiver.Next(), StatusCode::kAborted, "closed"));
}

TEST_F(ExchangeFaultTest, Impala2987And3990LateSendersLearnThatTheReceiverClosed) {
  stream_options_.max_closed_receivers = 4;
  Receiver receiver = NewReceiver({.senders = 2});
  receiver.Close();
  for (const size_t number : {0, 1}) {
    clock_->Advance(number == 0 ? Duration(1s) : 24h);
    for (int i = 1; i < 10; ++i) NewReceiver({.id = {.node = 10 * static_cast<int>(number) + i}, .senders = 0});
    Sender sender = NewSender({.sender = number});
    EXPECT_TRUE(Succeeded(SendCounting(sender, 1, 10)));
    EXPECT_TRUE(sender.receivers_closed());
  }
  EXPECT_EQ(streams("b").GetStats().closed_receivers, 4);
}

TEST_F(RealTimeExchangeFaultTest, Impala6346MoreEarlySendersThanTheQueueHolds) {
  service_options_ = {.dispatch = Dispatch::kWorkers, .threads = 1, .max_queued_calls = 4};
  constexpr size_t kSenders = 60;
  std::vector<Sender> senders;
  while (senders.size() < kSenders) {
    const Batch batch = BatchOf(Counting(10 * std::ssize(senders), 10));
    senders.push_back(NewSender({.sender = senders.size(), .batch_bytes = 80}));
    ASSERT_TRUE(Succeeded(senders.back().Send(batch)));
  }
  WaitUntil("all are early", [&] { return streams("b").GetStats().early_senders == kSenders; });
  Receiver receiver = NewReceiver({.senders = kSenders, .merge_keys = {{0}}});
  for (Sender& sender : senders) EXPECT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 10 * kSenders));
}

TEST_F(ExchangeFaultTest, Impala5773LimitCountsDecodedBytes) {
  const auto account = std::make_shared<CountingAccount>();
  Receiver receiver = NewReceiver({.buffer_bytes = 1024 * kKiB, .memory_account = account});
  Sender sender = NewSender();
  const Batch zeros = BatchOf(Numbers(20'000));
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(Succeeded(sender.Send(zeros)));
  WaitUntil("the buffer is full", [&] { return receiver.GetStats().calls_deferred_now == 1; });
  EXPECT_GT(account->held, 100 * receiver.GetStats().bytes_received);
  EXPECT_LE(account->held, 1024 * kKiB);
  auto finished = Spawn([&] { return sender.Finish(); });
  EXPECT_TRUE(Succeeded(Drain(receiver)));
  EXPECT_TRUE(Succeeded(finished.get()));
  EXPECT_LE(receiver.GetStats().peak_queued_bytes, 1024 * kKiB);
}

TEST_F(ExchangeFaultTest, Impala6609ReceiverIsDestroyedWhileHandlersAddBatches) {
  service_options_.dispatch = Dispatch::kWorkers;
  for (int node = 0; node < 10; ++node) {
    const auto decoding = std::make_shared<Gate>();
    const auto go_on = std::make_shared<Gate>();
    auto account = std::make_shared<CountingAccount>();
    account->on_reserve = [decoding, go_on] {
      decoding->Open();
      go_on->Wait();
      return Status();
    };
    const std::weak_ptr<CountingAccount> watched = account;
    std::optional<Receiver> receiver = NewReceiver({.id = {.node = node}, .memory_account = std::move(account)});
    Sender sender = NewSender({.destinations = {To("b", node)}, .batch_bytes = 800});
    auto sent = Spawn([&] { return SendCounting(sender, 30, 100); });
    decoding->Wait();
    if (node % 2 == 0) go_on->Open();  // Otherwise the handlers are sure to outlive it.
    receiver->Close();
    receiver.reset();
    go_on->Open();
    EXPECT_TRUE(Succeeded(sent.get()));
    EXPECT_TRUE(node % 2 == 0 || sender.receivers_closed());
    WaitUntil("the account is let go", [&] { return watched.expired(); });
  }
}

TEST_F(ExchangeFaultTest, Impala13130EndGoesAheadOfAFullQueue) {
  service_options_ = {.dispatch = Dispatch::kWorkers, .threads = 1, .max_queued_bytes = 64 * kKiB};
  Receiver other_receiver = NewReceiver({.id = {.node = 1}});
  Sender other_sender = NewSender({.destinations = {To("b", 1)}});
  Deliver(other_sender);

  // The only worker takes a batch for each permit.
  const auto permits = std::make_shared<Mailbox<Status>>();
  const auto decoding = std::make_shared<Gate>();
  const auto account = std::make_shared<CountingAccount>();
  account->on_reserve = [permits, decoding] {
    decoding->Open();
    return permits->Pop();
  };
  Receiver receiver = NewReceiver({.memory_account = account});
  Sender sender = NewSender({.batch_bytes = 8000});
  ASSERT_TRUE(Succeeded(sender.Send(BatchOf(Noise(1000)))));
  decoding->Wait();
  ASSERT_TRUE(Succeeded(SendInBatches(sender, Noise(30'000), 1000)));
  WaitUntil("batches are refused", [&] { return sender.GetStats().call_retries > 0; });

  const krpc::testing::Rule end = network_.DelayRequests({.method = "EndDataStream"}, kNoTimeout);
  auto finished = Spawn([&] { return other_sender.Finish(); });
  ASSERT_TRUE(end.WaitForHits());
  end.Remove();
  // This follows the end on its connection.
  EXPECT_TRUE(Failed(NewProxy().TransmitData({}, {.timeout = 1h}), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  permits->Push({});
  EXPECT_TRUE(Succeeded(finished.get()));
  EXPECT_EQ(other_sender.GetStats().call_retries, 0);
  EXPECT_EQ(DrainNumbers(other_receiver), Counting(0, 10));
  EXPECT_EQ(receiver.GetStats().batches_received, 1);
  receiver.Close();
  permits->Push({});
}

}  // namespace
}  // namespace krpc::test
