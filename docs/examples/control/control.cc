// One process as coordinator and executor: it runs a query of two instances, and is then drained.

#include <krpc/control/node.h>

#include <chrono>
#include <future>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

namespace control = krpc::control;

// Counts the bytes of each instance's plan, on a thread for each. A real engine has a pool.
class Engine final : public control::FragmentRunner {
 public:
  krpc::Status Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) override {
    for (size_t i = 0; i < assignment.instances.size(); ++i) {
      threads_.emplace_back(
          [reporter, i, plan = assignment.instances[i].plan] { reporter->Finish(i, Run(plan, i, *reporter)); });
    }
    return krpc::Status::OK();
  }

 private:
  static krpc::Status Run(const std::string& plan, size_t instance, control::Reporter& reporter) {
    if (reporter.stop_token().stop_requested()) return krpc::Status::Aborted("stopped");
    KRPC_RETURN_IF_ERROR(reporter.SetCounters(instance, {{"bytes", std::ssize(plan)}}));
    return reporter.AddItem(instance, "ran " + plan);
  }

  std::vector<std::jthread> threads_;
};

}  // namespace

int main() {
  std::promise<void> may_exit;
  const auto engine = std::make_shared<Engine>();

  krpc::Client client;
  krpc::Server server({.io_threads = client.io_threads()});
  if (!server.Bind("127.0.0.1:0").ok()) return 1;

  control::NodeOptions options{.address = server.address(), .runner = engine};
  options.drain.grace_period = std::chrono::seconds(0);
  options.drain.on_may_exit = [&] { may_exit.set_value(); };
  const krpc::Result<std::unique_ptr<control::Node>> created = control::Node::Create(client, options);
  if (!created.ok()) return 1;
  control::Node& node = **created;
  control::AddControlService(server, node);
  if (!server.Start().ok()) return 1;

  control::QueryPlan plan{.id = krpc::UniqueId::Random(), .context = "what all hosts share"};
  plan.hosts.push_back({.address = server.address(), .instances = {{.plan = "scan"}, {.plan = "aggregate"}}});
  control::QueryCallbacks callbacks;
  callbacks.on_item = [](size_t /*host*/, size_t /*instance*/, const std::string& item) { std::cout << item << "\n"; };

  const krpc::Result<control::Query> query = node.StartQuery(plan, callbacks);
  if (!query.ok() || !query->Wait().ok()) return 1;
  const int64_t bytes = query->Progress()[0].instances[1].counters.at("bytes");

  // An operator would do this from another process.
  const krpc::Result<control::DrainStatus> draining = control::RemoteShutdown(client, server.address());
  if (!draining.ok()) return 1;
  may_exit.get_future().wait();
  return bytes == 9 ? 0 : 1;
}
