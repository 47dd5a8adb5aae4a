// Thrift: a thread and a connection for each caller. The code is generated as templates, which spares virtual calls.

#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/server/TThreadedServer.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TServerSocket.h>
#include <thrift/transport/TSocket.h>

#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "ThriftBench.h"
#include "harness/program.h"
#include "programs/record.h"

namespace krpc_bench {
namespace {

namespace server = apache::thrift::server;
namespace transport = apache::thrift::transport;

using Protocol = apache::thrift::protocol::TBinaryProtocolT<transport::TBufferBase>;
using ProtocolFactory = apache::thrift::protocol::TBinaryProtocolFactoryT<transport::TBufferBase>;

constexpr uint32_t kBufferBytes = 64 << 10;
constexpr uint32_t kMaxFrameBytes = 64 << 20;

class Layers final : public transport::TTransportFactory {
 public:
  explicit Layers(const Config& config) : choice_(config.settings.at("transport")) {}

  // Framing alone reads a length and its message in two system calls. A buffer beneath makes it one.
  std::shared_ptr<transport::TBufferBase> Wrap(const std::shared_ptr<transport::TTransport>& socket) const {
    if (choice_ == "framed") return Framed(socket);
    auto buffered = std::make_shared<transport::TBufferedTransport>(socket, kBufferBytes);
    if (choice_ == "buffered") return buffered;
    return Framed(buffered);
  }

  // The server asks twice for each socket, for input and then for output. Both get the same layers, because only a
  // flush resets the count of bytes read, and at 100 MB the connection is closed.
  std::shared_ptr<transport::TTransport> getTransport(std::shared_ptr<transport::TTransport> socket) override {
    if (for_output_ != nullptr) return std::exchange(for_output_, nullptr);
    for_output_ = Wrap(socket);
    return for_output_;
  }

 private:
  static std::shared_ptr<transport::TBufferBase> Framed(const std::shared_ptr<transport::TTransport>& inner) {
    auto framed = std::make_shared<transport::TFramedTransport>(inner);
    framed->setMaxFrameSize(kMaxFrameBytes);
    return framed;
  }

  std::string choice_;
  std::shared_ptr<transport::TTransport> for_output_;
};

class Handler final : public ThriftBenchIf {
 public:
  explicit Handler(const Config& config) : payload_(MakePayload(config.bytes)) {}

  void Echo(std::string& reply, const std::string& data) override {
    WorkIfAsked(data);
    reply = data;
  }
  void EchoRecord(ThriftRecord& reply, const ThriftRecord& record) override { reply = record; }
  void Put(std::string& reply, const std::string& data) override { reply = Digest::Of(data); }
  void Get(std::string& reply) override { reply = *payload_; }

 private:
  std::shared_ptr<const std::string> payload_;
};

struct ListenEvent final : server::TServerEventHandler {
  void preServe() override { happened.set_value(); }

  std::promise<void> happened;
};

template <typename Socket>
std::shared_ptr<Socket> MakeSocket(const Config& config) {
  if (config.unix_name.empty()) return std::make_shared<Socket>(kLoopback, config.port);
  return std::make_shared<Socket>('\0' + config.unix_name);
}

void Serve(const Config& config, const Listening& listening) {
  const auto socket = MakeSocket<transport::TServerSocket>(config);
  // Otherwise a poll comes before every read.
  socket->setInterruptableChildren(false);
  server::TThreadedServer server(std::make_shared<ThriftBenchProcessorT<Protocol>>(std::make_shared<Handler>(config)),
                                 socket, std::make_shared<Layers>(config), std::make_shared<ProtocolFactory>());
  const auto event = std::make_shared<ListenEvent>();
  const std::future<void> listens = event->happened.get_future();
  server.setServerEventHandler(event);
  const std::jthread acceptor([&] { server.serve(); });
  listens.wait();
  listening(static_cast<uint16_t>(socket->getPort()));
}

ThriftRecord ToThrift(const Record& record) {
  ThriftRecord copy;
  copy.id = record.id();
  copy.owner = record.owner();
  for (const Record::Item& item : record.items()) {
    ThriftItem& added = copy.items.emplace_back();
    added.id = item.id();
    added.name = item.name();
    added.price = item.price();
    added.quantity = item.quantity();
    added.place.latitude = item.place().latitude();
    added.place.longitude = item.place().longitude();
    added.place.city = item.place().city();
    added.tags.assign(item.tags().begin(), item.tags().end());
  }
  return copy;
}

void CallBlocking(const Config& config, Lane& lane) {
  std::optional<ThriftBenchClientT<Protocol>> client;
  std::string reply;
  ThriftRecord record = ToThrift(MakeRecord());
  ThriftRecord echoed;
  while (lane.Begin()) {
    if (!client || config.pattern == Pattern::kReconnect) {
      const auto layers = Layers(config).Wrap(MakeSocket<transport::TSocket>(config));
      layers->open();
      client.emplace(std::make_shared<Protocol>(layers));
    }
    switch (lane.method()) {
      case Method::kEcho:
        client->Echo(reply, lane.request());
        break;
      case Method::kPut:
        client->Put(reply, lane.request());
        break;
      case Method::kGet:
        client->Get(reply);
        break;
      case Method::kRecord:
        lane.Fill(&record.data);
        client->EchoRecord(echoed, record);
        if (echoed != record) Fail("a record does not match its request");
        reply = echoed.data;
    }
    lane.End(reply);
  }
}

void Call(const Config& config, std::span<Lane> lanes) {
  if (config.async) Fail("Thrift's client has no asynchronous calls");
  if (config.pattern == Pattern::kBeside) Fail("Thrift's callers cannot share a connection");
  RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> share) { CallBlocking(config, share.front()); });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(argc, argv,
                          {{{"transport", {"framed-buffered", "framed", "buffered"}, "The layers over the socket"}},
                           krpc_bench::Serve,
                           krpc_bench::Call});
}
