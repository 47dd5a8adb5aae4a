// A catalog and two coordinators as real daemons, with a faulty network between them.
#include <gmock/gmock.h>
#include <krpc/testing/network.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "child.h"
#include "cluster/sql_client.h"
#include "support/checks.h"
#include "support/events.h"

namespace krpc::test {
namespace {

using krpc::testing::Rule;

// The first value of each row.
using Names = std::vector<std::string>;

constexpr const char* kJvmFlag = "--jvm_args=-Xcheck:jni -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

struct Daemons {
  Daemons() {
    std::string name = std::filesystem::temp_directory_path() / "krpc-daemons-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a folder");
    folder = name;
    StartCatalog();
    StartCoordinator("a");
    StartCoordinator("b");
  }

  ~Daemons() {
    coordinators.clear();
    catalog.reset();
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  void StartCoordinator(const std::string& node) {
    const Address entrance = network.ResolverFor(node)->Resolve("catalog:1")->front();
    coordinators.erase(node);
    coordinators.try_emplace(node, std::vector<std::string>{"--role=coordinator", "--catalog=" + entrance.ToString(),
                                                            "--admission=" + admission.address().ToString(), kJvmFlag});
  }

  // Kills the one before.
  void StartCatalog() {
    catalog.emplace(std::vector<std::string>{"--role=catalog", "--state_dir=" + folder, kJvmFlag,
                                             "--listen=" + network.ListenAddress("catalog:1")->ToString()});
  }

  std::string folder;
  krpc::testing::Network network;
  Client client;
  Krpcd admission{{"--role=admission"}};
  std::optional<Krpcd> catalog;
  std::map<std::string, Krpcd> coordinators;
};

class CatalogDaemonTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    daemons_.emplace();
    daemons_->catalog->address();
    for (auto& [node, coordinator] : daemons_->coordinators) coordinator.address();
  }

  static void TearDownTestSuite() {
    for (auto& [node, coordinator] : daemons_->coordinators) kill(coordinator.pid(), SIGTERM);
    kill(daemons_->catalog->pid(), SIGTERM);
    for (auto& [node, coordinator] : daemons_->coordinators) EXPECT_EQ(coordinator.WaitForExit(), 0);
    EXPECT_EQ(daemons_->catalog->WaitForExit(), 0);
    daemons_.reset();
  }

  void SetUp() override { Sql("a", "CREATE DATABASE d"); }

  void TearDown() override {
    network().Heal();
    Sql("a", "DROP DATABASE d CASCADE");
  }

  static Result<Names> Try(const std::string& node, const std::string& sql) {
    Names names;
    const auto keep = [&](const daemon::FetchResponsePB& piece) {
      for (const daemon::RowPB& row : piece.rows()) names.push_back(row.values(0));
      return Status::OK();
    };
    KRPC_RETURN_IF_ERROR(
        daemon::SqlClient(daemons_->client).Run(daemons_->coordinators.at(node).address(), sql, keep).status);
    return names;
  }

  static Names Sql(const std::string& node, const std::string& sql) {
    const Result<Names> names = Try(node, sql);
    if (!names.ok()) throw std::runtime_error(sql + ": " + names.status().ToString());
    return *names;
  }

  // Returns when `node` can hear of no change but its own.
  static void Deafen(const std::string& node) {
    ASSERT_TRUE(network().DropRequests({.from = node, .method = "WatchChanges"}).WaitForHits());
  }

  static krpc::testing::Network& network() { return daemons_->network; }

  static inline std::optional<Daemons> daemons_;
};

TEST_F(CatalogDaemonTest, ACoordinatorSeesItsOwnChangeAtOnceAndAnothersWithinTwoSeconds) {
  Deafen("a");
  WaitUntil("b sees the database", [] { return Try("b", "SHOW TABLES IN d").ok(); });
  EXPECT_EQ(Sql("a", "SHOW TABLES IN d"), Names{});
  Sql("a", "CREATE TABLE d.t (x INT)");
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  EXPECT_EQ(Sql("a", "SHOW TABLES IN d"), Names{"t"});
  // Only a look that begins after the limit can fail, so a slow answer does not.
  for (bool late = false, seen = false; !seen;) {
    ASSERT_FALSE(late);
    late = std::chrono::steady_clock::now() > limit;
    seen = Sql("b", "SHOW TABLES IN d") == Names{"t"};
  }
}

