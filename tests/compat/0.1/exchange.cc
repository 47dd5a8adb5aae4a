// Streams and runtime filters between two hosts.
#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/exchange/data_stream_service.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace compat::exchanging {

namespace exchange = krpc::exchange;
using namespace std::chrono_literals;

struct Host {
  Host() {
    exchange::AddDataStreamService(server, streams, filters);
    EXPECT_TRUE(server.Start("127.0.0.1:0").ok());
  }

  krpc::Client client;
  exchange::StreamManager streams{
      client, exchange::StreamOptions{.silence_timeout = 60s,
                                      .start_timeout = 120s,
                                      .on_slow_wait = [](const auto& /*wait*/) { std::cerr << "slow\n"; },
                                      .max_uncopied_bytes = 8 << 20}};
  exchange::FilterManager filters{
      client,
      exchange::FilterOptions{
          .max_memory_bytes = 64 << 20, .max_sent_bytes = 8 << 20, .call_timeout = 30s, .delivery_timeout = 60s}};
  krpc::Server server;
};

exchange::Batch OneTwoThree() {
  const auto numbers = std::make_shared<std::vector<int64_t>>(std::vector<int64_t>{1, 2, 3});
  const exchange::Schema schema = *exchange::Schema::Create({{.name = "number", .format = "l"}});
  return *exchange::Batch::FromBuffers(schema, 3, {{numbers->data()}}, numbers);
}

void ExpectStats(const exchange::Sender& sender, const exchange::Receiver& receiver) {
  const auto sent = sender.GetStats();
  const auto got = receiver.GetStats();
  EXPECT_TRUE(sent.rows_sent == 3 && got.rows_dequeued == 3 && sent.ends_sent == 1 && got.ends_received == 1);
  EXPECT_TRUE(sent.batches_sent == got.batches_received && got.batches_enqueued == got.batches_received);
  EXPECT_TRUE(sent.bytes_sent == got.bytes_received && sent.uncompressed_bytes == got.bytes_dequeued);
  EXPECT_TRUE(sent.buffered_bytes < sent.peak_buffered_bytes && got.queued_bytes < got.peak_queued_bytes);
  EXPECT_TRUE(sent.call_successes > 0 && sent.call_failures == 0 && got.duplicate_batches <= sent.call_retries);
  EXPECT_TRUE(got.early_senders == 0 && got.calls_deferred_now <= got.calls_deferred && sent.network_throughput() > 0);
  for (const krpc::Duration time : {sent.serialize_time, sent.blocked_time, sent.in_flight_time, sent.receiver_time,
                                    sent.network_time, sent.credit_wait_time, got.deferred_time, got.dispatch_time,
                                    got.deserialize_time, got.data_wait_time, got.first_batch_wait_time}) {
    EXPECT_TRUE(time >= 0s);
  }
}

TEST(Exchange, SendsRows) {
  Host from;
  Host to;
  const exchange::Batch rows = OneTwoThree();
  const exchange::Destination destination{.address = to.server.address(), .receiver = {krpc::UniqueId::Random()}};
  auto receiver = to.streams.CreateReceiver(exchange::ReceiverOptions{.id = destination.receiver,
                                                                      .schema = rows.schema(),
                                                                      .senders = 1,
                                                                      .merge_keys = {{0}},
                                                                      .buffer_bytes = 1 << 20,
                                                                      .max_batch_rows = 2});
  auto sender = from.streams.CreateSender(exchange::SenderOptions{.schema = rows.schema(),
                                                                  .sender = 0,
                                                                  .destinations = {destination},
                                                                  .partitioning = exchange::Partitioning::kHash,
                                                                  .hash_columns = {0},
                                                                  .compression = exchange::Compression::kNone,
                                                                  .buffer_bytes = 1 << 20});
  static_assert(exchange::Partitioning::kBroadcast != exchange::Partitioning::kRoundRobin);
  EXPECT_TRUE(to.streams.GetStats().receivers == 1 && to.streams.GetStats().early_senders == 0);

  ArrowArray array;
  rows.Export(&array);
  EXPECT_TRUE(sender->Send(&array).ok() && sender->Finish().ok());
  const krpc::Result<std::optional<exchange::Batch>> next = receiver->Next();
  const exchange::Column& numbers = (*next)->column(0);
  EXPECT_TRUE(numbers.rows == 2 && numbers.At<int64_t>(1) == 2);
  ASSERT_TRUE(*receiver->Next(&array) && array.length == 1);
  array.release(&array);
  EXPECT_FALSE(receiver->Next()->has_value());
  ExpectStats(*sender, *receiver);

  ArrowSchema schema;
  sender->schema().Export(&schema);
  EXPECT_TRUE(exchange::Schema::Import(schema).ok());
  schema.release(&schema);
}

TEST(Exchange, HasEachKindOfFilter) {
  using Kind = decltype(exchange::FilterSpec::kind);
  using enum Kind;
  EXPECT_TRUE(exchange::FilterSpec().kind == kBloom);
  const std::vector<std::string_view> words = {"a", "z"};
  auto range = exchange::RuntimeFilter::Create({.kind = kMinMax, .key_format = "u"});
  EXPECT_TRUE(range->passes_nothing() && range->Insert(exchange::Keys("u", words)).ok());
  EXPECT_TRUE(range->range().has_value() && !range->passes_null());
  auto list = exchange::RuntimeFilter::Create({.kind = kInList, .key_format = "l", .max_values = 8});
  const exchange::Batch rows = OneTwoThree();
  EXPECT_TRUE(list->Insert(exchange::Keys(rows, 0)).ok() && list->values().value().size() == 3);
  list->MakeAlwaysTrue();
  EXPECT_FALSE(list->passes_nothing());
}

TEST(Exchange, CarriesAFilter) {
  Host join;
  Host scan;
  const exchange::FilterSpec spec{.key_format = "l", .bloom_bytes = exchange::BloomBytesFor(3)};
  const exchange::FilterPlan plan{
      .query_id = krpc::UniqueId::Random(),
      .hosts = {join.server.address(), scan.server.address()},
      .filters = {{.id = 7, .spec = spec, .broadcast_join = false, .producers = {0}, .targets = {1}}},
      .wait_timeout = 60s};
  const krpc::Result<exchange::QueryFilters> producing = join.filters.Register(plan, 0);
  const krpc::Result<exchange::QueryFilters> applying = scan.filters.Register(plan, 1);
  const krpc::Result<exchange::FilterTarget> target = applying->Target(7);
  EXPECT_TRUE(target->Poll() == nullptr && !producing->IsSending());

  const int64_t keys[] = {2, 4};
  krpc::Result<exchange::RuntimeFilter> part = exchange::RuntimeFilter::Create(spec);
  EXPECT_TRUE(part->Insert(exchange::Keys("l", 1, {.values = keys})).ok());
  EXPECT_TRUE(producing->Produce(7, 0, std::move(*part)).ok() && target->Wait() != nullptr);
  std::vector<uint8_t> passes(2);
  EXPECT_TRUE(target->Apply(exchange::Keys("l", 2, {.values = keys}), passes) == 1 && passes[0] == 1);
  const exchange::FilterStats stats = join.filters.GetStats();
  EXPECT_TRUE(stats.reserved_bytes > 0 && stats.undelivered + stats.too_large == 0);
}

}  // namespace compat::exchanging
