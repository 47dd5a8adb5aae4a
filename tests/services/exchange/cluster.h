#pragma once

#include <krpc/exchange/data_stream_service.h>
#include <krpc/exchange/data_stream_service.proxy.h>
#include <krpc/testing/network.h>

#include <future>
#include <map>

#include "exchange/rows.h"
#include "support/fixture.h"

namespace krpc::test {

using exchange::Compression;
using exchange::Destination;
using exchange::Partitioning;
using exchange::Receiver;
using exchange::ReceiverOptions;
using exchange::Sender;
using exchange::SenderOptions;
using exchange::SlowWait;
using exchange::StreamOptions;

inline constexpr size_t kKiB = 1024;

// Runs `work` on a thread of its own.
std::future<Status> Spawn(std::function<Status()> work);
bool IsReady(const std::future<Status>& future);

// The batches travel as they are if each has about SenderOptions::batch_bytes.
Status SendInBatches(Sender& sender, Numbers numbers, size_t rows_in_each);
// Sends the numbers from `first` on, and finishes.
Status SendCounting(Sender& sender, size_t batches, size_t rows_in_each, int64_t first = 0);

// Each reads to the end, and fails the test if the stream does.
Numbers DrainNumbers(Receiver& receiver);
Rows DrainRows(Receiver& receiver);
// Reads until the end or a failure.
Status Drain(Receiver& receiver);

class CountingAccount final : public exchange::MemoryAccount {
 public:
  Status Reserve(size_t bytes) override;
  void Release(size_t bytes) override { held -= bytes; }

  std::function<Status()> on_reserve;
  std::atomic<size_t> held = 0;
};

// Stream managers, each with a client and a server, on a network that can fail. One starts when it is first named,
// with the options that are set then. Unless a test says otherwise, "a" sends numbers to node 0 on "b".
class ExchangeTest : public testing::Test {
 protected:
  struct Process {
    std::unique_ptr<Client> client;
    std::unique_ptr<exchange::StreamManager> streams;
    std::unique_ptr<Server> server;
  };

  // With no clock, time is real.
  explicit ExchangeTest(std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>());
  void TearDown() override;

  Process& process(const std::string& name);
  exchange::StreamManager& streams(const std::string& name) { return *process(name).streams; }
  // It says nothing to its peers.
  void Crash(const std::string& name);

  Destination To(const std::string& name, int node = 0);
  // These fill in a missing schema and destination.
  Sender NewSender(SenderOptions options = {}, const std::string& name = "a");
  Receiver NewReceiver(ReceiverOptions options = {}, const std::string& name = "b");
  // On the connection that the senders of "a" use for "b".
  exchange::DataStreamServiceProxy NewProxy();

  // Moves the clock a second at a time, and gives how far. It calls Sync before and after each step.
  Duration PassUntil(const std::function<bool()>& condition);
  void Pass(Duration time);
  // Returns once all has happened that can without the clock moving. While `linked_`, "a" must then reach "b".
  void Sync();
  // Each returns once some thread has had to wait in the sender or the receiver.
  void AwaitBlocked(const Sender& sender);
  void AwaitBlocked(const Receiver& receiver);
  // Sends the numbers 0 to 9, and waits until they are acknowledged.
  static void Deliver(Sender& sender);

  const std::shared_ptr<ManualClock> clock_;
  krpc::testing::Network network_{{.clock = clock_}};
  bool linked_ = true;
  bool encrypted_ = encrypt_everything;
  StreamOptions stream_options_;
  ServiceOptions service_options_;
  size_t max_calls_per_connection_ = ServerOptions().max_calls_per_connection;
  std::function<Status(IncomingCall&)> interceptor_;
  Mailbox<SlowWait> slow_waits_;
  std::map<std::string, Process> processes_;
};

// For tests in which calls fail again and again, as the pauses between them need a clock that runs.
class RealTimeExchangeTest : public ExchangeTest {
 protected:
  RealTimeExchangeTest() : ExchangeTest(nullptr) {}
};

}  // namespace krpc::test
