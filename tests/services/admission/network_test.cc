// The public classes on real sockets, through faults.
#include <gmock/gmock.h>
#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/member.h>
#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/testing/manual_clock.h>
#include <krpc/testing/network.h>

#include <atomic>
#include <stdexcept>

#include "support/checks.h"
#include "support/events.h"

namespace krpc::test {
namespace {

using admission::Ticket;
using krpc::testing::Rule;
using std::chrono::seconds;

// Sends the name "admission" wherever the service is now.
class MovingName final : public Resolver {
 public:
  explicit MovingName(std::shared_ptr<Resolver> network) : network_(std::move(network)) {}

  static inline std::atomic<uint16_t> port{1};

  Result<std::vector<Address>> Resolve(const Address& name) override { return network_->Resolve({name.host(), port}); }

 private:
  std::shared_ptr<Resolver> network_;
};

class AdmissionNetworkTest : public testing::Test {
 protected:
  struct Node {
    Node(krpc::testing::Network& network, const std::string& name)
        : client({.io_threads = network.io_threads(),
                  .resolver = std::make_shared<MovingName>(network.ResolverFor(name))}) {}

    Client client;
    admission::Endpoint endpoint{client, "admission:1"};
  };

  void SetUp() override {
    StartService(seconds(0));
    for (const char* address : {"e1:1", "e2:1"}) {
      members_.push_back(*admission::Member::Create({executors_.endpoint}, {address, 1 << 30, 4}));
    }
    RunUntil("all have leases", [&] {
      return members_[0]->status().ok() && members_[1]->status().ok() && a_.Snapshot().lease.ok() &&
             b_.Snapshot().lease.ok();
    });
  }

  // Crashes the service if it runs, and starts one with a pool of one at a new address.
  void StartService(std::optional<Duration> recovery_period = {}) {
    controller_.reset();
    server_.reset();
    controller_ = *admission::Controller::Create({.pools = {{.max_running = 1, .queue_timeout = kNoTimeout}},
                                                  .recovery_period = recovery_period,
                                                  .io_threads = network_.io_threads()});
    server_.emplace(ServerOptions{.io_threads = network_.io_threads()});
    AddAdmissionServices(*server_, *controller_);
    ASSERT_TRUE(Succeeded(server_->Start(*network_.ListenAddress({"admission", ++MovingName::port}))));
  }

  // Time passes only while all is idle, so that it does not outrun the calls.
  void RunUntil(const std::string& what, const std::function<bool()>& condition) {
    if (!clock_->RunUntil(condition, seconds(60))) throw std::runtime_error("gave up waiting until " + what);
  }

  void Submit(admission::AdmissionClient& client, admission::AdmitOptions options = {}) {
    client.AdmitAsync({.memory_per_host_bytes = 1 << 20}, std::move(options),
                      [verdicts = verdicts_](Result<Ticket> verdict) { verdicts->Push(std::move(verdict)); });
  }

  Result<Ticket> NextVerdict() {
    RunUntil("there is a verdict", [&] { return verdicts_->size() > 0; });
    return verdicts_->Pop();
  }

  admission::PoolSnapshot pool() const { return controller_->Snapshot().pools[0]; }

  void ExpectNothingHeld() {
    RunUntil("no query is left", [&] { return controller_->Snapshot().queries.empty(); });
    EXPECT_EQ(pool().running + pool().queued + pool().memory_admitted_bytes, 0);
    for (const auto& executor : controller_->Snapshot().executors) {
      EXPECT_EQ(executor.memory_admitted_bytes + executor.slots_admitted + executor.queries, 0);
    }
  }

