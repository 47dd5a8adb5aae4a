#include "control/cluster.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace krpc::test {

void Job::AwaitStop() const {
  WaitUntil("the instances are told to stop", [this] { return stopped(); });
}

Status ScriptedEngine::Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) {
  if (assignment.host_plan == "refuse") return Status::NotSupported("no such operator");
  if (assignment.host_plan == "throw") throw std::runtime_error("out of threads");
  jobs.Push({std::move(assignment), std::move(reporter)});
  return {};
}

control::QueryPlan ControlTest::PlanOn(const std::vector<std::string>& hosts, size_t instances) {
  control::QueryPlan plan{.id = UniqueId::Random()};
  for (const std::string& host : hosts) {
    plan.hosts.push_back({.address = AddressOf(host), .instances = std::vector<control::InstancePlan>(instances)});
  }
  return plan;
}

void ControlTest::Boot(const std::string& name, control::NodeOptions options, ServerOptions server_options) {
  Process& process = processes_[name];
  options.address = AddressOf(name);
  options.runner = process.engine = std::make_shared<ScriptedEngine>();
  server_options.io_threads = network_.io_threads();
  server_options.handshake_timeout = kNoTimeout;  // The clock may jump while a connection opens.
  process.client = std::make_unique<Client>(
      ClientOptions{.io_threads = network_.io_threads(), .resolver = network_.ResolverFor(name)});
  process.node = control::Node::Create(*process.client, std::move(options)).value();
  process.server = std::make_unique<Server>(std::move(server_options));
  control::AddControlService(*process.server, *process.node);
  ASSERT_TRUE(Succeeded(process.server->Start(*network_.ListenAddress(AddressOf(name)))));
}

void ControlTest::BootAll(const std::vector<std::string>& names) {
  for (const std::string& name : names) Boot(name);
}

void ControlTest::Crash(const std::string& name) {
  processes_.at(name).client->Shutdown();
  processes_.erase(name);
  network_.Disconnect({name});
}

Watched ControlTest::Start(control::QueryPlan plan, const std::string& coordinator) {
  const auto events = std::make_shared<Events>();
  control::QueryCallbacks callbacks;
  callbacks.on_item = [events](size_t host, size_t instance, std::string item) {
    events->items.Push({host, instance, std::move(item)});
  };
  callbacks.on_host_done = [events](size_t host, const Status& status) { events->hosts.Push({host, status}); };
  callbacks.on_outcome = [events](const Status& outcome) { events->outcomes.Push(outcome); };
  callbacks.on_released = [events] { events->released.Open(); };
  return {node(coordinator).StartQuery(std::move(plan), std::move(callbacks)).value(), events};
}

void ControlTest::AwaitStarted(const Watched& watched) {
  WaitUntil("all hosts have started",
            [&] { return std::ranges::all_of(watched.query.Progress(), &control::HostProgress::started); });
}

void ControlTest::RunQuery(const std::vector<std::string>& hosts) {
  const Watched watched = Start(PlanOn(hosts));
  for (const std::string& host : hosts) {
    CreepUntil("the query starts", [&] { return jobs(host).size() > 0; });
    jobs(host).Pop().reporter->Finish(0, {});
  }
  EXPECT_TRUE(Succeeded(watched.events->outcomes.Pop()));
  AwaitNoQueries();
  // The reply to a start may come after the final report, and must not meet the test's next fault.
  ASSERT_TRUE(krpc::testing::ManualClock::WaitUntilIdle());
}

void ControlTest::Pass(int whole_seconds, const std::vector<std::string>& healthy) {
  for (int i = 0; i < whole_seconds; ++i) {
    std::map<std::string, uint64_t> before;
    for (const std::string& name : healthy) before[name] = node(name).GetStats().renewals;
    clock_->Advance(seconds(1));
    for (const std::string& name : healthy) {
      WaitUntil(name + " renews its lease", [&] { return node(name).GetStats().renewals > before[name]; });
    }
  }
}

void ControlTest::CreepUntil(const std::string& what, const std::function<bool()>& condition) {
  if (!clock_->RunUntil(condition, kPatience)) throw std::runtime_error("gave up waiting until " + what);
}

void ControlTest::AwaitNoQueries() {
  for (const auto& entry : processes_) {
    WaitUntil(entry.first + " holds no query", [&] {
      const control::NodeStats held = entry.second.node->GetStats();
      return held.executing_queries + held.coordinated_queries == 0;
    });
  }
}

void ControlTest::ExpectNothingHeld() {
  AwaitNoQueries();
  clock_->Advance(8 * control::NodeOptions().lease);
  for (const auto& entry : processes_) {
    WaitUntil(entry.first + " holds nothing", [&] {
      const control::NodeStats held = entry.second.node->GetStats();
      return held.coordinators + held.executors + held.markers + held.client_requests == 0;
    });
    EXPECT_EQ(entry.second.engine->jobs.size(), 0) << entry.first << " ran a query that the test did not expect";
  }
}

}  // namespace krpc::test
