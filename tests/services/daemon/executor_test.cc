// The roles without a JVM, as real daemons. The test stands where a coordinator would.
#include <gmock/gmock.h>
#include <krpc/admission/client.h>
#include <krpc/control/node.h>
#include <krpc/daemon/daemon_service.proxy.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "child.h"
#include "support/checks.h"
#include "support/events.h"

namespace krpc::test {
namespace {

class ExecutorDaemonTest : public testing::Test {
 protected:
  void SetUp() override {
    WaitUntil("the executor has joined", [this] { return ExecutorsListed() == 1; });
  }

  int ExecutorsListed() {
    return daemon::DaemonServiceProxy(client_, admission_.address()).GetStatus({})->executors_size();
  }

  Krpcd admission_{{"--role=admission", "--max_running=1", "--max_queued=0", "--recovery_seconds=0"}};
  Krpcd executor_{{"--role=executor", "--admission=" + admission_.address().ToString(), "--memory_mib=64", "--slots=3",
                   "--drain_seconds=600"}};
  Client client_;
  admission::AdmissionClient tickets_{{client_, admission_.address()}};
};

TEST_F(ExecutorDaemonTest, NeitherLoadsJava) {
  for (const pid_t pid : {admission_.pid(), executor_.pid()}) {
    std::ostringstream maps;
    maps << std::ifstream("/proc/" + std::to_string(pid) + "/maps").rdbuf();
    EXPECT_THAT(maps.str(), testing::HasSubstr("krpcd"));
    EXPECT_THAT(maps.str(), testing::Not(testing::HasSubstr("libjvm")));
  }
}

TEST_F(ExecutorDaemonTest, AdmissionKeepsToTheFlags) {
  const Result<admission::Ticket> first = tickets_.Admit({.memory_per_host_bytes = 64 << 20});
  ASSERT_TRUE(Succeeded(first));
  EXPECT_EQ(first->schedule().hosts.at(0).address, executor_.address());
  EXPECT_EQ(first->schedule().hosts.at(0).memory_bytes, 64 << 20);
  EXPECT_TRUE(Failed(tickets_.Admit({.min_hosts = 0, .max_hosts = 0}), StatusCode::kServiceUnavailable, "queue"));
}

TEST_F(ExecutorDaemonTest, AnEmptyPlanIsRefused) {
  Server server;
  ASSERT_TRUE(Succeeded(server.Bind("127.0.0.1:0")));
  const std::unique_ptr<control::Node> node = control::Node::Create(client_, {.address = server.address()}).value();
  control::AddControlService(server, *node);
  ASSERT_TRUE(Succeeded(server.Start()));
  const admission::Ticket ticket = tickets_.Admit({}).value();
  const admission::ScheduledHost& host = ticket.schedule().hosts.at(0);
  const control::HostPlan plan = {
      .address = host.address, .node_id = host.executor_id, .instances = {{.id = UniqueId::Random()}}};
  const Result<control::Query> query = node->StartQuery({.id = UniqueId::Random(), .hosts = {plan}});
  ASSERT_TRUE(Succeeded(query));
  EXPECT_TRUE(Failed(query->Wait(), StatusCode::kInvalidArgument, "no fragments"));
}

TEST_F(ExecutorDaemonTest, RemoteShutdownWaitsForWhatWasScheduled) {
  admission::Ticket ticket = tickets_.Admit({}).value();
  ASSERT_TRUE(Succeeded(control::RemoteShutdown(client_, executor_.address())));
  WaitUntil("admission knows", [this] { return ExecutorsListed() == 0; });
  EXPECT_FALSE(control::RemoteShutdown(client_, executor_.address())->may_exit);
  ticket.Release();
  EXPECT_EQ(executor_.WaitForExit(), 0);
}

TEST_F(ExecutorDaemonTest, AnotherUserActsAsADaemonOnlyIfAFlagNamesThem) {
  Client operations({.user = "operations"});
  EXPECT_TRUE(
      Failed(control::RemoteShutdown(operations, executor_.address()), StatusCode::kRemoteError, "may not call"));
  Krpcd other({"--role=executor", "--admission=" + admission_.address().ToString(), "--daemon_user=operations"});
  ASSERT_TRUE(Succeeded(control::RemoteShutdown(operations, other.address())));
  EXPECT_EQ(other.WaitForExit(), 0);
}

TEST_F(ExecutorDaemonTest, SigtermEndsAnExecutorWhoseAdmissionHasGone) {
  kill(admission_.pid(), SIGTERM);
  EXPECT_EQ(admission_.WaitForExit(), 0);
  kill(executor_.pid(), SIGTERM);
  EXPECT_EQ(executor_.WaitForExit(), 0);
}

}  // namespace
}  // namespace krpc::test
