// One role of a small cluster, built on the public API alone. It takes commands from standard input until that ends,
// and writes each event to standard output as one line that starts with its name.
//
//   krpc_simulation_daemon NAME CONTROLLER_ADDRESS
#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/member.h>
#include <krpc/control/node.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

namespace admission = krpc::admission;
namespace control = krpc::control;
using std::to_string;
using std::chrono::seconds;

// Room for three queries, so that it is the pool that keeps them to two.
constexpr int kHostMemory = 300;
constexpr int kQueryMemory = 100;

void Say(const std::string& name, const std::string& event) {
  const std::string line = name + " " + event + "\n";
  if (write(STDOUT_FILENO, line.data(), line.size()) != std::ssize(line)) std::abort();
}

void Check(const krpc::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::abort();
}

// Answers the command "held" with what `held` gives, and passes on the others, which are each a query's name.
void Obey(const std::string& name, const std::function<std::string()>& held,
          const std::function<void(const std::string&)>& on_query) {
  for (std::string command; std::getline(std::cin, command);) {
    if (command == "held") {
      Say(name, "holds " + held());
    } else {
      on_query(command);
    }
  }
}

// Waits for a line before it begins, so that it can stand by. After "new" it has nothing to recover.
void RunController(const std::string& name, const krpc::Address& address) {
  admission::ControllerOptions options{
      .pools = {{.max_running = 2}}, .coordinator_lease = seconds(8), .executor_lease = seconds(4)};
  std::string how;
  std::getline(std::cin, how);
  if (how == "new") options.recovery_period = seconds(0);
  const auto controller = admission::Controller::Create(options);
  Check(controller.status());
  krpc::Server server;
  admission::AddAdmissionServices(server, **controller);
  Check(server.Start(address));
  const auto held = [&] {
    const admission::ControllerSnapshot books = (*controller)->Snapshot();
    return to_string(books.pools[0].running) + " running, " + to_string(books.pools[0].queued) + " queued, " +
           to_string(books.executors.size()) + " executors" + (books.recovering ? ", recovering" : "");
  };
  Obey(name, held, [](const std::string& /*query*/) {});
}

// A query runs until it is told to stop, or its name is given as a command.
class Engine final : public control::FragmentRunner {
 public:
  explicit Engine(std::string name) : name_(std::move(name)) {}

  krpc::Status Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) override {
    const std::lock_guard lock(mutex_);
    Say(name_, "started " + assignment.context);
    threads_[assignment.context] = std::jthread([this, query = assignment.context, reporter](std::stop_token finish) {
      std::stop_source either;
      std::promise<void> over;
      const std::stop_callback on_either(either.get_token(), [&] { over.set_value(); });
      const std::stop_callback on_finish(std::move(finish), [either]() mutable { either.request_stop(); });
      const std::stop_callback on_stop(reporter->stop_token(), [either]() mutable { either.request_stop(); });
      over.get_future().wait();
      const bool stopped = reporter->stop_token().stop_requested();
      if (!stopped) Check(reporter->AddItem(0, name_));
      Say(name_, (stopped ? "stopped " : "finished ") + query);
      reporter->Finish(0, stopped ? krpc::Status::Aborted("stopped") : krpc::Status::OK());
    });
    return {};
  }

  void Finish(const std::string& query) {
    const std::lock_guard lock(mutex_);
    threads_.at(query).request_stop();
  }

 private:
  const std::string name_;
  std::mutex mutex_;
  std::map<std::string, std::jthread> threads_;
};

void RunExecutor(const std::string& name, const krpc::Address& controller) {
  krpc::Client client;
  krpc::Server server({.io_threads = client.io_threads()});
  Check(server.Bind("127.0.0.1:0"));
  const auto member = admission::Member::Create({admission::Endpoint(client, controller)},
                                                {.address = server.address(), .memory_bytes = kHostMemory, .slots = 3});
  Check(member.status());
  const auto engine = std::make_shared<Engine>(name);
  const auto created =
      control::Node::Create(client, {.runner = engine, .id = (*member)->id(), .max_memory_bytes = kHostMemory});
  Check(created.status());
  control::Node& node = **created;
  control::AddControlService(server, node);
  Check(server.Start());
  Say(name, "listens " + server.address().ToString());
  const auto held = [&] { return to_string(node.GetStats().executing_queries + node.GetStats().memory_bytes); };
  Obey(name, held, [&](const std::string& query) { engine->Finish(query); });
}

void RunQuery(const std::string& name, const std::string& query_name, admission::AdmissionClient& admitter,
              control::Node& node) {
  krpc::Result<admission::Ticket> admitted = admitter.Admit({.memory_per_host_bytes = kQueryMemory, .min_hosts = 2});
  Check(admitted.status());
  // The callbacks share it, so it is given back when the last host is done.
  const auto ticket = std::make_shared<admission::Ticket>(*std::move(admitted));

  control::QueryPlan plan{.id = krpc::UniqueId::Random(), .context = query_name};
  for (const admission::ScheduledHost& host : ticket->schedule().hosts) {
    plan.hosts.push_back({.address = host.address,
                          .node_id = host.executor_id,
                          .memory_limit_bytes = host.memory_bytes,
                          .instances = {control::InstancePlan{}}});
  }
  control::QueryCallbacks callbacks;
  callbacks.on_item = [=](size_t /*host*/, size_t /*instance*/, const std::string& item) {
    Say(name, "item " + query_name + " " + item);
  };
  callbacks.on_host_done = [ticket](size_t host, const krpc::Status& /*status*/) {
    ticket->ReleaseHost(ticket->schedule().hosts[host].executor_id);
  };
  callbacks.on_outcome = [=](const krpc::Status& outcome) {
    Say(name, "outcome " + query_name + " " + (outcome.ok() ? "success" : outcome.message()));
  };
  krpc::Result<control::Query> started = node.StartQuery(std::move(plan), std::move(callbacks));
  Check(started.status());
  const auto query = std::make_shared<control::Query>(*std::move(started));
  ticket->OnLost([weak = std::weak_ptr(query)](const krpc::Status& why) {
    if (const auto running = weak.lock()) running->Cancel(why);
  });
  std::ignore = query->Wait();
}

void RunCoordinator(const std::string& name, const krpc::Address& controller) {
  krpc::Client client;
  krpc::Server server({.io_threads = client.io_threads()});
  Check(server.Bind("127.0.0.1:0"));
  admission::AdmissionClient admitter({client, controller});
  const auto created = control::Node::Create(client, {.address = server.address(), .lease = seconds(4)});
  Check(created.status());
  control::Node& node = **created;
  control::AddControlService(server, node);
  Check(server.Start());
  std::vector<std::jthread> queries;
  const auto held = [&] { return to_string(node.GetStats().coordinated_queries + admitter.Snapshot().queries.size()); };
  Obey(name, held,
       [&](const std::string& query) { queries.emplace_back([&, query] { RunQuery(name, query, admitter, node); }); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string name = argv[1];
  if (name.starts_with("controller")) {
    RunController(name, argv[2]);
  } else if (name.starts_with("executor")) {
    RunExecutor(name, argv[2]);
  } else {
    RunCoordinator(name, argv[2]);
  }
  return 0;
}
