#include "programs/cancels.h"

#include <chrono>
#include <future>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "harness/program.h"

namespace krpc_bench {
namespace {

namespace control = krpc::control;
using std::chrono::steady_clock;

class Stopwatch final : public control::FragmentRunner {
 public:
  krpc::Status Start(control::Assignment /*assignment*/, std::shared_ptr<control::Reporter> reporter) override {
    on_stop_.emplace(reporter->stop_token(), [reporter] {
      const krpc::Status added = reporter->AddItem(0, std::to_string(steady_clock::now().time_since_epoch().count()));
      reporter->Finish(0, added.ok() ? krpc::Status::Aborted("stopped") : added);
    });
    return {};
  }

 private:
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

krpc::Duration TimeOneCancel(control::Node& node, const krpc::Address& executor, krpc::Duration pause) {
  const auto report = std::make_shared<std::promise<std::string>>();
  std::future<std::string> stopped = report->get_future();
  const krpc::Result<control::Query> query = node.StartQuery(
      {.id = krpc::UniqueId::Random(), .hosts = {{.address = executor, .instances = {control::InstancePlan{}}}}},
      {.on_item = [report](size_t /*host*/, size_t /*instance*/, std::string item) {
        report->set_value(std::move(item));
      }});
  if (!query.ok()) Fail(query.status().ToString());
  for (control::HostProgress host; !host.started; host = query->Progress().front()) {
    if (host.result.has_value()) Fail("a query did not start: " + host.result->ToString());
    std::this_thread::sleep_for(pause);
  }
  const krpc::TimePoint cancelled = steady_clock::now();
  query->Cancel();
  if (stopped.wait_for(std::chrono::seconds(10)) != std::future_status::ready) Fail("a query did not stop");
  const krpc::Duration took = krpc::Duration(std::stoll(stopped.get())) - cancelled.time_since_epoch();
  if (took < krpc::Duration::zero()) Fail("a query stopped before it was cancelled");
  return took;
}

}  // namespace

control::NodeOptions StopwatchExecutor() { return {.runner = std::make_shared<Stopwatch>()}; }

void CancelQueries(krpc::Client& client, const krpc::Address& executor, const std::stop_token& stop,
                   const std::function<void(krpc::Duration)>& record) {
  krpc::Server server({.io_threads = client.io_threads()});
  if (const krpc::Status bound = server.Bind({kLoopback, 0}); !bound.ok()) Fail(bound.ToString());
  const auto created = control::Node::Create(client, {.address = server.address()});
  if (!created.ok()) Fail(created.status().ToString());
  control::Node& node = **created;
  control::AddControlService(server, node);
  if (const krpc::Status started = server.Start(); !started.ok()) Fail(started.ToString());

  // The pauses vary, so that cancels do not fall into step with the batches.
  std::minstd_rand random(krpc::UniqueId::Random().low);
  while (!stop.stop_requested()) {
    record(TimeOneCancel(node, executor, std::chrono::microseconds(500 + random() % 2000)));
  }
}

}  // namespace krpc_bench
