#include <sys/resource.h>
#include <unistd.h>

#include <deque>

#include "testing/network_fixture.h"

namespace krpc::test {
namespace {

using NodesTest = NetworkTest;

// Changes the limit on this process's descriptors while it lives.
class DescriptorLimit {
 public:
  explicit DescriptorLimit(rlim_t limit) {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit changed{limit, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &changed), 0) << "cannot allow " << limit << " descriptors";
  }
  ~DescriptorLimit() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(NodesTest, ANodeRestartsUnderItsName) {
  ASSERT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  b_.StopServer();
  network_.Disconnect({"b"});
  EXPECT_TRUE(Failed(a_.To("b").Echo(Text()), StatusCode::kNetworkError, Execution::kNotRun));
  b_.StartServer();
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
  EXPECT_TRUE(Succeeded(network_.status()));
}

TEST_F(NodesTest, NamesThatCannotWorkAreRefusedWithTheCause) {
  EXPECT_TRUE(Failed(a_.To("localhost").Echo(Text()), StatusCode::kNetworkError, Execution::kNotRun,
                     "the test network has no server at localhost:1"));
  EXPECT_TRUE(Failed(network_.ListenAddress("b"), StatusCode::kInvalidArgument, "no port"));
  for (const char* name : {"127.0.0.1:1", "[::1]:1", "unix:@b"}) {
    EXPECT_TRUE(Failed(network_.ListenAddress(name), StatusCode::kInvalidArgument, "around the test network"));
  }
}

TEST_F(NodesTest, PortsAndNetworksAreApart) {
  Network other;
  EXPECT_NE(*network_.ListenAddress("b:1"), *network_.ListenAddress("b:2"));
  EXPECT_NE(*network_.ListenAddress("a:1"), *other.ListenAddress("a:1"));
}

TEST_F(NodesTest, RunningOutOfDescriptorsIsReportedAndPasses) {
  const std::shared_ptr<Resolver> resolver = network_.ResolverFor("a");
  ASSERT_TRUE(Succeeded(resolver->Resolve("c:1")));  // The sanitizers need descriptors to check a type at first.
  ASSERT_FALSE(resolver->Resolve("nobody:1").ok());
  std::optional<DescriptorLimit> limit(0);
  const Status refusal = resolver->Resolve("b:1").status();
  limit.reset();
  EXPECT_TRUE(Failed(refusal, StatusCode::kNetworkError, "Too many open files"));
  EXPECT_TRUE(Failed(network_.status(), StatusCode::kNetworkError, "Too many open files"));
  EXPECT_TRUE(Succeeded(a_.To("b").Echo(Text())));
}

TEST(NetworkLifetimeTest, NodesAndRulesOutliveTheNetwork) {
  auto network = std::make_unique<Network>();
  Node a(*network, "a");
  const Rule rule = network->DelayRequests({}, 1h);
  Call call = a.To("a").EchoAsync(Text());
  ASSERT_TRUE(rule.WaitForHits());
  network = nullptr;
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_TRUE(Failed(a.To("a").Echo(Text()), StatusCode::kNetworkError, "the test network is gone"));
  EXPECT_FALSE(rule.WaitForHits(2, kNoTimeout));
  rule.Remove();
  EXPECT_EQ(rule.hits(), 1);
}

TEST(NetworkLifetimeTest, DelaysFollowTheRealClockByDefault) {
  Network network;
  Node a(network, "a");
  network.DelayReplies({}, 5ms);
  const TimePoint start = std::chrono::steady_clock::now();
  EXPECT_TRUE(Succeeded(a.To("a").Echo(Text())));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 5ms);
}

TEST_F(NodesTest, AThousandNodesAreCalledAndCallBack) {
  constexpr size_t kNodes = 1000;
  const DescriptorLimit limit(15 * kNodes);
  // Only a step that hangs is a failure, however slow the machine.
  const auto note_progress = [] { alarm(3 * kPatience.count()); };
  std::deque<Node> nodes;
  for (size_t i = 0; i < kNodes; ++i) {
    nodes.emplace_back(network_, std::to_string(i) + "-node", Requirement::kDisabled);
    note_progress();
  }

  const Rule delay = network_.DelayReplies({.method = "Run"}, 1s);
  std::vector<Call> calls;
  for (size_t i = 0; i < kNodes; ++i) {
    calls.push_back(a_.To(std::to_string(i) + "-node").RunAsync(Text()));
    calls.push_back(nodes[i].To("a").RunAsync(Text()));
    note_progress();
  }
  for (size_t hits = 1; hits <= 2 * kNodes; ++hits) {
    ASSERT_TRUE(delay.WaitForHits(hits, 2 * kPatience)) << delay.hits() << " hits; " << network_.status();
    note_progress();
  }
  clock_->Advance(1s);
  for (Call& call : calls) ASSERT_TRUE(Succeeded(call.Get()));
  for (Node& node : nodes) ASSERT_EQ(node.service().runs, 1);
  EXPECT_EQ(network_.Disconnect({"a"}), 2 * kNodes);
  for (; !nodes.empty(); nodes.pop_front()) note_progress();
}

}  // namespace
}  // namespace krpc::test
