#include <unistd.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class ConnectionStormTest : public RpcTest {
 protected:
  // Otherwise the handshakes would use TLS in both runs.
  ConnectionStormTest() {
    if (encrypt_everything) return;
    client_options_.security.encryption = server_options_.security.encryption = Requirement::kDisabled;
  }
};

// KUDU-2041.
TEST_F(ConnectionStormTest, ColdNodesWithOneThreadEachConnectToOneAnotherAtOnce) {
  std::vector<std::unique_ptr<Server>> servers;
  std::vector<std::unique_ptr<Client>> clients;
  std::vector<RawSocket> stalled;
  for (int node = 0; node < 3; ++node) {
    client_options_.io_threads = server_options_.io_threads = NewIoThreads(1);
    clients.push_back(NewClient());
    ASSERT_TRUE(Succeeded(servers.emplace_back(NewServer())->Start("127.0.0.1:0")));
    for (int i = 0; i < 10; ++i) stalled.push_back(RawSocket::Connected(servers.back()->address()));
  }
  std::vector<Call> calls;
  for (int plane = 0; plane < 20; ++plane) {
    for (const auto& client : clients) {
      for (const auto& server : servers) {
        calls.push_back(TestServiceProxy(*client, server->address(), {std::to_string(plane)}).EchoAsync(Text()));
      }
    }
  }
  for (Call& call : calls) EXPECT_TRUE(Succeeded(call.Get()));
}

// KUDU-128. The address is ours alone, so that nothing else can come to listen on it.
TEST_F(ConnectionStormTest, AServerStopsAgainAndAgainWhileClientsConnect) {
  const Address address = "unix:@krpc-storm-" + std::to_string(getpid());
  std::atomic<int> answered = 0;
  std::atomic<int> may_have_run = 0;
  const auto call_until_stopped = [&](const std::stop_token& stop) {
    const std::shared_ptr<IoThreads> io = NewIoThreads(1);
    ClientOptions options = client_options_;
    options.io_threads = io;
    while (!stop.stop_requested()) {
      Client client(options);
      const Status status = TestServiceProxy(client, address).Run(Text()).status();
      const bool was_turned_away = status.IsServiceUnavailable() && status.execution() == Execution::kNotRun;
      EXPECT_TRUE(status.ok() || status.IsNetworkError() || status.IsRemoteError() || was_turned_away) << status;
      answered += status.ok();
      may_have_run += status.execution() == Execution::kMayHaveRun;
    }
  };
  {
    const std::jthread first(call_until_stopped);
    const std::jthread second(call_until_stopped);
    const std::shared_ptr<IoThreads> shared = NewIoThreads();
    for (int round = 0; round < 1000; ++round) {
      alarm(3 * kPatience.count());  // Only a round that hangs is a failure, however slow the machine.
      server_options_.io_threads = round % 7 == 0 ? nullptr : shared;
      StartServer(address);
      if (round % 25 == 0) WaitUntil("a call is answered", [&, before = answered.load()] { return answered > before; });
      ASSERT_TRUE(round % 2 == 0 || server_->Shutdown(kNoDeadline));
      server_ = nullptr;
    }
  }
  EXPECT_GE(service_->runs, answered);
  EXPECT_LE(service_->runs, answered + may_have_run) << "a call that ran was reported as not run";
}

}  // namespace
}  // namespace krpc::test
