// Healthy streams: partitioning, the sizes of batches, compression and the stats.
#include <algorithm>
#include <limits>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

using SendingTest = ExchangeTest;

TEST_F(SendingTest, EveryTypeCrossesASocketAsArrowArrays) {
  const Schema schema = SchemaOf(AllFormats());
  std::mt19937 random(4);
  Receiver receiver = NewReceiver({.schema = schema});
  Sender sender = NewSender({.schema = schema, .batch_bytes = 32 * kKiB});
  std::atomic<int> releases = 0;
  Rows sent;
  for (const size_t count : {3, 0, 5, 200, 1, 40}) {
    const Rows rows = RandomRows(schema, count, random);
    ArrowArray array = ArrayOf(schema, rows, {3, 2, &releases});
    ASSERT_TRUE(Succeeded(sender.Send(&array)));
    Append(sent, rows);
  }
  ASSERT_TRUE(Succeeded(sender.Finish()));
  WaitUntil("the arrays are released", [&] { return releases == 6; });

  Rows received;
  ArrowArray array;
  while (receiver.Next(&array).value()) Append(received, RowsOf(Batch::Import(schema, &array).value()));
  EXPECT_EQ(array.release, nullptr);
  EXPECT_TRUE(SameRows(received, sent));
  EXPECT_FALSE(receiver.Next()->has_value());
}

TEST_F(SendingTest, RowsWithNoColumnsAreCounted) {
  Receiver receiver = streams("b").CreateReceiver({}).value();
  Sender sender = streams("a").CreateSender({.destinations = {To("b")}}).value();
  for (const size_t rows : {7, 0, 3'000'000}) {
    ASSERT_TRUE(Succeeded(sender.Send(Batch::FromBuffers(Schema(), rows, {}, nullptr).value())));
  }
  ASSERT_TRUE(Succeeded(sender.Finish()));
  ASSERT_TRUE(Succeeded(Drain(receiver)));
  EXPECT_EQ(receiver.GetStats().rows_dequeued, 3'000'007);
}

TEST_F(SendingTest, WidestSchemaCrosses) {
  const Schema schema = SchemaOf(std::vector<std::string>(Schema::kMaxColumns, "s"));
  const Numbers values = Noise(schema.size() / 2);
  std::vector<exchange::ColumnBuffers> columns(schema.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i].values = reinterpret_cast<const char*>(values.data()) + 4 * i;
  const Batch batch = Batch::FromBuffers(schema, 2, columns, nullptr).value();
  Receiver receiver = NewReceiver({.schema = schema});
  Sender sender = NewSender({.schema = schema});
  ASSERT_TRUE(Succeeded(sender.Send(batch)));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_TRUE(SameRows(DrainRows(receiver), RowsOf(batch)));
}

