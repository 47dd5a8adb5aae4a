// The replicated store of docs/rpc/store.md, on the faulty network and the manual clock.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <krpc/server.h>
#include <krpc/testing/manual_clock.h>
#include <krpc/testing/network.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "replica.h"

namespace store {
namespace {

using std::chrono_literals::operator""s;
using ::testing::ElementsAre;

Entry EntryOf(const std::string& key, const std::string& value = "") {
  Entry entry;
  entry.set_key(key);
  entry.set_value(value);
  return entry;
}

Range RangeOf(const std::string& prefix, uint64_t after = 0) {
  Range range;
  range.set_prefix(prefix);
  range.set_after(after);
  return range;
}

class StoreTest : public ::testing::Test {
 protected:
  struct Node {
    Node(krpc::testing::Network& network, const std::string& name)
        : client({.user = "replica", .io_threads = network.io_threads(), .resolver = network.ResolverFor(name)}),
          server({.security = {.allow_unauthenticated = true}, .io_threads = network.io_threads()}) {}

    krpc::Client client;
    krpc::Server server;
  };

  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    for (const std::string& name : names_) Start(name);
  }

  void TearDown() override {
    EXPECT_TRUE(network_.status().ok()) << network_.status();
    nodes_.clear();
    std::filesystem::remove_all(folder_);
  }

  void Start(const std::string& name) {
    std::vector<krpc::Address> peers = all_.Split();
    std::erase(peers, krpc::Address(name, 1));
    Node& node = nodes_.try_emplace(name, network_, name).first->second;
    node.server.AddService(std::make_shared<Replica>(node.client, name + ":1", peers, folder_ + "/" + name));
    ASSERT_TRUE(node.server.Start(*network_.ListenAddress({name, 1})).ok());
  }

  void Crash(const std::string& name) {
    network_.Disconnect({name});
    nodes_.erase(name);
  }

  // Runs the clock for as long as `call` blocks.
  template <typename Call>
  auto Await(Call call) {
    auto result = std::async(std::launch::async, call);
    EXPECT_TRUE(clock_->RunUntil([&] { return result.wait_for(0s) == std::future_status::ready; }, 60s));
    return result.get();
  }

  Result<Entry> Put(const std::string& key, const std::string& value) {
    return Await([&] { return store_.Put(EntryOf(key, value)); });
  }

  std::string Get(const std::string& key) {
    const Result<Entry> entry = Await([&] { return store_.Get(EntryOf(key)); });
    return entry.ok() ? entry->value() : entry.status().ToString();
  }

  StoreProxy Only(const std::string& name) { return {client_, krpc::Address(name, 1)}; }

  // The one that can read, once an election has had time to end.
  std::string Leader() {
    for (int round = 0; round < 100; ++round) {
      for (const auto& node : nodes_) {
        if (Await([&] { return Only(node.first).Get({}, {.timeout = 1s}); }).ok()) return node.first;
      }
      EXPECT_TRUE(clock_->RunFor(200ms));
    }
    ADD_FAILURE() << "no leader";
    return names_[0];
  }

  std::vector<std::string> Others(const std::string& name) const {
    std::vector<std::string> others = names_;
    std::erase(others, name);
    return others;
  }

