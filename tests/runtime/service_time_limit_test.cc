#include <gtest/gtest.h>
#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/client.h>
#include <krpc/control/node.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/sender.h>
#include <krpc/exchange/stream_manager.h>
#include <krpc/server.h>

namespace krpc::test {
namespace {

constexpr auto kLongest = std::chrono::seconds::max();

template <typename Options, typename... Limits>
void ExpectNoOverflow(Limits Options::*... fields) {
  Options options;
  ((options.*fields = kLongest), ...);
  for (const bool is_unlimited : {options.*fields == kNoTimeout...}) EXPECT_TRUE(is_unlimited);
}

TEST(ServiceTimeLimitTest, TheLongestLengthIsNoLimitInEveryOption) {
  using admission::AdmissionClientOptions, admission::ControllerOptions;
  using control::DrainOptions, control::NodeOptions;
  using exchange::FilterOptions, exchange::StreamOptions;
  ExpectNoOverflow(&AdmissionClientOptions::call_timeout, &AdmissionClientOptions::silence_timeout);
  ExpectNoOverflow(&ControllerOptions::coordinator_lease, &ControllerOptions::executor_lease,
                   &ControllerOptions::recovery_period);
  ExpectNoOverflow(&admission::PoolOptions::queue_timeout);
  ExpectNoOverflow(&NodeOptions::lease, &NodeOptions::report_interval, &NodeOptions::stop_timeout);
  ExpectNoOverflow(&DrainOptions::grace_period, &DrainOptions::timeout);
  ExpectNoOverflow(&FilterOptions::call_timeout, &FilterOptions::delivery_timeout);
  ExpectNoOverflow(&exchange::FilterPlan::wait_timeout);
  ExpectNoOverflow(&exchange::SenderOptions::flush_interval);
  ExpectNoOverflow(&StreamOptions::heartbeat_interval, &StreamOptions::silence_timeout, &StreamOptions::start_timeout,
                   &StreamOptions::slow_wait_threshold);
}

TEST(ServiceTimeLimitTest, ADrainWithTheLongestLimitHasNoDeadline) {
  Client client;
  Server server;
  const auto node = control::Node::Create(client, {});
  ASSERT_TRUE(node.ok()) << node.status();
  control::AddControlService(server, **node);
  ASSERT_TRUE(server.Start("127.0.0.1:0").ok());
  EXPECT_GT((*node)->Drain(kLongest).deadline_remaining, std::chrono::years(200));
  const Result<control::DrainStatus> remote = control::RemoteShutdown(client, server.address(), kLongest);
  ASSERT_TRUE(remote.ok()) << remote.status();
  EXPECT_GT(remote->deadline_remaining, std::chrono::years(200));
  EXPECT_FALSE(remote->may_exit);
}

}  // namespace
}  // namespace krpc::test