TEST_F(CatalogDaemonTest, ADdlWhoseReplyIsLostRunsOnce) {
  const Rule cut = network().CutReplies({.method = "ExecDdl", .times = 1}, 0);
  EXPECT_EQ(Sql("a", "CREATE TABLE d.t (old INT)"), Names{"created table d.t"});
  EXPECT_EQ(cut.hits(), 1);

  const Rule lost = network().DropReplies({.from = "a", .method = "ExecDdl"});
  auto drop = std::async(std::launch::async, Try, "a", "DROP TABLE d.t");
  ASSERT_TRUE(lost.WaitForHits());
  Sql("b", "CREATE TABLE d.t (new INT)");
  lost.Remove();
  EXPECT_TRUE(Succeeded(drop.get()));
  WaitUntil("a sees the new table", [] { return Try("a", "DESCRIBE d.t").ok(); });
  EXPECT_EQ(Sql("a", "DESCRIBE d.t"), Names{"new"});
}

// IMPALA-7534.
TEST_F(CatalogDaemonTest, AListThatArrivesAfterItsInvalidationIsNotKept) {
  Deafen("a");
  // On a slow machine the coordinator may give up on the delayed reply and ask again, which would prove nothing.
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Rule late =
        network().DelayReplies({.from = "a", .method = "GetPartialCatalogObject", .times = 1}, kNoTimeout);
    auto early = std::async(std::launch::async, Sql, "a", "SHOW TABLES IN d");
    ASSERT_TRUE(late.WaitForHits());
    Sql("a", "CREATE TABLE d.t (x INT)");
    late.Remove();
    const bool stale_list_arrived = early.get().empty();
    ASSERT_EQ(Sql("a", "SHOW TABLES IN d"), Names{"t"});
    if (stale_list_arrived) return;
    Sql("a", "DROP TABLE d.t");
  }
  FAIL() << "the stale list never arrived in time";
}

// IMPALA-5476.
TEST_F(CatalogDaemonTest, ARestartedCatalogsLowVersionsBeatTheOldHighOnes) {
  Sql("a", "CREATE TABLE d.t (old INT)");
  for (int i = 0; i < 20; ++i) Sql("a", "INVALIDATE METADATA");
  Deafen("a");
  EXPECT_EQ(Sql("a", "DESCRIBE d.t"), Names{"old"});
  EXPECT_EQ(Sql("a", "SHOW TABLES IN d"), Names{"t"});

  daemons_->StartCatalog();
  daemons_->catalog->address();
  Sql("b", "DROP TABLE d.t");
  Sql("b", "CREATE TABLE d.t (new INT)");
  EXPECT_EQ(Sql("a", "DESCRIBE d.t"), Names{"old"}) << "it was not to have heard of the restart";
  Sql("a", "CREATE TABLE d.u (x INT)");
  EXPECT_EQ(Sql("a", "SHOW TABLES IN d"), (Names{"t", "u"}));
  EXPECT_EQ(Sql("a", "DESCRIBE d.t"), Names{"new"});
}

TEST_F(CatalogDaemonTest, ACoordinatorThatDrainsFinishesItsStatementsAndRefusesNewOnes) {
  const Rule held = network().DelayRequests({.from = "b", .method = "ExecDdl"}, kNoTimeout);
  auto create = std::async(std::launch::async, Try, "b", "CREATE TABLE d.t (x INT)");
  ASSERT_TRUE(held.WaitForHits());
  Krpcd& b = daemons_->coordinators.at("b");
  kill(b.pid(), SIGTERM);
  WaitUntil("b refuses", [] { return Try("b", "SHOW DATABASES").status().IsServiceUnavailable(); });
  held.Remove();
  EXPECT_TRUE(Succeeded(create.get()));
  EXPECT_EQ(b.WaitForExit(), 0);
  daemons_->StartCoordinator("b");
  EXPECT_EQ(Sql("b", "SHOW TABLES IN d"), Names{"t"});
}

}  // namespace
}  // namespace krpc::test
