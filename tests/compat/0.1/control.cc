// One node as coordinator and executor.
#include <gtest/gtest.h>
#include <krpc/control/node.h>

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace compat::controlling {

namespace control = krpc::control;
using namespace std::chrono_literals;

// An instance whose plan is "wait" runs until it is stopped. Any other reports its plan, and ends.
class Engine final : public control::FragmentRunner {
 public:
  krpc::Status Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) override {
    const std::string plan = assignment.instances.at(0).plan;
    if (plan == "wait") {
      waits_.emplace_back(reporter->stop_token(),
                          [reporter] { reporter->Finish(0, krpc::Status::Aborted("stopped")); });
      return krpc::Status::OK();
    }
    KRPC_RETURN_IF_ERROR(reporter->SetCounters(0, {{"rows", 100}}));
    KRPC_RETURN_IF_ERROR(reporter->SetProfile(0, plan));
    KRPC_RETURN_IF_ERROR(reporter->AddItem(0, plan));
    reporter->Finish(0, krpc::Status::OK());
    return krpc::Status::OK();
  }

 private:
  std::list<std::stop_callback<std::function<void()>>> waits_;
};

control::QueryPlan Plan(const krpc::Address& address, const krpc::UniqueId& executor, const std::string& plan) {
  const control::HostPlan host{
      .address = address, .node_id = executor, .memory_limit_bytes = 100, .instances = {{.plan = plan}}};
  return {.id = krpc::UniqueId::Random(), .context = "context", .hosts = {host}};
}

TEST(Control, RunsStopsAndDrains) {
  std::promise<void> may_exit;
  krpc::Client client;
  krpc::Server server;
  ASSERT_TRUE(server.Bind("127.0.0.1:0").ok());
  const krpc::UniqueId id = krpc::UniqueId::Random();
  control::NodeOptions options{.address = server.address(),
                               .runner = std::make_shared<Engine>(),
                               .id = id,
                               .lease = 60s,
                               .report_interval = 1s,
                               .stop_timeout = 60s,
                               .max_memory_bytes = 1000,
                               .max_markers = 10};
  options.drain = control::DrainOptions{.announce = [](const std::function<void()>& acknowledge) { acknowledge(); },
                                        .grace_period = 0s,
                                        .timeout = 2h,
                                        .on_may_exit = [&] { may_exit.set_value(); }};
  const krpc::Result<std::unique_ptr<control::Node>> created = control::Node::Create(client, options);
  control::Node& node = **created;
  control::AddControlService(server, node);
  ASSERT_TRUE(server.Start().ok() && node.AcceptRequest().ok());

  std::vector<std::string> events;
  const auto released = std::make_shared<std::promise<void>>();
  const control::QueryCallbacks callbacks{
      .on_item = [&](size_t /*host*/, size_t /*instance*/, const std::string& item) { events.push_back(item); },
      .on_host_done = [&](size_t /*host*/, const krpc::Status& status) { events.push_back(status.ToString()); },
      .on_released = [released] { released->set_value(); }};
  krpc::Result<control::Query> query = node.StartQuery(Plan(server.address(), id, "scan"), callbacks);
  EXPECT_TRUE(query->Wait().ok() && query->Progress()[0].instances[0].counters.at("rows") == 100);
  released->get_future().wait();
  EXPECT_TRUE((events == std::vector<std::string>{"scan", "OK"}) && node.GetStats().coordinated_queries == 0);

  query = node.StartQuery(Plan(server.address(), id, "wait"));
  query->FinishEarly();
  EXPECT_TRUE(query->Wait().ok());
  query = node.StartQuery(Plan(server.address(), id, "wait"));
  query->Cancel(krpc::Status::TimedOut("too slow"));
  EXPECT_TRUE(query->Wait().IsTimedOut() && query->stop_token().stop_requested());
  const krpc::UniqueId dead = krpc::UniqueId::Random();
  query = node.StartQuery(Plan(server.address(), dead, "wait"));
  node.PeerDied(dead);
  EXPECT_TRUE(query->Wait().IsNetworkError());

  node.Drain();
  const krpc::Result<control::DrainStatus> draining = control::RemoteShutdown(client, server.address());
  EXPECT_TRUE(draining.ok() && !node.AcceptRequest().ok());
  may_exit.get_future().wait();
}

}  // namespace compat::controlling
