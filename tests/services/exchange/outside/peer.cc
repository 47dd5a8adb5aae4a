// One end of a stream of rising numbers, for the tests that need real processes.
//
//   krpc_exchange_peer SILENCE_MS receive PAUSE_MS        prints its port, then "streaming"
//   krpc_exchange_peer SILENCE_MS send PORT MIB lz4|none
//   krpc_exchange_peer SILENCE_MS scatter                 hashes wide rows to many receivers that never come
//
// Each ends with a line that has its status, and one with its peak of resident memory.
#include <krpc/client.h>
#include <krpc/exchange/data_stream_service.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <numeric>
#include <thread>

namespace {

using krpc::Result;
using krpc::Status;
using krpc::exchange::Batch;
using krpc::exchange::Compression;
using krpc::exchange::Schema;
using krpc::exchange::StreamManager;
using std::chrono::milliseconds;

Schema Numbers() { return Schema::Create({{"number", "l"}}).value(); }

void PrintMemory(std::string_view figure) {
  std::ifstream figures("/proc/self/status");
  for (std::string line; std::getline(figures, line);) {
    if (line.starts_with(figure)) std::cout << line << '\n';
  }
}

Status Receive(StreamManager& streams, milliseconds pause) {
  krpc::Server server;
  AddDataStreamService(server, streams);
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));
  krpc::exchange::Receiver receiver = streams.CreateReceiver({.schema = Numbers()}).value();
  std::cout << server.port() << std::endl;
  for (int64_t expected = 0;; std::this_thread::sleep_for(pause)) {
    const Result<std::optional<Batch>> next = receiver.Next();
    if (!next.ok()) return next.status();
    if (!next->has_value()) {
      std::cout << expected << " rows, " << receiver.GetStats().calls_deferred << " waits\n";
      server.Shutdown();  // The reply to the end may be unsent.
      return {};
    }
    if (expected == 0) {
      std::cout << "streaming" << std::endl;
      std::this_thread::sleep_for(250 * pause);  // So that every buffer fills, on a busy machine too.
    }
    const krpc::exchange::Column& column = (*next)->column(0);
    for (size_t row = 0; row < column.rows; ++row) {
      if (column.At<int64_t>(row) != expected++) return Status::Corruption("a row is out of place");
    }
  }
}

Status Send(StreamManager& streams, const std::string& port, int64_t mebibytes, Compression compression) {
  constexpr int64_t kRowsInMebibyte = (1 << 20) / sizeof(int64_t);
  const Schema schema = Numbers();
  Result<krpc::exchange::Sender> sender =
      streams.CreateSender({.schema = schema, .destinations = {{"127.0.0.1:" + port}}, .compression = compression});
  if (!sender.ok()) return sender.status();
  for (int64_t i = 0; i < mebibytes; ++i) {
    const auto values = std::make_shared<std::vector<int64_t>>(kRowsInMebibyte);
    std::iota(values->data(), values->data() + values->size(), i * kRowsInMebibyte);
    KRPC_RETURN_IF_ERROR(sender->Send(Batch::FromBuffers(schema, values->size(), {{values->data()}}, values).value()));
  }
  return sender->Finish();
}

// Fills a sender's buffer with 2,000 columns for 256 destinations, and prints how much memory that took.
Status Scatter(StreamManager& streams) {
  const Schema schema = Schema::Create({2000, {"", "l"}}).value();
  std::vector<int64_t> values(4096);
  std::iota(values.begin(), values.end(), 0);
  const Batch batch = Batch::FromBuffers(schema, values.size(), {schema.size(), {values.data()}}, nullptr).value();
  krpc::Client client;
  StreamManager far(client);
  krpc::Server server;
  AddDataStreamService(server, far);
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));
  krpc::exchange::SenderOptions options{
      .schema = schema, .partitioning = krpc::exchange::Partitioning::kHash, .hash_columns = {0}};
  for (int node = 0; node < 256; ++node) options.destinations.push_back({server.address(), {.node = node}});
  krpc::exchange::Sender sender = streams.CreateSender(options).value();
  // The requests to open are held by the other end, which shares this process.
  while (far.GetStats().early_senders < options.destinations.size()) std::this_thread::yield();
  PrintMemory("VmRSS");
  const Result<bool> sent = sender.TrySend(batch, [] {});
  return sent.ok() && *sent ? Status::IllegalState("the buffer took it all") : sent.status();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv, argv + argc);
  const milliseconds silence(std::stoi(args.at(1)));
  krpc::Client client;
  StreamManager streams(client, {.heartbeat_interval = silence / 10, .silence_timeout = silence});
  const Status status = args.at(2) == "scatter"   ? Scatter(streams)
                        : args.at(2) == "receive" ? Receive(streams, milliseconds(std::stoi(args.at(3))))
                                                  : Send(streams, args.at(3), std::stoll(args.at(4)),
                                                         args.at(5) == "lz4" ? Compression::kLz4 : Compression::kNone);
  std::cout << status.ToString() << '\n';
  PrintMemory("VmHWM");
  return status.ok() ? 0 : 1;
}
