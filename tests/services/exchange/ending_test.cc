// Streams that are set up wrongly, cancelled, or lose an end.
#include <stdexcept>
#include <utility>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

using EndingTest = ExchangeTest;

TEST_F(EndingTest, MistakesInOptionsAreNamed) {
  const std::pair<const char*, void (*)(SenderOptions&)> of_senders[] = {
      {"receivers, not 0", [](SenderOptions& o) { o.destinations.clear(); }},
      {"destinations", [](SenderOptions& o) { o.destinations[0].address = "no port"; }},
      {"not a wildcard", [](SenderOptions& o) { o.destinations[0].address = "0.0.0.0:27000"; }},
      {"twice", [](SenderOptions& o) { o.destinations.resize(2); }},
      {"sender", [](SenderOptions& o) { o.sender = SIZE_MAX; }},
      {"hash_columns", [](SenderOptions& o) { o.partitioning = Partitioning::kHash; }},
      {"hash_columns", [](SenderOptions& o) { o.hash_columns = {0}; }},
      {"names column 1",
       [](SenderOptions& o) {
         o.partitioning = Partitioning::kHash;
         o.hash_columns = {1};
       }},
      {"buffer_bytes", [](SenderOptions& o) { o.buffer_bytes = 0; }},
      {"batch_bytes", [](SenderOptions& o) { o.batch_bytes = 0; }},
      {"max_batch_bytes", [](SenderOptions& o) { o.batch_bytes = SIZE_MAX; }},
      {"flush_interval", [](SenderOptions& o) { o.flush_interval = 0s; }},
      {"max_batches_in_flight", [](SenderOptions& o) { o.max_batches_in_flight = 0; }}};
  for (const auto& [words, spoil] : of_senders) {
    SenderOptions options{.schema = NumberSchema(), .destinations = {Destination{}}};
    spoil(options);
    EXPECT_TRUE(Failed(streams("a").CreateSender(options), StatusCode::kInvalidArgument, words));
  }
  const std::pair<const char*, ReceiverOptions> of_receivers[] = {{"senders", {.senders = SIZE_MAX}},
                                                                  {"merge_keys", {.merge_keys = {{0}}}},
                                                                  {"buffer_bytes", {.buffer_bytes = 0}},
                                                                  {"max_batch_rows", {.max_batch_rows = 0}}};
  for (const auto& [words, options] : of_receivers) {
    EXPECT_TRUE(Failed(streams("a").CreateReceiver(options), StatusCode::kInvalidArgument, words));
  }
  EXPECT_TRUE(Failed(streams("a").CreateReceiver({.schema = SchemaOf({"tin"}), .merge_keys = {{0}}}),
                     StatusCode::kNotSupported, "no order"));
  const std::pair<const char*, StreamOptions> of_managers[] = {{"heartbeat_interval", {.heartbeat_interval = 0s}},
                                                               {"silence_timeout", {.silence_timeout = 19s}},
                                                               {"start_timeout", {.start_timeout = 0s}},
                                                               {"slow_wait_threshold", {.slow_wait_threshold = 0s}},
                                                               {"max_batch_bytes", {.max_batch_bytes = SIZE_MAX}}};
  for (const auto& [words, options] : of_managers) {
    exchange::StreamManager manager(*process("a").client, options);
    EXPECT_TRUE(Failed(manager.CreateReceiver({}), StatusCode::kInvalidArgument, words));
    EXPECT_TRUE(Failed(manager.CreateSender({}), StatusCode::kInvalidArgument, words));
  }
}

TEST_F(EndingTest, TimeoutsCanBeTurnedOff) {
  stream_options_.silence_timeout = stream_options_.start_timeout = stream_options_.slow_wait_threshold = kNoTimeout;
  Sender sender = NewSender({.flush_interval = kNoTimeout});
  auto sent = Spawn([&] { return SendCounting(sender, 1, 10); });
  AwaitBlocked(sender);
  Pass(130s);
  Receiver receiver = NewReceiver();
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 10));
  EXPECT_TRUE(Succeeded(sent.get()));
  EXPECT_EQ(slow_waits_.size(), 0);
}

TEST_F(EndingTest, ReceiverIdIsUsedOnce) {
  Receiver receiver = NewReceiver({.senders = 0});
  EXPECT_TRUE(Failed(streams("b").CreateReceiver({}), StatusCode::kAlreadyPresent));
  EXPECT_FALSE(receiver.Next()->has_value());
  EXPECT_TRUE(Failed(streams("b").CreateReceiver({}), StatusCode::kAlreadyPresent));
}

