// Nodes on real sockets, with a faulty network between them and a clock that the test moves.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <krpc/control/node.h>
#include <krpc/testing/manual_clock.h>
#include <krpc/testing/network.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "support/checks.h"
#include "support/events.h"

namespace krpc::test {

using krpc::testing::Rule;
using std::chrono::milliseconds;
using std::chrono::seconds;

// A query on one host, which the test plays the engine for.
struct Job {
  bool stopped() const { return reporter->stop_token().stop_requested(); }
  void AwaitStop() const;

  control::Assignment assignment;
  std::shared_ptr<control::Reporter> reporter;
};

struct ScriptedEngine final : control::FragmentRunner {
  Status Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) override;

  Mailbox<Job> jobs;
};

// What a query's callbacks were told.
struct Events {
  Mailbox<std::tuple<size_t, size_t, std::string>> items;
  Mailbox<std::pair<size_t, Status>> hosts;
  Mailbox<Status> outcomes;
  Gate released;
};

struct Watched {
  control::Query query;
  std::shared_ptr<Events> events;
};

class ControlTest : public ::testing::Test {
 protected:
  struct Process {
    std::shared_ptr<ScriptedEngine> engine;
    std::unique_ptr<Client> client;
    std::unique_ptr<control::Node> node;
    std::unique_ptr<Server> server;
  };

  static Address AddressOf(const std::string& name) { return {name, 27000}; }
  static control::QueryPlan PlanOn(const std::vector<std::string>& hosts, size_t instances = 1);

  // Starts a node that has both roles.
  void Boot(const std::string& name, control::NodeOptions options = {}, ServerOptions server_options = {});
  void BootAll(const std::vector<std::string>& names);
  // Ends it without a word to its peers.
  void Crash(const std::string& name);

  control::Node& node(const std::string& name) { return *processes_.at(name).node; }
  Client& client(const std::string& name) { return *processes_.at(name).client; }
  Mailbox<Job>& jobs(const std::string& name) { return processes_.at(name).engine->jobs; }

  Watched Start(control::QueryPlan plan, const std::string& coordinator = "c");
  static void AwaitStarted(const Watched& watched);
  // Runs a query to its end, which leaves sessions open.
  void RunQuery(const std::vector<std::string>& hosts);

  // Moves the clock a second at a time, and waits each time until the `healthy` executors have renewed a lease.
  void Pass(int whole_seconds, const std::vector<std::string>& healthy);
  // Moves the clock from timer to timer, only while all is idle, so that pauses before retries end and leases do not.
  void CreepUntil(const std::string& what, const std::function<bool()>& condition);

  void AwaitNoQueries();
  void ExpectNothingHeld();

  const std::shared_ptr<krpc::testing::ManualClock> clock_ = std::make_shared<krpc::testing::ManualClock>();
  krpc::testing::Network network_{{.clock = clock_}};

 private:
  std::map<std::string, Process> processes_;
};

}  // namespace krpc::test