TEST_F(SendingTest, BroadcastKeepsOneEncodedCopyForAll) {
  const Batch batch = BatchOf(Counting(0, 20'000));
  Sender to_one = NewSender({.destinations = {To("b", 9)}});
  Sender to_all = NewSender({.destinations = {To("b"), To("c"), To("d")}});
  ASSERT_TRUE(Succeeded(to_one.Send(batch)));
  ASSERT_TRUE(Succeeded(to_all.Send(batch)));
  EXPECT_GT(to_one.GetStats().buffered_bytes, 0);
  EXPECT_EQ(to_all.GetStats().buffered_bytes, to_one.GetStats().buffered_bytes);

  Receiver receivers[] = {NewReceiver({}, "b"), NewReceiver({}, "c"), NewReceiver({}, "d")};
  ASSERT_TRUE(Succeeded(to_all.Finish()));
  for (Receiver& receiver : receivers) EXPECT_EQ(DrainNumbers(receiver), Counting(0, 20'000));
  EXPECT_EQ(to_all.GetStats().buffered_bytes, 0);
}

TEST_F(SendingTest, RoundRobinStartsAtTheSendersNumber) {
  Receiver first = NewReceiver({.senders = 2}, "b");
  Receiver second = NewReceiver({.senders = 2}, "c");
  for (const size_t number : {0, 1}) {
    Sender sender = NewSender({.sender = number,
                               .destinations = {To("b"), To("c")},
                               .partitioning = Partitioning::kRoundRobin,
                               .batch_bytes = 16});
    ASSERT_TRUE(Succeeded(SendCounting(sender, 3, 2, 10 * static_cast<int64_t>(number))));
  }
  EXPECT_EQ(DrainNumbers(first), (Numbers{0, 1, 4, 5, 12, 13}));
  EXPECT_EQ(DrainNumbers(second), (Numbers{2, 3, 10, 11, 14, 15}));
}

class HashTest : public ExchangeTest {
 protected:
  // What each of seven receivers gets when the first column is the key.
  std::vector<Rows> Shuffle(const Batch& batch, uint64_t seed = 0) {
    SenderOptions options{
        .schema = batch.schema(), .partitioning = Partitioning::kHash, .hash_columns = {0}, .hash_seed = seed};
    std::vector<Receiver> receivers;
    while (receivers.size() < 7) {
      options.destinations.push_back(To("b", ++node_));
      receivers.push_back(NewReceiver({.id = {.node = node_}, .schema = batch.schema()}));
    }
    Sender sender = NewSender(options);
    EXPECT_TRUE(Succeeded(sender.Send(batch)));
    EXPECT_TRUE(Succeeded(sender.Finish()));
    std::vector<Rows> parts(receivers.size());
    std::ranges::transform(receivers, parts.begin(), DrainRows);
    return parts;
  }

  int node_ = 0;
};

TEST_F(HashTest, KeysThatCompareEqualMeet) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::pair<const char*, Rows> alike[] = {
      {"g", {{CellOf(0.0)}, {CellOf(-0.0)}}},
      {"g", {{CellOf(nan)}, {CellOf(-nan)}, {CellOf(0x7ff0000000000001)}}},
      {"f", {{CellOf(0.0F)}, {CellOf(-0.0F)}}},
      {"f", {{CellOf(0x7fc00000)}, {CellOf(0xffc00000)}, {CellOf(0x7f800001)}}},
      {"e", {{CellOf<uint16_t>(0)}, {CellOf<uint16_t>(0x8000)}}},
      {"e", {{CellOf<uint16_t>(0x7e00)}, {CellOf<uint16_t>(0xfc01)}}},
      {"u", {Row(1), Row(1)}}};  // With different bytes under the nulls.
  for (const auto& [format, rows] : alike) {
    for (const uint64_t seed : {1, 2, 3}) {
      const std::vector<Rows> parts = Shuffle(BatchOf(SchemaOf({format}), rows), seed);
      EXPECT_EQ(std::ranges::count(parts, rows), 1) << format << " with seed " << seed;
    }
  }
}

TEST_F(HashTest, RegularKeysSpreadEvenlyAndTheSeedMovesThem) {
  Rows numbers;
  Rows texts;
  for (int64_t i = 0; i < 7000; ++i) {
    numbers.push_back({CellOf(i * 7 << 32)});
    texts.push_back({"customer " + std::to_string(i)});
  }
  for (const Batch& batch : {BatchOf(NumberSchema(), numbers), BatchOf(SchemaOf({"u"}), texts)}) {
    const std::vector<Rows> parts = Shuffle(batch);
    for (const Rows& part : parts) EXPECT_NEAR(part.size(), 1000, 120);
    for (const Rows& part : Shuffle(BatchOf(batch.schema(), parts[0]), 1)) EXPECT_NEAR(part.size(), 143, 55);
  }
}

TEST_F(SendingTest, FewRowsAreGatheredUntilTheTimerOrAFlush) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  for (int round = 0; round < 3; ++round) {
    for (int64_t i = 0; i < 10; ++i) ASSERT_TRUE(Succeeded(sender.Send(BatchOf(Counting(i, 1)))));
    clock_->Advance(99ms);
    Sync();
    EXPECT_EQ(receiver.GetStats().batches_received, round);
    if (round < 2) {
      clock_->Advance(1ms);
    } else {
      EXPECT_TRUE(Succeeded(sender.Flush()));
    }
    EXPECT_EQ(receiver.Next()->value().rows(), 10);
  }
}

TEST_F(SendingTest, BatchesAreGatheredAndSlicedToTheirSize) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender({.batch_bytes = 8000});
  ASSERT_TRUE(Succeeded(SendInBatches(sender, Counting(0, 2000), 10)));
  ASSERT_TRUE(Succeeded(SendCounting(sender, 1, 12'000, 2000)));
  Numbers numbers;
  for (const size_t rows : {1000, 1000, 4000, 4000, 4000}) {
    const Batch batch = receiver.Next()->value();
    EXPECT_EQ(batch.rows(), rows);
    Append(numbers, batch);
  }
  EXPECT_EQ(numbers, Counting(0, 14'000));
}

TEST_F(SendingTest, ReceiverSlicesToItsRowLimit) {
  Receiver receiver = NewReceiver({.max_batch_rows = 7});
  Sender sender = NewSender();
  ASSERT_TRUE(Succeeded(SendCounting(sender, 1, 10)));
  EXPECT_EQ(receiver.Next()->value().rows(), 7);
  EXPECT_EQ(DrainNumbers(receiver), Counting(7, 3));
}

TEST_F(SendingTest, CompressesOnlyWhereItPaysAndIsWanted) {
  int node = 0;
  const auto bytes_for = [&](const Numbers& numbers, Compression compression) {
    Receiver receiver = NewReceiver({.id = {.node = ++node}});
    Sender sender = NewSender({.destinations = {To("b", node)}, .compression = compression});
    EXPECT_TRUE(Succeeded(sender.Send(BatchOf(numbers))));
    EXPECT_TRUE(Succeeded(sender.Finish()));
    EXPECT_EQ(DrainNumbers(receiver), numbers);
    return sender.GetStats().bytes_sent;
  };
  EXPECT_LT(bytes_for(Numbers(10'000, 5), Compression::kAuto), 800);
  EXPECT_EQ(bytes_for(Numbers(10'000, 5), Compression::kNone), 80'000);
  EXPECT_EQ(bytes_for(Noise(10'000), Compression::kAuto), 80'000);
}

TEST(LoopbackTest, IsNotCompressedUnlessThatIsAskedFor) {
  Client client;
  exchange::StreamManager near(client);
  exchange::StreamManager far(client);
  Server server;
  exchange::AddDataStreamService(server, far);
  ASSERT_TRUE(Succeeded(server.Start("127.0.0.1:0")));
  const Batch batch = BatchOf(Numbers(30'000, 5));
  int node = 0;
  for (const Compression compression : {Compression::kAuto, Compression::kLz4}) {
    // With no receiver, the batch stays in the buffer.
    Sender sender = *near.CreateSender(
        {.schema = batch.schema(), .destinations = {{server.address(), {.node = ++node}}}, .compression = compression});
    ASSERT_TRUE(Succeeded(sender.Send(batch)));
    EXPECT_EQ(sender.GetStats().buffered_bytes < batch.bytes(), compression == Compression::kLz4);
  }
}

TEST_F(SendingTest, ReceiverInTheSameProcessGetsTheSendersMemory) {
  const krpc::testing::Rule later_calls = network_.DropRequests({.skip = 1});
  Receiver unnamed = NewReceiver({}, "a");
  Receiver by_address = NewReceiver({.id = {.node = 1}}, "a");
  // It takes one call to learn where the address leads.
  Sender sender = NewSender({.destinations = {{}, To("a", 1)}, .batch_bytes = 80'000});
  ASSERT_TRUE(Succeeded(sender.Send(BatchOf(Counting(0, 10'000)))));
  for (Receiver* receiver : {&unnamed, &by_address}) EXPECT_EQ(receiver->Next()->value().rows(), 10'000);

  const Batch batch = BatchOf(Numbers(10'000));
  ASSERT_TRUE(Succeeded(sender.Send(batch)));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  for (Receiver* receiver : {&unnamed, &by_address}) {
    EXPECT_EQ(receiver->Next()->value().column(0).buffers.values, batch.column(0).buffers.values);
  }
  EXPECT_EQ(later_calls.hits(), 0);
}

TEST_F(SendingTest, CountersAgreeAfterAFullRun) {
  Receiver receivers[] = {NewReceiver({}, "a"), NewReceiver({}, "b")};
  Sender sender = NewSender({.destinations = {To("a"), To("b")}, .batch_bytes = 8000});
  ASSERT_TRUE(Succeeded(SendCounting(sender, 20, 1000)));
  uint64_t bytes_received = 0;
  for (Receiver& receiver : receivers) {
    EXPECT_GT(receiver.GetStats().queued_bytes, 160'000);
    ASSERT_TRUE(Succeeded(Drain(receiver)));
    const exchange::ReceiverStats stats = receiver.GetStats();
    bytes_received += stats.bytes_received;
    EXPECT_EQ(stats.batches_received, 20);
    EXPECT_EQ(stats.batches_enqueued, 20);
    EXPECT_EQ(stats.rows_dequeued, 20'000);
    EXPECT_EQ(stats.bytes_dequeued, 160'000);
    EXPECT_EQ(stats.ends_received, 1);
    EXPECT_EQ(stats.queued_bytes + stats.duplicate_batches, 0);
  }
  const exchange::SenderStats stats = sender.GetStats();
  EXPECT_EQ(stats.bytes_sent, bytes_received);
  EXPECT_EQ(stats.uncompressed_bytes, 320'000);
  EXPECT_EQ(stats.rows_sent, 40'000);
  EXPECT_EQ(stats.batches_sent, 40);
  EXPECT_EQ(stats.ends_sent, 2);
  EXPECT_EQ(stats.call_successes, 42);
  EXPECT_EQ(stats.buffered_bytes + stats.call_retries + stats.call_failures, 0);
}

TEST_F(SendingTest, TimeIsDividedBetweenTheNetworkAndTheReceiver) {
  const auto account = std::make_shared<CountingAccount>();
  account->on_reserve = [this] {
    clock_->Advance(1s);
    return Status();
  };
  const krpc::testing::Rule held = network_.DelayReplies({.skip = 1}, kNoTimeout);
  Sender sender = NewSender({.compression = Compression::kNone});
  ASSERT_TRUE(Succeeded(sender.Send(BatchOf(Counting(0, 30'000)))));
  Receiver receiver = NewReceiver({.memory_account = account});
  ASSERT_TRUE(held.WaitForHits());
  clock_->Advance(2s);
  held.Remove();
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(sender.GetStats().receiver_time, 1s);
  EXPECT_EQ(sender.GetStats().network_time, 2s);
  EXPECT_EQ(sender.GetStats().network_throughput(), 80'000);
  EXPECT_EQ(receiver.GetStats().deserialize_time, 1s);
}

}  // namespace
}  // namespace krpc::test