  const std::shared_ptr<krpc::testing::ManualClock> clock_ = std::make_shared<krpc::testing::ManualClock>();
  krpc::testing::Network network_{{.clock = clock_}};
  std::unique_ptr<admission::Controller> controller_;
  std::optional<Server> server_;
  Node executors_{network_, "executors"};
  std::vector<std::unique_ptr<admission::Member>> members_;
  const std::shared_ptr<Mailbox<Result<Ticket>>> verdicts_ = std::make_shared<Mailbox<Result<Ticket>>>();
  Node node_a_{network_, "a"};
  Node node_b_{network_, "b"};
  admission::AdmissionClient a_{node_a_.endpoint};
  admission::AdmissionClient b_{node_b_.endpoint};
};

// IMPALA-10590, IMPALA-10591
TEST_F(AdmissionNetworkTest, LostReleasesAreMadeUpFor) {
  for (const bool lose_final_release : {false, true}) {
    const Rule lost_hosts = network_.DropRequests({.method = "ReleaseQueryBackends"});
    const Rule lost_final =
        lose_final_release ? network_.DropRequests({.from = "a", .method = "ReleaseQuery"}) : Rule();
    Submit(a_);
    Ticket ticket = *NextVerdict();
    Submit(b_);
    for (const auto& host : ticket.schedule().hosts) ticket.ReleaseHost(host.executor_id);
    ASSERT_TRUE(lost_hosts.WaitForHits());
    EXPECT_EQ(pool().memory_admitted_bytes, 2 << 20);
    ticket.Release();
    EXPECT_TRUE(Succeeded(NextVerdict()));
    EXPECT_EQ(lost_final.hits(), lose_final_release ? 1 : 0);
    ExpectNothingHeld();
    network_.Heal();
  }
}

// IMPALA-10577, IMPALA-14466
TEST_F(AdmissionNetworkTest, AResentSubmissionIsChargedOnceAndFindsTheServiceAtItsNewAddress) {
  const Rule loss = network_.DropReplies({.method = "AdmitQuery"});
  Submit(a_);
  RunUntil("it is resent", [&] { return loss.hits() >= 2; });
  EXPECT_EQ(pool().admitted, 1);
  StartService();
  loss.Remove();
  EXPECT_EQ(NextVerdict()->schedule().hosts.size(), 2);
  EXPECT_EQ(pool().admitted, 1);
  ExpectNothingHeld();
}

TEST_F(AdmissionNetworkTest, ARestartedServiceLearnsWhatRunsBeforeItAdmits) {
  Submit(a_);
  Ticket ticket = *NextVerdict();
  ticket.ReleaseHost(members_[0]->id());
  Submit(b_);
  RunUntil("one host is released", [&] { return pool().queued == 1 && pool().memory_admitted_bytes == 1 << 20; });
  StartService();
  RunUntil("it has recovered", [&] { return !controller_->Snapshot().recovering; });
  EXPECT_EQ(std::tuple(pool().running, pool().queued, pool().memory_admitted_bytes), std::tuple(1U, 1U, 1U << 20));
  EXPECT_TRUE(Succeeded(ticket.status()));
  ticket = {};
  EXPECT_TRUE(Succeeded(NextVerdict()));
  ExpectNothingHeld();
}

TEST_F(AdmissionNetworkTest, APartitionedCoordinatorLosesItsTicketBeforeAnotherGetsItsPlace) {
  Submit(a_);
  Ticket ticket = *NextVerdict();
  const auto admitted_at_loss = std::make_shared<Mailbox<uint64_t>>();
  ticket.OnLost([this, admitted_at_loss](const Status&) { admitted_at_loss->Push(pool().admitted); });
  network_.Partition({"a"});
  Submit(b_);
  EXPECT_TRUE(Succeeded(NextVerdict()));
  EXPECT_EQ(admitted_at_loss->Pop(), 1);
  EXPECT_TRUE(Failed(ticket.status(), StatusCode::kAborted, "could not be renewed"));
  network_.Heal();
  Submit(a_);
  EXPECT_TRUE(Succeeded(NextVerdict()));
  ExpectNothingHeld();
}

TEST_F(AdmissionNetworkTest, AQueuedQuerySurvivesBrokenPollsAndCanBeCancelled) {
  Submit(a_);
  Ticket ticket = *NextVerdict();
  const Rule cuts = network_.CutRequests({.method = "GetQueryStatus", .times = 2}, 1);
  const std::stop_source cancel;
  const auto reasons = std::make_shared<Mailbox<std::string>>();
  Submit(b_, {cancel.get_token(), [reasons](const std::string& reason) { reasons->Push(reason); }});
  RunUntil("two polls have failed", [&] { return cuts.hits() == 2; });
  EXPECT_THAT(reasons->Pop(), testing::HasSubstr("a limit of 1"));
  EXPECT_EQ(verdicts_->size(), 0);
  std::stop_source(cancel).request_stop();
  EXPECT_TRUE(Failed(NextVerdict(), StatusCode::kAborted, "cancelled"));
  RunUntil("it has left the queue", [&] { return pool().cancelled == 1; });
}

TEST_F(AdmissionNetworkTest, ARequestGivesUpOnAControllerOutOfReach) {
  server_.reset();
  admission::AdmissionClient hasty(node_a_.endpoint, {.silence_timeout = seconds(1)});
  Submit(hasty);
  EXPECT_TRUE(Failed(NextVerdict(), StatusCode::kServiceUnavailable, "out of reach for 1 s"));
}

TEST(MemberTest, ReportsIoThreadsThatCouldNotStart) {
  Client client({.io_threads = std::make_shared<IoThreads>(IoOptions{.threads = -1})});
  EXPECT_TRUE(Failed(admission::Member::Create({admission::Endpoint(client, "127.0.0.1:1")}, {"e1:1", 1 << 30, 4}),
                     StatusCode::kInvalidArgument, "IoOptions::threads"));
}

TEST_F(AdmissionNetworkTest, ADrainWaitsForEveryController) {
  const auto own = *admission::Controller::Create({.recovery_period = seconds(0), .io_threads = network_.io_threads()});
  const auto member = *admission::Member::Create({executors_.endpoint, *own}, {"e3:1", 1 << 30, 4});
  admission::AdmissionClient local(*own);
  Submit(local);
  Ticket ticket = *NextVerdict();
  RunUntil("it has joined both", [&] { return member->status().ok(); });

  const auto drained = std::make_shared<Gate>();
  member->Drain([drained] { drained->Open(); });
  const TimePoint later = clock_->Now() + seconds(1);
  RunUntil("a second has passed", [&] { return clock_->Now() > later; });
  Submit(a_);
  EXPECT_EQ(NextVerdict()->schedule().hosts.size(), 2);
  EXPECT_FALSE(drained->is_open());
  ticket.ReleaseHost(member->id());
  RunUntil("the drain is acknowledged", [&] { return drained->is_open(); });
}

}  // namespace
}  // namespace krpc::test