TEST_F(EndingTest, SchemasMustAgreeWithASocketAndWithout) {
  const std::pair<const char*, Schema> others[] = {{"2 columns, not 1", SchemaOf({"l", "l"})},
                                                   {"has the format \"L\", not \"l\"", SchemaOf({"L"})},
                                                   {"not nullable", NumberSchema()}};
  int node = 0;
  for (const char* name : {"a", "b"}) {
    for (const auto& [words, schema] : others) {
      Receiver receiver = NewReceiver({.id = {.node = ++node}, .schema = *Schema::Create({{"n", "l", false}})}, name);
      Sender sender = NewSender({.schema = schema, .destinations = {To(name, node)}});
      std::ignore = sender.Send(BatchOf(schema, {Row(schema.size())}));
      for (const Status& status : {sender.Finish(), Drain(receiver)}) {
        EXPECT_NE(status.ToString().find(words), std::string::npos) << status.ToString();
      }
    }
  }
}

TEST_F(EndingTest, BadBatchFailsTheStreamAndIsReleased) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  std::atomic<int> releases = 0;
  for (int i = 0; i < 2; ++i) {
    ArrowArray array = ArrayOf(SchemaOf({"u"}), {{"text"}}, {.releases = &releases});
    EXPECT_TRUE(Failed(sender.Send(&array), StatusCode::kInvalidArgument, "bad batch"));
  }
  EXPECT_EQ(releases, 2);
  EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kInvalidArgument, "bad batch"));
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "bad batch"));
}

TEST_F(EndingTest, RowOverTheLimitOfEitherEndFailsBoth) {
  const Schema schema = SchemaOf({"z"});
  stream_options_.max_batch_bytes = 64 * kKiB;
  process("strict");
  stream_options_ = {};
  for (const auto& [from, to] : {std::pair{"strict", "b"}, {"b", "strict"}}) {
    Receiver receiver = NewReceiver({.schema = schema}, to);
    Sender sender = NewSender({.schema = schema, .destinations = {To(to)}, .batch_bytes = kKiB}, from);
    std::ignore = sender.Send(BatchOf(schema, {{"small"}, {Pattern(64 * kKiB)}}));
    EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kInvalidArgument, "max_batch_bytes"));
    EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "max_batch_bytes"));
  }
}

TEST_F(EndingTest, TwoSendersWithOneNumberFailTheReceiver) {
  Receiver receiver = NewReceiver({.senders = 2});
  Sender first = NewSender();
  Deliver(first);
  Sender second = NewSender();
  EXPECT_TRUE(Failed(second.Finish(), StatusCode::kInvalidArgument, "two senders have that number"));
  EXPECT_TRUE(Failed(first.Finish(), StatusCode::kInvalidArgument, "two senders have that number"));
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "two senders have that number"));
}

// The batches of one channel would pass for repeats of the other's, and the totals would agree.
TEST_F(EndingTest, OneReceiverUnderTwoAddressesIsFoundOut) {
  Receiver receiver = NewReceiver({}, "a");
  Sender sender =
      NewSender({.destinations = {{}, To("a")}, .partitioning = Partitioning::kRoundRobin, .batch_bytes = 80});
  EXPECT_TRUE(Failed(SendCounting(sender, 2, 10), StatusCode::kInvalidArgument, "two senders have that number"));
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "two senders have that number"));
}

TEST_F(EndingTest, RestartedReceiverProcessFailsTheSenderThoughItHasTheSameReceiver) {
  Sender sender = NewSender();
  {
    const Receiver before = NewReceiver();
    Deliver(sender);
    network_.Partition({"a"}, {"b"});
    Crash("b");
  }
  const Receiver after = NewReceiver();
  network_.Heal();
  PassUntil([&] { return !sender.Flush().ok(); });
  EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kAborted, "restarted"));
  EXPECT_EQ(after.GetStats().batches_received, 0);
}

TEST_F(EndingTest, CancelWakesABlockedSenderAndReachesItsReceiver) {
  for (const int node : {0, 1}) {
    std::stop_source stop;
    Receiver receiver = NewReceiver({.id = {.node = node}, .buffer_bytes = kKiB});
    Sender sender =
        NewSender({.destinations = {To("b", node)}, .buffer_bytes = 16 * kKiB, .stop_token = stop.get_token()});
    auto sent = Spawn([&] { return SendCounting(sender, 100, 1000); });
    AwaitBlocked(sender);
    if (node == 0) sender.Cancel(Status::Aborted("the query was cancelled"));
    stop.request_stop();
    const char* const words = node == 0 ? "the query was cancelled" : "the sender was cancelled";
    EXPECT_TRUE(Failed(sent.get(), StatusCode::kAborted, words));
    EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kAborted, words));
    EXPECT_EQ(sender.GetStats().buffered_bytes, 0);
  }
}

