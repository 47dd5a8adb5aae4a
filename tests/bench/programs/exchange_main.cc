// The exchange with default options. --in-flight is the number of senders, and --bytes is the size of a batch. With
// --cancels, the same servers and clients also start and cancel queries.

#include <krpc/client.h>
#include <krpc/exchange/data_stream_service.h>

#include <memory>
#include <thread>

#include "harness/delay_proxy.h"
#include "harness/program.h"
#include "programs/cancels.h"
#include "programs/exchange_rows.h"

namespace krpc_bench {
namespace {

namespace exchange = krpc::exchange;

// The rows repeat only after this, so that LZ4 finds no repeat in a batch that was gathered.
constexpr size_t kDistinctBytes = size_t{4} << 20;

template <typename T>
T Checked(krpc::Result<T> result) {
  if (!result.ok()) Fail(result.status().ToString());
  return std::move(*result);
}

void Check(const krpc::Status& status) {
  if (!status.ok()) Fail(status.ToString());
}

int ReceiversOf(const Config& config) {
  if (config.settings.at("routing") == "merge") return 1;
  if (config.settings.at("routing") == "broadcast") return 4;
  return config.settings.at("rows") == "wide" ? 64 : config.in_flight;
}

void Consume(exchange::Receiver receiver, const RowShape* shape) {
  for (ArrowArray batch; Checked(receiver.Next(&batch)); batch.release(&batch)) {
    if (!shape->IsRight(batch, 0) || !shape->IsRight(batch, batch.length - 1)) Fail("a row is not as it was sent");
  }
}

void Serve(const Config& config, const Listening& listening) {
  krpc::Server server;
  krpc::Client client({.io_threads = server.io_threads()});
  exchange::StreamManager streams(client, {.start_timeout = krpc::kNoTimeout});
  exchange::AddDataStreamService(server, streams);
  std::unique_ptr<krpc::control::Node> executor;
  if (config.settings.at("cancels") != "none") {
    executor = Checked(krpc::control::Node::Create(client, StopwatchExecutor()));
    krpc::control::AddControlService(server, *executor);
  }
  Check(server.Start({kLoopback, 0}));
  const std::unique_ptr<RowShape> shape = MakeRowShape(config.settings.at("rows"));
  exchange::ReceiverOptions options{.schema = shape->schema(), .senders = static_cast<size_t>(config.in_flight)};
  if (config.settings.at("routing") == "merge") options.merge_keys = {{0}};
  std::vector<std::jthread> consumers;
  for (; options.id.node < ReceiversOf(config); ++options.id.node) {
    consumers.emplace_back(&Consume, Checked(streams.CreateReceiver(options)), shape.get());
  }
  listening(server.port());
}

void Call(const Config& config, std::span<Lane> lanes) {
  const std::chrono::microseconds round_trip = std::chrono::milliseconds(std::stoi(config.settings.at("delay-ms")));
  const uint16_t port = round_trip.count() > 0 ? StartDelayProxy(config.port, round_trip / 2) : config.port;
  const std::unique_ptr<RowShape> shape = MakeRowShape(config.settings.at("rows"));
  const std::string& routing = config.settings.at("routing");
  exchange::SenderOptions options{.schema = shape->schema()};
  for (int node = 0; node < ReceiversOf(config); ++node) {
    options.destinations.push_back({krpc::Address(kLoopback, port), {.node = node}});
  }
  if (routing == "hash" && options.destinations.size() > 1) {
    options.partitioning = exchange::Partitioning::kHash;
    options.hash_columns = {0};
  }
  if (config.settings.at("window") == "one") options.max_batches_in_flight = 1;
  if (config.settings.at("compression") == "lz4") options.compression = exchange::Compression::kLz4;

  krpc::Client client;
  exchange::StreamManager streams(client);
  std::vector<exchange::Batch> batches;
  while (batches.size() * config.bytes < kDistinctBytes) {
    batches.push_back(shape->RandomBatch(config.bytes, batches.size()));
  }
  const std::string& cancels = config.settings.at("cancels");
  std::jthread canceller;
  if (cancels != "none") {
    canceller = std::jthread([&](const std::stop_token& stop) {
      CancelQueries(client, {kLoopback, port}, stop, [&](krpc::Duration took) {
        if (cancels == "timed") lanes.front().Record(took);
      });
    });
  }
  RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> share) {
    exchange::SenderOptions own = options;
    const size_t own_number = own.sender = share.data() - lanes.data();
    exchange::Sender sender = Checked(streams.CreateSender(std::move(own)));
    Lane& lane = share.front();
    for (size_t turn = 0; lane.Begin(); ++turn) {
      const auto start = std::chrono::steady_clock::now();
      ArrowArray array;
      const exchange::Batch& batch = batches[(turn + own_number) % batches.size()];
      (routing == "merge" ? WithRisingKeys(batch, turn) : batch).Export(&array);
      Check(sender.Send(&array));
      if (cancels != "timed") lane.Record(std::chrono::steady_clock::now() - start);
    }
    Check(sender.Finish());
  });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(
      argc, argv,
      {{{"rows", {"narrow", "wide", "mixed"}, "4 integers, 200 for 64 receivers, or several types"},
        {"routing", {"hash", "broadcast", "merge"}, "To as many receivers as senders, to 4, or to one"},
        {"compression", {"default", "lz4"}, "The default is none on loopback"},
        {"window", {"default", "one"}, "How many batches a channel has in flight"},
        {"cancels", {"none", "timed", "untimed"}, "Timed ones are measured in place of batches"},
        {"delay-ms", {"0", "2"}, "What a proxy adds to each round trip"}},
       krpc_bench::Serve,
       krpc_bench::Call});
}
