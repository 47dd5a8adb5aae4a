// Limits, failures and endings.
#include <filesystem>

#include "duck/quote.h"
#include "engine_fixture.h"
#include "schedule/scheduler.h"

namespace krpc::exec::test {
namespace {

// Has instances that compute, and that wait for rows, for a build and for room to send.
catalog::QueryPlanPB EndlessPlan() {
  return Plan({
      Fragment(kSingle, "SELECT c0 FROM input_0 JOIN input_1 USING (c0)", "BIGINT", {Exchange(), BuildOf(2)}),
      SendTo(0, Fragment(kPartitioned, kEndless, "BIGINT")),
      HashBuildFor(0, Fragment(kEachHost, kAll, "BIGINT", {Exchange()})),
      SendTo(2, Fragment(kSingle, "SELECT max(c0) AS c0 FROM (" + std::string(kEndless) + ")", "BIGINT")),
  });
}

TEST_F(EngineTest, ACancelEndsEveryKindOfWait) {
  RunningQuery query = cluster_.Start(EndlessPlan());
  WaitUntil("progress is reported",
            [&] { return query.Counter(1, counter::kRowsOut) > 0 && query.Counter(3, counter::kCpuTime) > 0; });
  EXPECT_EQ(cluster_.executor(0).engine->stats().instances, 4);
  query.query.Cancel();
  EXPECT_TRUE(Failed(query.Finish(), StatusCode::kAborted));
  EXPECT_EQ(cluster_.executor(0).engine->stats().instances_failed, 0);
}

TEST_F(EngineTest, AShutdownStopsWhatRunsAndRefusesMore) {
  RunningQuery query = cluster_.Start(EndlessPlan());
  WaitUntil("it runs", [&] { return cluster_.executor(0).engine->stats().instances == 4; });
  cluster_.executor(0).engine->Shutdown();
  EXPECT_FALSE(query.Finish().ok());
  EXPECT_TRUE(Failed(cluster_.Run(EndlessPlan()), StatusCode::kServiceUnavailable, "shutting down"));
}

TEST_F(EngineTest, AFailureGivesItsCauseAndNoneOfTheFragmentsSql) {
  catalog::QueryPlanPB plan = EndlessPlan();
  *plan.mutable_fragments(3) = SendTo(2, Fragment(kScan, "SELECT CAST(c0 AS BIGINT) AS c0 FROM input_0", "BIGINT",
                                                  {cluster_.Table("words", "SELECT 'ten' AS word")}));
  const Result<Lines> result = cluster_.Run(plan);
  EXPECT_TRUE(Failed(result, StatusCode::kInvalidArgument));
  EXPECT_THAT(result.status().message(), ::testing::EndsWith("Could not convert string 'ten' to INT64"));
  EXPECT_EQ(cluster_.executor(0).engine->stats().instances_failed, 1);
}

TEST_F(EngineTest, EachQuerySpillsToItsOwnFolder) {
  const std::string sort = "SELECT range AS c0 FROM range(600000) ORDER BY md5(range::VARCHAR) OFFSET 599900";
  const RunOptions small = {.memory_bytes = 40 << 20};
  RunningQuery endless =
      cluster_.Start(Plan({Fragment(kSingle, "(" + sort + ") UNION ALL " + kEndless, "BIGINT")}), small);
  WaitUntil("it has spilled", [&] {
    const std::filesystem::directory_iterator folder(cluster_.Path("scratch"));
    return folder != end(folder) && std::filesystem::exists(folder->path() / "spill");
  });
  // In one folder, the two would break each other's files.
  EXPECT_TRUE(Shown(cluster_.Run(Plan({Fragment(kSingle, sort, "BIGINT")}), small)) == AskDuckDb(sort));
  endless.query.Cancel();
  EXPECT_TRUE(Failed(endless.Finish(), StatusCode::kAborted));
}

TEST_F(EngineTest, ABuildLargerThanTheLimitSpills) {
  const auto plan = Plan({
      Fragment(kSingle,
               "SELECT count(*) AS c0, max(length(c1)) AS c1 FROM (SELECT range * 2 AS c0 FROM range(900000)) JOIN "
               "input_0 USING (c0)",
               "BIGINT BIGINT", {BuildOf(1)}),
      HashBuildFor(0, Fragment(kEachHost, "SELECT range AS c0, lpad(range::VARCHAR, 100, 'x') AS c1 FROM range(900000)",
                               "BIGINT VARCHAR")),
  });
  EXPECT_EQ(Shown(cluster_.Run(plan, {.memory_bytes = 80 << 20})), Lines{"450000|100"});
}

TEST_F(EngineTest, RunningOutOfMemoryNamesTheLimitAndTheOption) {
  const auto plan = Plan({Fragment(kSingle, "SELECT len(list(range)) AS c0 FROM range(100000000)", "BIGINT")});
  for (const uint64_t mib : {1, 24}) {
    EXPECT_TRUE(Failed(cluster_.Run(plan, {.memory_bytes = mib << 20}), StatusCode::kRuntimeError,
                       "limit of " + std::to_string(mib) + " MiB on each executor. Raise it with SET memory_limit"));
  }
}

// DuckDB's own limit counts none of these. Each would take from 200 MB to 2 GB.
TEST_F(EngineTest, WhatCannotSpillFailsAtTheLimit) {
  for (const char* sql : {
           "SELECT median(range)::VARCHAR AS c0 FROM range(30000000)",
           "SELECT max(m)::VARCHAR AS c0 FROM (SELECT median(range) AS m FROM range(30000000) GROUP BY range % 20000)",
           "SELECT md5(repeat('x', 300000000)) AS c0",
           "SELECT max(md5(lpad(range::VARCHAR, 200000, 'x'))) AS c0 FROM range(2048)",
           "SELECT max(md5(replace(repeat('x', 20000 + range), 'x', repeat('y', 20000)))) AS c0 FROM range(1)",
           "SELECT repeat('x', 500000) AS c0 FROM range(2048)",
       }) {
    EXPECT_TRUE(Failed(cluster_.Run(Plan({Fragment(kSingle, sql, "VARCHAR")}), {.memory_bytes = 64 << 20}),
                       StatusCode::kRuntimeError, "limit of 64 MiB"))
        << sql;
  }
}

TEST_F(EngineTest, MemoryThatHasBeenFreedOrSentIsNotCounted) {
  const auto plan = Plan({
      Fragment(kSingle, "SELECT sum(strlen(c0))::BIGINT AS c0 FROM input_0", "BIGINT", {Exchange()}),
      SendTo(0, Fragment(kPartitioned, "SELECT repeat('x', 200 + range % 2) AS c0 FROM range(500000)", "VARCHAR")),
  });
  EXPECT_EQ(Shown(cluster_.Run(plan, {.memory_bytes = 24 << 20})), Lines{"200500000"});
}

TEST_F(EngineTest, AFragmentReachesOnlyItsTables) {
  const catalog::InputPB table = cluster_.Table("a [table]*", "SELECT 1 AS n");
  Numbers(5);
  EXPECT_EQ(Shown(cluster_.Run(Plan({Fragment(kScan, kAll, "INTEGER", {table})}))), Lines{"1"});
  const std::string other = "SELECT * FROM read_parquet(" + QuoteLiteral(cluster_.Path("numbers5")) + ")";
  EXPECT_TRUE(Failed(cluster_.Run(Plan({Fragment(kScan, other, "BIGINT", {table})})), StatusCode::kNotAuthorized));
}

TEST_F(EngineTest, AQueryWithTooManyInstancesIsRefused) {
  const auto plan = Plan({Fragment(kPartitioned, "SELECT 1 AS c0", "INTEGER")});
  EXPECT_TRUE(Failed(cluster_.Run(plan, {.instances_per_host = 16}), StatusCode::kServiceUnavailable, "17 threads"));
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Shown(cluster_.Run(plan, {.instances_per_host = 10})), Lines(20, "1"));
}

TEST_F(EngineTest, AMalformedAssignmentIsRefused) {
  const Address host = cluster_.executor(0).server.address();
  const QuerySchedule schedule = ScheduleQuery(EndlessPlan(), {host}, 1);
  const std::string context = schedule.context.SerializeAsString();
  const std::string root = schedule.instances[0][0].SerializeAsString();
  InstancePB stray;
  stray.set_fragment(99);
  const auto run = [&](const std::string& shared, const std::vector<std::string>& instances) {
    control::HostPlan plan = {.address = host};
    for (const std::string& instance : instances) plan.instances.push_back({UniqueId::Random(), instance});
    return cluster_.coordinator().node->StartQuery({UniqueId::Random(), shared, {plan}})->Wait();
  };
  EXPECT_TRUE(Failed(run("\xff", {root}), StatusCode::kInvalidArgument, "cannot read"));
  EXPECT_TRUE(Failed(run(context, {"\xff"}), StatusCode::kInvalidArgument, "cannot read"));
  EXPECT_TRUE(Failed(run(context, {stray.SerializeAsString()}), StatusCode::kInvalidArgument, "does not match"));
  EXPECT_TRUE(Failed(run(context, {root}), StatusCode::kInvalidArgument, "one host"));
  EXPECT_TRUE(Failed(run(context, {root, root, root, root}), StatusCode::kInvalidArgument, "one host"));
}

TEST_F(EngineTest, OnlyAbandonedScratchFoldersAreRemoved) {
  const std::string parent = cluster_.Path("shared");
  for (const char* name : {"/krpcd-scratch-AbC123/spill", "/krpcd-scratch-of-mine"})
    std::filesystem::create_directories(parent + name);
  const ScratchFolder live = ScratchFolder::Make(parent).value();
  const Host restarted(EngineOptions{.scratch_dir = parent});
  EXPECT_FALSE(std::filesystem::exists(parent + "/krpcd-scratch-AbC123"));
  EXPECT_TRUE(std::filesystem::exists(parent + "/krpcd-scratch-of-mine"));
  EXPECT_TRUE(std::filesystem::exists(live.path()));
}

}  // namespace
}  // namespace krpc::exec::test
