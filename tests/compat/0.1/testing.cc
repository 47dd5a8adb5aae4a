// Uses the network with faults, the manual clock, and the generated mocks.
#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/testing/manual_clock.h>
#include <krpc/testing/network.h>

#include <chrono>
#include <memory>
#include <vector>

#include "store.mock.h"

namespace compat::faults {

using namespace std::chrono_literals;
using krpc::testing::Rule;

TEST(Testing, InjectsFaults) {
  const auto clock = std::make_shared<krpc::testing::ManualClock>();
  krpc::testing::Network network({.clock = clock, .max_held_bytes = 1 << 20});
  const auto service = std::make_shared<testing::NiceMock<MockStoreIf>>();
  ON_CALL(*service, Echo).WillByDefault([](const Entry*, Entry*, krpc::RpcContext* context) {
    context->RespondSuccess();
  });
  krpc::Server server({.io_threads = network.io_threads()});
  server.AddService(service);
  EXPECT_TRUE(server.Start(*network.ListenAddress("db:7000")).ok());
  krpc::Client client({.io_threads = network.io_threads(), .resolver = network.ResolverFor("app")});
  const StoreProxy proxy(client, "db:7000");

  // Adds a fault to an open connection, and gives the status of a call that meets it and then `ending`.
  const auto meet = [&](const auto& add_fault, const auto& ending) {
    EXPECT_TRUE(proxy.Echo({}).ok());
    const Rule rule = add_fault();
    krpc::PendingCall<Entry> call = proxy.EchoAsync({}, {.timeout = 1s});
    EXPECT_TRUE(rule.WaitForHits(1) && rule.hits() >= 1);
    ending(rule);
    krpc::Status status = call.Get().status();
    network.Heal();
    return status;
  };
  const auto time_out = [&](const Rule&) { clock->Advance(2s); };
  const auto remove = [](const Rule& rule) { rule.Remove(); };
  const auto nothing = [](const Rule& rule) { EXPECT_TRUE(rule.WaitForHits(1)); };

  const krpc::testing::Calls echo{
      .from = "app", .to = "db", .service = "compat.Store", .method = "Echo", .skip = 0, .times = 1};
  EXPECT_TRUE(meet([&] { return network.DropRequests(echo); }, time_out).IsTimedOut());
  EXPECT_TRUE(meet([&] { return network.DropReplies(echo); }, time_out).IsTimedOut());
  EXPECT_TRUE(meet([&] { return network.DelayRequests(echo, krpc::kNoTimeout); }, remove).ok());
  EXPECT_TRUE(meet([&] { return network.DelayReplies(echo, 1h); }, remove).ok());
  EXPECT_TRUE(meet([&] { return network.CutRequests(echo, 1); }, nothing).IsNetworkError());
  EXPECT_TRUE(meet([&] { return network.CutReplies(echo, 1); }, nothing).IsNetworkError());
  EXPECT_TRUE(meet([&] { return network.Partition({"db"}); }, remove).ok());
  EXPECT_TRUE(meet([&] { return network.PartitionOneWay({"db"}, {"app"}); }, remove).ok());
  EXPECT_TRUE(meet([&] { return network.DelayBytes({"app"}, {"db"}, 1h); }, remove).ok());
  EXPECT_TRUE(meet([&] { return network.CutBytes({"app"}, {"db"}, 1); }, nothing).IsNetworkError());

  EXPECT_TRUE(proxy.delete_({}).status().IsRemoteError());
  network.Disconnect({"app"}, {"db"});
  network.Disconnect({"db"});
  EXPECT_TRUE(network.status().ok());
}

TEST(Testing, MocksAProxy) {
  Entry answer;
  answer.set_text("mocked");
  const auto later = krpc::MockAnswer<Entry>::Later();
  const auto never = krpc::MockAnswer<Entry>::Later();
  MockStoreProxy mock(std::make_shared<krpc::IoThreads>());
  EXPECT_CALL(mock, Echo(testing::A<const Entry&>(), testing::A<const krpc::CallOptions&>()))
      .WillOnce(testing::Return(answer))
      .WillOnce(testing::Return(krpc::Status::NotFound("absent")))
      .WillOnce(testing::Return(later))
      .WillOnce(testing::Return(never));
  const StoreProxy& proxy = mock.proxy();
  EXPECT_TRUE(proxy.Echo({})->text() == "mocked");
  EXPECT_TRUE(proxy.Echo({}).status().message() == "absent");

  std::vector<krpc::Sidecar> sidecars;
  krpc::PendingCall<Entry> open = proxy.EchoAsync({}, {.response_sidecars = &sidecars});
  later.Respond(answer, {krpc::Sidecar::FromString("beside")});
  EXPECT_TRUE(open.Get().ok() && sidecars.at(0).view() == "beside");
  never.Fail(krpc::Status::Aborted("gone"));
  EXPECT_TRUE(proxy.Echo({}).status().IsAborted());
  EXPECT_TRUE(testing::Mock::VerifyAndClear(&mock));
}

}  // namespace compat::faults
