#pragma once

#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/testing/manual_clock.h>

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "support/checks.h"
#include "support/events.h"
#include "support/raw_peer.h"
#include "support/scripted_service.h"
#include "test_service.proxy.h"

namespace krpc::test {

using std::chrono_literals::operator""h;    // NOLINT(misc-unused-using-decls)
using std::chrono_literals::operator""min;  // NOLINT(misc-unused-using-decls)
using std::chrono_literals::operator""ms;   // NOLINT(misc-unused-using-decls)
using std::chrono_literals::operator""s;    // NOLINT(misc-unused-using-decls)

using krpc::testing::ManualClock;
using Reply = Result<Response>;
using Call = PendingCall<Response>;

Request Text(std::string text = {});

// The text of a response, or else of the failure.
std::string TextOf(const Reply& reply);

// Returns once each of up to two I/O threads has run what was posted to it, and the timers that were due.
void Settle(IoThreads& io);

// Runs tasks only when it is told to.
class ManualExecutor final : public Executor {
 public:
  void Execute(std::function<void()> task) override { tasks_.Push(std::move(task)); }
  void RunOne() { tasks_.Pop()(); }

 private:
  Mailbox<std::function<void()>> tasks_;
};

// A server and a client on a manual clock. Every client and server in the tests gets its options here.
// Change the options first, then call Start.
class RpcTest : public testing::Test {
 protected:
  RpcTest();
  void TearDown() override;

  std::shared_ptr<IoThreads> NewIoThreads(int threads = 2) const;
  std::unique_ptr<Server> NewServer() const;
  std::unique_ptr<Client> NewClient() const;

  void StartServer(const Address& address = "127.0.0.1:0");
  void StartClient(const Address& server);
  void Start(const Address& address = "127.0.0.1:0");

  // Returns once the server has read, and queued, all calls made before on `proxy_`.
  void Sync();

  // The caller's address as the server sees it, which tells connections apart.
  Address ConnectionOf(TestServiceProxy& proxy);

  std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();  // Null gives the real one.
  ServerOptions server_options_;
  ServiceOptions service_options_;
  ClientOptions client_options_;
  ProxyOptions proxy_options_;

  std::shared_ptr<ScriptedService> service_ = std::make_shared<ScriptedService>();
  std::unique_ptr<Server> server_;
  std::unique_ptr<Client> client_;
  std::optional<TestServiceProxy> proxy_;
};

}  // namespace krpc::test