  const std::vector<std::string> names_{"a", "b", "c"};
  const krpc::Address all_ = "a:1,b:1,c:1";
  std::string folder_ = ::testing::TempDir() + "store-XXXXXX";
  const std::shared_ptr<krpc::testing::ManualClock> clock_ = std::make_shared<krpc::testing::ManualClock>();
  krpc::testing::Network network_{{.clock = clock_}};
  std::map<std::string, Node> nodes_;
  krpc::Client client_{{.user = "alice", .io_threads = network_.io_threads(), .resolver = network_.ResolverFor("app")}};
  const StoreProxy store_{client_, all_, {.retry = krpc::RetryPolicy{.max_attempts = 20, .max_backoff = 500ms}}};
};

TEST_F(StoreTest, AWatchGoesOnFromAScanAndAcrossADrain) {
  for (const char* key : {"fruit/pear", "nut/pecan", "fruit/fig"}) ASSERT_TRUE(Put(key, "1").ok());
  for (const std::string& follower : Others(Leader())) {  // A stream follows a redirect too.
    const StoreProxy proxy(client_, krpc::Address::List({{follower, 1}, {Leader(), 1}}));
    krpc::Reader<Entry> scan = proxy.Scan(RangeOf("fruit/"));
    std::vector<std::string> keys;
    while (const std::optional<Entry> entry = Await([&] { return scan.Next(); }).value()) keys.push_back(entry->key());
    EXPECT_THAT(keys, ElementsAre("fruit/fig", "fruit/pear", ""));
  }

  krpc::Reader<Entry> scan = store_.Scan(RangeOf("none"));
  const uint64_t moment = Await([&] { return scan.Next(); }).value()->index();
  ASSERT_TRUE(Put("nut/pecan", "2").ok());
  const uint64_t written = Put("fruit/fig", "2")->index();
  krpc::Reader<Entry> watch = store_.Watch(RangeOf("fruit/", moment));
  EXPECT_EQ(Await([&] { return watch.Next(); }).value()->index(), written);

  const std::string leader = Leader();
  EXPECT_TRUE(Await([&] { return nodes_.at(leader).server.Shutdown(); }));
  EXPECT_FALSE(watch.Next().ok());
  nodes_.erase(leader);
  watch = store_.Watch(RangeOf("fruit/", written));
  ASSERT_TRUE(Put("fruit/fig", "3").ok());
  EXPECT_EQ(Await([&] { return watch.Next(); }).value()->value(), "3");
}

TEST_F(StoreTest, ALeaderThatIsCutOffNeitherWritesNorReads) {
  ASSERT_TRUE(Put("k", "old").ok());
  const std::string leader = Leader();
  const std::vector<std::string> others = Others(leader);
  network_.Partition({leader}, {others[0], others[1]});
  krpc::PendingCall<Entry> write = Only(leader).PutAsync(EntryOf("lost", "1"));
  krpc::PendingCall<Entry> read = Only(leader).GetAsync(EntryOf("k"));
  ASSERT_TRUE(clock_->RunFor(2s));
  EXPECT_TRUE(write.Get().status().remote_error()->cause().IsIncomplete());
  EXPECT_FALSE(read.Get().ok());
  ASSERT_TRUE(Put("k", "new").ok());

  // Its log has gone its own way, so it takes a snapshot. Then it alone can give the third replica the last write.
  network_.Heal();
  ASSERT_TRUE(clock_->RunFor(3s));
  Crash(others[0]);
  ASSERT_TRUE(Put("k", "newest").ok());
  Crash(others[1]);
  Start(others[0]);
  EXPECT_EQ(Get("k"), "newest");
  EXPECT_EQ(Get("lost"), "");
}

TEST_F(StoreTest, ASnapshotThatIsCutIsSentAgain) {
  const std::string leader = Leader();
  const std::vector<std::string> others = Others(leader);
  network_.Partition({leader}, {others[0], others[1]});
  EXPECT_FALSE(Await([&] { return Only(leader).Put(EntryOf("lost", "1")); }).ok());
  Crash(leader);
  network_.Heal();
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(Put(std::to_string(i), std::string(4000, 'x')).ok());

  const krpc::testing::Rule cut = network_.CutRequests({.to = leader, .method = "Install", .times = 1}, 100'000);
  Start(leader);
  ASSERT_TRUE(clock_->RunFor(3s));
  EXPECT_EQ(cut.hits(), 1);
  Crash(leader);
  const State state(folder_ + "/" + leader);
  EXPECT_EQ(state.data.size(), 40);
  EXPECT_FALSE(state.data.contains("lost"));
}

TEST_F(StoreTest, ARollingRestartFailsNoCall) {
  ASSERT_TRUE(Put("k", "0").ok());
  for (const std::string& name : names_) {
    krpc::PendingCall<Entry> during = store_.PutAsync(EntryOf(name, "during"));
    EXPECT_TRUE(Await([&] { return nodes_.at(name).server.Shutdown(); }));
    nodes_.erase(name);
    EXPECT_TRUE(Await([&] { return during.Get(); }).ok());
    EXPECT_TRUE(Put("k", name).ok());
    Start(name);
    ASSERT_TRUE(clock_->RunFor(300ms));
  }
  EXPECT_EQ(Get("k"), "c");
}

TEST_F(StoreTest, AcknowledgedWritesOutliveCrashesAndPartitions) {
  std::mt19937 random(1);
  std::vector<std::string> acknowledged;
  for (int i = 0; i < 12; ++i) {
    const std::string victim = i % 2 == 0 ? Leader() : names_[random() % 3];
    const std::vector<std::string> others = Others(victim);
    const bool crash = random() % 2 == 0;
    if (crash) Crash(victim);
    if (!crash) network_.PartitionOneWay({victim}, {others[0], others[1]});
    for (const std::string& key : {"x" + std::to_string(i), "y" + std::to_string(i)}) {
      if (Put(key, key).ok()) acknowledged.push_back(key);
    }
    network_.Heal();
    if (crash) Start(victim);
  }
  for (const std::string& name : names_) {
    Crash(name);
    std::ofstream(folder_ + "/" + name, std::ios::app) << "\x7f\x08";  // A batch that was cut short.
  }
  for (const std::string& name : names_) Start(name);
  EXPECT_GE(acknowledged.size(), 12);
  for (const std::string& key : acknowledged) EXPECT_EQ(Get(key), key);
}

TEST_F(StoreTest, RefusesBadEntriesAndUsersWhoActAsReplicas) {
  EXPECT_TRUE(Put("", "1").status().remote_error()->cause().IsInvalidArgument());
  EXPECT_TRUE(Put("k", std::string(4096, 'x')).status().remote_error()->cause().IsInvalidArgument());
  for (const Result<Batch>& reply : {Only("a").Vote({}), Only("a").Append({}), Only("a").Install().Finish()}) {
    EXPECT_EQ(reply.status().remote_error()->code(), krpc::RpcErrorCode::kUnauthorized);
  }
}

}  // namespace
}  // namespace store
