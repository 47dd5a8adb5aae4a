#include "exchange/cluster.h"

#include <stdexcept>
#include <utility>

namespace krpc::test {
namespace {

Address AddressOf(const std::string& name) { return name + ":27000"; }

Status ForEachBatch(Receiver& receiver, const std::function<void(const Batch&)>& use) {
  for (;;) {
    const Result<std::optional<Batch>> next = receiver.Next();
    if (!next.ok() || !next->has_value()) return next.status();
    EXPECT_GT((*next)->rows(), 0);
    use(**next);
  }
}

}  // namespace

std::future<Status> Spawn(std::function<Status()> work) { return std::async(std::launch::async, std::move(work)); }

bool IsReady(const std::future<Status>& future) { return future.wait_for(0s) == std::future_status::ready; }

Status SendInBatches(Sender& sender, Numbers numbers, size_t rows_in_each) {
  const Batch all = BatchOf(std::move(numbers));
  for (size_t first = 0; first < all.rows(); first += rows_in_each) {
    KRPC_RETURN_IF_ERROR(sender.Send(all.Slice(first, rows_in_each)));
  }
  return {};
}

Status SendCounting(Sender& sender, size_t batches, size_t rows_in_each, int64_t first) {
  KRPC_RETURN_IF_ERROR(SendInBatches(sender, Counting(first, batches * rows_in_each), rows_in_each));
  return sender.Finish();
}

Numbers DrainNumbers(Receiver& receiver) {
  Numbers numbers;
  EXPECT_TRUE(Succeeded(ForEachBatch(receiver, [&](const Batch& batch) { Append(numbers, batch); })));
  return numbers;
}

Rows DrainRows(Receiver& receiver) {
  Rows rows;
  EXPECT_TRUE(Succeeded(ForEachBatch(receiver, [&](const Batch& batch) { Append(rows, RowsOf(batch)); })));
  return rows;
}

Status Drain(Receiver& receiver) {
  return ForEachBatch(receiver, [](const Batch& /*batch*/) {});
}

Status CountingAccount::Reserve(size_t bytes) {
  if (on_reserve) KRPC_RETURN_IF_ERROR(on_reserve());
  held += bytes;
  return {};
}

ExchangeTest::ExchangeTest(std::shared_ptr<ManualClock> clock) : clock_(std::move(clock)) {
  stream_options_.on_slow_wait = [this](const SlowWait& wait) { slow_waits_.Push(wait); };
}

void ExchangeTest::TearDown() {
  for (const auto& entry : processes_) {
    const exchange::StreamManager* const manager = entry.second.streams.get();
    if (manager == nullptr) continue;
    EXPECT_EQ(manager->GetStats().receivers, 0);
    WaitUntil(entry.first + " holds no batch", [manager] { return manager->GetStats().uncopied_bytes == 0; });
  }
  processes_.clear();
  Settle(*network_.io_threads());
  EXPECT_TRUE(Succeeded(network_.status()));
}

ExchangeTest::Process& ExchangeTest::process(const std::string& name) {
  Process& process = processes_[name];
  if (process.client != nullptr) return process;
  ClientOptions client{.io_threads = network_.io_threads(), .resolver = network_.ResolverFor(name)};
  // The clock may jump while a connection opens.
  ServerOptions server{.io_threads = network_.io_threads(), .handshake_timeout = kNoTimeout};
  client.security.encrypt_loopback = server.security.encrypt_loopback = encrypted_;
  server.max_calls_per_connection = max_calls_per_connection_;
  if (interceptor_) server.interceptors.push_back(interceptor_);
  process.client = std::make_unique<Client>(std::move(client));
  process.streams = std::make_unique<exchange::StreamManager>(*process.client, stream_options_);
  process.server = std::make_unique<Server>(std::move(server));
  exchange::AddDataStreamService(*process.server, *process.streams, service_options_);
  EXPECT_TRUE(Succeeded(process.server->Start(*network_.ListenAddress(AddressOf(name)))));
  return process;
}

void ExchangeTest::Crash(const std::string& name) {
  process(name).client->Shutdown();
  process(name).server.reset();
  processes_.erase(name);
  network_.Disconnect({name});
}

Destination ExchangeTest::To(const std::string& name, int node) {
  process(name);
  return {AddressOf(name), {.node = node}};
}

Sender ExchangeTest::NewSender(SenderOptions options, const std::string& name) {
  if (options.schema.size() == 0) options.schema = NumberSchema();
  if (options.destinations.empty()) options.destinations = {To("b")};
  return streams(name).CreateSender(std::move(options)).value();
}

Receiver ExchangeTest::NewReceiver(ReceiverOptions options, const std::string& name) {
  if (options.schema.size() == 0) options.schema = NumberSchema();
  return streams(name).CreateReceiver(std::move(options)).value();
}

exchange::DataStreamServiceProxy ExchangeTest::NewProxy() {
  return {*process("a").client, *To("b").address, {.plane = "exchange"}};
}

void ExchangeTest::Sync() {
  // Calls alone would not do: they overtake a handler that is held up, and large batches take other connections.
  if (!ManualClock::WaitUntilIdle()) throw std::runtime_error("gave up waiting until all is idle");
  if (!linked_) return;
  exchange::EndDataStreamRequestPB for_nobody;
  for_nobody.mutable_channel()->set_node(-1);
  // The second follows whatever the replies before the first led to.
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Succeeded(NewProxy().EndDataStream(for_nobody)));
}

void ExchangeTest::AwaitBlocked(const Sender& sender) {
  WaitUntil("the sender is blocked", [&] {
    clock_->Advance(Duration(1));
    return sender.GetStats().blocked_time > 0s;
  });
}

void ExchangeTest::AwaitBlocked(const Receiver& receiver) {
  WaitUntil("the consumer is blocked", [&] {
    clock_->Advance(Duration(1));
    return receiver.GetStats().data_wait_time > 0s;
  });
}

void ExchangeTest::Deliver(Sender& sender) {
  EXPECT_TRUE(Succeeded(sender.Send(BatchOf(Counting(0, 10)))));
  EXPECT_TRUE(Succeeded(sender.Flush()));
  WaitUntil("the batch is acknowledged", [&] { return sender.GetStats().buffered_bytes == 0; });
}

Duration ExchangeTest::PassUntil(const std::function<bool()>& condition) {
  const TimePoint start = clock_->Now();
  Sync();
  while (!condition()) {
    if (clock_->Now() - start > 1h) throw std::runtime_error("gave up after an hour of the manual clock");
    clock_->Advance(1s);
    Sync();
  }
  return clock_->Now() - start;
}

void ExchangeTest::Pass(Duration time) {
  PassUntil([this, end = clock_->Now() + time] { return clock_->Now() >= end; });
}

}  // namespace krpc::test
