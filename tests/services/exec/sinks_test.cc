#include <filesystem>

#include "duck/quote.h"
#include "engine_fixture.h"

namespace krpc::exec::test {
namespace {

using SinkTest = EngineTest;

Lines FilesIn(const std::string& folder) {
  Lines names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

TEST_F(SinkTest, TheRootGivesDuckDbsTextInOrder) {
  const std::string select =
      R"(SELECT range AS c0, (range / 8)::DECIMAL(15,2) AS c1, DATE '2020-02-28' + range::INTEGER AS c2,
      nullif(range % 3, 0) / 3 AS c3, range % 2 = 0 AS c4 FROM range(5000) ORDER BY c0 DESC)";
  const auto plan = Plan({Fragment(kSingle, select, "BIGINT DECIMAL(15,2) DATE DOUBLE BOOLEAN")});
  EXPECT_EQ(Shown(cluster_.Run(plan)), AskDuckDb(select));
  EXPECT_EQ(cluster_.executor(0).engine->stats().finished[catalog::FragmentPB::kPlanRoot], 1);
}

TEST_F(SinkTest, TheFirstRowsDoNotWaitForTheRest) {
  // DuckDB lets go of its first chunk of rows when it has a second.
  const std::string two_chunks = kEndless + std::string(" WHERE range % 2048 < 100 AND range < 4096");
  RunningQuery query = cluster_.Start(Plan({Fragment(kSingle, two_chunks, "BIGINT")}));
  EXPECT_EQ(query.result->Next().value()->rows(), 100);
  query.query.Cancel();
  EXPECT_TRUE(Failed(query.Finish(), StatusCode::kAborted));
}

TEST_F(SinkTest, HashedRowsMeetAndSortedOnesMerge) {
  const auto plan = Plan({
      Fragment(kSingle, kAll, "BIGINT BIGINT", {Exchange({0})}),
      SendTo(0, Fragment(kPartitioned, "SELECT c0, count(*) AS c1 FROM input_0 GROUP BY c0 ORDER BY c0",
                         "BIGINT BIGINT", {Exchange()})),
      SendTo(1, Fragment(kScan, "SELECT c0 % 1000 AS c0 FROM input_0", "BIGINT", {Numbers(50'000)}), {0}),
  });
  RunningQuery query = cluster_.Start(plan, {.instances_per_host = 2});
  EXPECT_EQ(Shown(query.Finish()), AskDuckDb("SELECT range, 50 FROM range(1000)"));
  EXPECT_EQ(query.Counter(2, counter::kRowsOut), 50'000);
  EXPECT_EQ(query.Counter(1, counter::kRowsReceived), 50'000);
  EXPECT_GT(query.Counter(1, counter::kCpuTime), 0);
  EXPECT_EQ(cluster_.executor(1).engine->stats().finished[catalog::FragmentPB::kDataStream], 4);
}

TEST_F(SinkTest, RowsOfTheWrongTypeAreNotPassedOn) {
  const auto wrong = [](auto placement) { return Fragment(placement, "SELECT 1 AS c0", "BIGINT"); };
  for (const catalog::QueryPlanPB& plan : {
           Plan({Fragment(kSingle, kAll, "BIGINT", {Exchange()}), SendTo(0, wrong(kSingle))}),
           Plan({Fragment(kSingle, kAll, "BIGINT", {BuildOf(1)}), HashBuildFor(0, wrong(kEachHost))}),
           Plan({wrong(kSingle)}, cluster_.Path("out")),
       }) {
    EXPECT_TRUE(Failed(cluster_.Run(plan), StatusCode::kIllegalState, "type"));
  }
}

TEST_F(SinkTest, ALimitEndsEveryFragmentBelowIt) {
  const auto plan = Plan({
      Fragment(kSingle, "SELECT * FROM input_0 LIMIT 2", "BIGINT", {Exchange()}),
      SendTo(0, Fragment(kSingle, kEndless, "BIGINT")),
      // These never send a row: one is busy, and one waits for a build that is.
      SendTo(0, Fragment(kPartitioned, "SELECT max(c0) AS c0 FROM input_0", "BIGINT", {Exchange()})),
      SendTo(2, Fragment(kSingle, kAll, "BIGINT", {BuildOf(4)})),
      LoopBuildFor(3, Fragment(kEachHost, "SELECT max(c0) AS c0 FROM (" + std::string(kEndless) + ")", "BIGINT")),
  });
  EXPECT_EQ(Shown(cluster_.Run(plan)), (Lines{"0", "1"}));
}

TEST_F(SinkTest, AHostsInstancesShareOneBuild) {
  const auto plan = Plan({
      Fragment(kSingle, "SELECT count(*) AS c0 FROM input_0", "BIGINT", {Exchange()}),
      SendTo(0, Fragment(kScan, "SELECT c0 FROM input_0 JOIN input_1 USING (c0)", "BIGINT",
                         {Numbers(50'000), BuildOf(2)})),
      HashBuildFor(1, Fragment(kEachHost, kAll, "BIGINT", {Exchange()})),
      SendTo(2, Fragment(kSingle, "SELECT range * 100 AS c0 FROM range(900)", "BIGINT")),
  });
  RunningQuery query = cluster_.Start(plan, {.instances_per_host = 2});
  EXPECT_EQ(Shown(query.Finish()), Lines{"500"});
  EXPECT_EQ(query.layout.InstanceCount(1), 4);
  EXPECT_EQ(query.Counter(2, counter::kRowsOut), 2 * 900);
  EXPECT_EQ(cluster_.executor(1).engine->stats().finished[catalog::FragmentPB::kHashJoinBuilder], 1);
}

TEST_F(SinkTest, ALoopsBuildCanBeReadTwice) {
  const std::string join =
      "SELECT count(*) AS c0 FROM input_0 AS l, input_1 AS a, input_1 AS b WHERE l.c0 < a.c0 + b.c0";
  const auto plan = Plan({Fragment(kSingle, join, "BIGINT", {Numbers(100), BuildOf(1)}),
                          LoopBuildFor(0, Fragment(kEachHost, "SELECT range AS c0 FROM range(3)", "BIGINT"))});
  EXPECT_EQ(Shown(cluster_.Run(plan)), Lines{"18"});
  EXPECT_EQ(cluster_.executor(0).engine->stats().finished[catalog::FragmentPB::kNestedLoopJoinBuilder], 1);
}

TEST_F(SinkTest, ABuildGoesWhenItsConsumersAreDone) {
  RunningQuery query = cluster_.Start(Plan({
      Fragment(kSingle, "SELECT c0 FROM input_0, (" + std::string(kEndless) + ") AS endless(n)", "BIGINT",
               {BuildOf(1)}),
      LoopBuildFor(0, Fragment(kEachHost, kAll, "BIGINT", {BuildOf(2)})),
      LoopBuildFor(1, Fragment(kEachHost, "SELECT 1::BIGINT AS c0", "BIGINT")),
  }));
  const Engine& engine = *cluster_.executor(0).engine;
  WaitUntil("only the root's is left", [&] {
    return engine.stats().finished[catalog::FragmentPB::kNestedLoopJoinBuilder] == 2 && engine.stats().builds == 1;
  });
  query.query.Cancel();
  EXPECT_TRUE(Failed(query.Finish(), StatusCode::kAborted));
}

// The first instance has no build rows, so it abandons the probe rows, and then waits for the merge. The scan could
// send nothing more to the second, for which the merge waits.
TEST_F(SinkTest, AnAbandonedInputDoesNotHoldUpAMerge) {
  const std::string join = R"(SELECT * FROM (SELECT max(l.c0) AS c0 FROM input_0 AS l JOIN input_1 AS r USING (c0)
      UNION ALL SELECT range - 400000 FROM range(400000)) ORDER BY c0)";
  const auto plan = Plan({
      Fragment(kSingle, "SELECT max(c0) AS c0, count(*) AS c1 FROM input_0", "BIGINT BIGINT", {Exchange({0})}),
      SendTo(0, Fragment(kPartitioned, join, "BIGINT", {Exchange(), BuildOf(3)})),
      SendTo(1, Fragment(kSingle, "SELECT range AS c0 FROM range(1000000)", "BIGINT"), {0}),
      HashBuildFor(1, Fragment(kEachInstance, kAll, "BIGINT", {Exchange()})),
      SendTo(3, Fragment(kSingle, "SELECT 7::BIGINT AS c0", "BIGINT"), {0}),
  });
  EXPECT_EQ(Shown(cluster_.Run(plan, {.memory_bytes = 48 << 20})), Lines{"7|800002"});
}

TEST_F(SinkTest, EachInstanceWithRowsWritesAFile) {
  const std::string folder = cluster_.Path("it's [new]/write");
  const auto plan =
      Plan({Fragment(kScan, "SELECT c0, 'x' AS c1 FROM input_0 WHERE c0 < 15000", "BIGINT VARCHAR", {Numbers(40'000)})},
           folder);
  RunningQuery query = cluster_.Start(plan, {.instances_per_host = 2});
  ASSERT_TRUE(Succeeded(query.Finish()));
  EXPECT_EQ(FilesIn(folder), (Lines{"part-0.parquet", "part-1.parquet"}));
  EXPECT_EQ(query.Counter(0, counter::kRowsOut), 15'000);
  EXPECT_EQ(query.Counter(0, counter::kBytesOut), std::filesystem::file_size(folder + "/part-0.parquet") +
                                                      std::filesystem::file_size(folder + "/part-1.parquet"));
  EXPECT_EQ(AskDuckDb("SELECT count(DISTINCT " + QuoteName(plan.columns(0).name()) + ") FROM read_parquet(" +
                      QuoteLiteral(cluster_.Path("it*/write/*")) + ")"),
            Lines{"15000"});
}

TEST_F(SinkTest, AWriteThatFailsOrIsStoppedLeavesNoFile) {
  const std::string failing =
      "SELECT CASE WHEN range < 300000 THEN range ELSE error('no more') END AS c0 FROM range(400000)";
  EXPECT_TRUE(Failed(cluster_.Run(Plan({Fragment(kSingle, failing, "BIGINT")}, cluster_.Path("a"))),
                     StatusCode::kInvalidArgument, "no more"));
  EXPECT_EQ(FilesIn(cluster_.Path("a")), Lines{});

  RunningQuery query = cluster_.Start(Plan({Fragment(kSingle, kEndless, "BIGINT")}, cluster_.Path("b")));
  WaitUntil("it is writing", [&] { return std::filesystem::exists(cluster_.Path("b/part-0.parquet")); });
  query.query.Cancel();
  EXPECT_TRUE(Failed(query.Finish(), StatusCode::kAborted));
  EXPECT_EQ(FilesIn(cluster_.Path("b")), Lines{});
}

TEST_F(SinkTest, AWriteDoesNotBringBackAFolderThatWasRemoved) {
  const auto plan = Plan({Fragment(kSingle, "SELECT 1 AS c0", "INTEGER")}, cluster_.Path("a"));
  std::filesystem::remove(cluster_.Path("a"));
  EXPECT_TRUE(Failed(cluster_.Run(plan), StatusCode::kIOError, "was its table dropped"));
  EXPECT_FALSE(std::filesystem::exists(cluster_.Path("a")));
}

TEST_F(SinkTest, AWriteReplacesNoFile) {
  const auto plan = Plan({Fragment(kSingle, "SELECT 1 AS c0", "INTEGER")}, cluster_.Path("a"));
  ASSERT_TRUE(Succeeded(cluster_.Run(plan)));
  EXPECT_TRUE(Failed(cluster_.Run(plan), StatusCode::kIOError, "part-0.parquet"));
  EXPECT_EQ(AskDuckDb("FROM " + QuoteLiteral(cluster_.Path("a/part-0.parquet"))), Lines{"1"});
}

}  // namespace
}  // namespace krpc::exec::test
