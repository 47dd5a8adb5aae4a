// Tests a retry loop against a lost reply and a partition, without sleeping.

#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/testing/manual_clock.h>
#include <krpc/testing/network.h>

#include <atomic>
#include <chrono>
#include <future>
#include <memory>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

using namespace std::chrono_literals;

class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    ++runs;
    response->set_sum(request->x() + request->y());
    context->RespondSuccess();
  }

  std::atomic<int> runs = 0;
};

// The logic under test.
bool AddWithOneRetry(const demo::CalculatorServiceProxy& proxy) {
  return proxy.Add({}, {.timeout = 5s}).ok() || proxy.Add({}, {.timeout = 5s}).ok();
}

}  // namespace

int main() {
  const auto clock = std::make_shared<krpc::testing::ManualClock>();
  krpc::testing::Network network({.clock = clock});

  const auto calculator = std::make_shared<Calculator>();
  krpc::Server server({.io_threads = network.io_threads()});
  server.AddService(calculator);
  if (!server.Start(*network.ListenAddress("db:7000")).ok()) return 1;

  krpc::Client client({.io_threads = network.io_threads(), .resolver = network.ResolverFor("app")});
  const demo::CalculatorServiceProxy proxy(client, "db:7000");

  // The first reply is lost, so the handler runs twice.
  const krpc::testing::Rule loss = network.DropReplies({.to = "db", .method = "Add", .times = 1});
  std::future<bool> added = std::async(std::launch::async, [&] { return AddWithOneRetry(proxy); });
  if (!loss.WaitForHits(1)) return 1;
  clock->Advance(5s);
  if (!added.get() || calculator->runs != 2) return 1;

  // A call waits behind a partition, and gets through when that heals.
  const krpc::testing::Rule partition = network.Partition({"app"}, {"db"});
  krpc::PendingCall<demo::AddResponse> call = proxy.AddAsync({});
  if (!partition.WaitForHits(1) || calculator->runs != 2) return 1;
  partition.Remove();
  if (!call.Get().ok()) return 1;

  // Both attempts time out, one after the other.
  network.DropRequests({.to = "db"});
  added = std::async(std::launch::async, [&] { return AddWithOneRetry(proxy); });
  if (!clock->RunFor(10s) || added.get()) return 1;
  return 0;
}