TEST_F(EndingTest, CancelWakesABlockedConsumerAndFailsItsSender) {
  for (const int node : {0, 1}) {
    std::stop_source stop;
    Receiver receiver = NewReceiver({.id = {.node = node}, .stop_token = stop.get_token()});
    Sender sender = NewSender({.destinations = {To("b", node)}});
    auto drained = Spawn([&] { return Drain(receiver); });
    AwaitBlocked(receiver);
    if (node == 0) receiver.Cancel(Status::Aborted("the query was cancelled"));
    stop.request_stop();
    const char* const words = node == 0 ? "the query was cancelled" : "the receiver was cancelled";
    EXPECT_TRUE(Failed(drained.get(), StatusCode::kAborted, words));
    WaitUntil("the idle sender is told", [&] { return !sender.Flush().ok(); });
    EXPECT_TRUE(Failed(SendCounting(sender, 2, 10), StatusCode::kAborted, words));
    EXPECT_FALSE(sender.receivers_closed());
  }
}

TEST_F(EndingTest, OfTheWaysToLeaveRowsUnreadOnlyCloseIsNoFailure) {
  for (const std::string name : {"a", "b"}) {
    NewReceiver({.id = {.node = 0}}, name).Close();
    NewReceiver({.id = {.node = 1}}, name).Cancel(Status::IOError("the disk is full"));
    NewReceiver({.id = {.node = 2}}, name);
    const auto send_to = [&](int node) {
      Sender sender = NewSender({.destinations = {To(name, node)}});
      return SendCounting(sender, 1, 1000);
    };
    EXPECT_TRUE(Succeeded(send_to(0)));
    EXPECT_TRUE(Failed(send_to(1), StatusCode::kIOError, "the receiver failed: the disk is full"));
    EXPECT_TRUE(Failed(send_to(2), StatusCode::kAborted, "without Close"));
  }
}

TEST_F(EndingTest, FailureThatIsForgottenDoesNotPassForClose) {
  stream_options_.max_closed_receivers = 0;
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  Deliver(sender);
  Sync();
  const krpc::testing::Rule lost = network_.DropReplies({.method = "PollChannels", .times = 1});
  receiver.Cancel();
  ASSERT_TRUE(lost.WaitForHits());
  EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kAborted, "max_closed_receivers"));
}

TEST_F(EndingTest, StopThatCameFirstCounts) {
  std::stop_source stop;
  stop.request_stop();
  EXPECT_TRUE(Failed(NewReceiver({.stop_token = stop.get_token()}).Next(), StatusCode::kAborted));
  EXPECT_TRUE(Failed(NewSender({.stop_token = stop.get_token()}).Finish(), StatusCode::kAborted));
}

TEST_F(EndingTest, SenderThatIsDroppedUnfinishedFailsItsReceiver) {
  Receiver receiver = NewReceiver();
  {
    Sender sender = NewSender();
    Deliver(sender);
  }
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kAborted, "destroyed before it had finished"));
}

TEST_F(EndingTest, ManagerThatIsDestroyedFailsItsReceiversAndTheirSenders) {
  Receiver receiver = NewReceiver();
  Sender open = NewSender();
  Sender early = NewSender({.destinations = {To("b", 1)}});
  Deliver(open);
  process("b").streams.reset();
  Sender late = NewSender({.destinations = {To("b", 2)}});
  for (const Status& status : {Drain(receiver), open.Finish(), early.Finish(), late.Finish()}) {
    EXPECT_TRUE(Failed(status, StatusCode::kAborted, "shut down"));
  }
}

TEST_F(EndingTest, MisuseIsAnError) {
  Receiver receiver = NewReceiver({.senders = 2});
  Sender finished = NewSender();
  ASSERT_TRUE(Succeeded(finished.Finish()));
  EXPECT_TRUE(Succeeded(finished.Finish()));
  EXPECT_TRUE(Failed(finished.Send(BatchOf(Counting(0, 1))), StatusCode::kIllegalState, "after Finish"));

  Sender sender = NewSender({.sender = 1});
  Mailbox<Status> statuses;
  network_.io_threads()->Execute([&] {
    statuses.Push(receiver.Next().status());
    statuses.Push(sender.Finish());
  });
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Failed(statuses.Pop(), StatusCode::kIllegalState, "I/O thread"));
}

TEST_F(EndingTest, AccountThatThrowsFailsBothEnds) {
  const auto account = std::make_shared<CountingAccount>();
  account->on_reserve = []() -> Status { throw std::runtime_error("no budget"); };
  for (const std::string name : {"a", "b"}) {
    Receiver receiver = NewReceiver({.memory_account = account}, name);
    Sender sender = NewSender({.destinations = {To(name)}});
    EXPECT_TRUE(Failed(SendCounting(sender, 1, 10), StatusCode::kRuntimeError, "Reserve threw an exception"));
    EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kRuntimeError, "Reserve threw an exception"));
  }
}

}  // namespace
}  // namespace krpc::test
