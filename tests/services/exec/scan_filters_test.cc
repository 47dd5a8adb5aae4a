#include <filesystem>

#include "engine_fixture.h"

namespace krpc::exec::test {
namespace {

constexpr auto kBloom = catalog::RuntimeFilterPB::BLOOM;
constexpr auto kMinMax = catalog::RuntimeFilterPB::MIN_MAX;

class ScanFilterTest : public EngineTest {
 protected:
  static constexpr size_t kProbe = 2;

  // Counts the matches of a partitioned join in which NULL equals NULL, so that the filter goes by the coordinator.
  static catalog::QueryPlanPB Join(const catalog::InputPB& probe, const std::string& build, const std::string& type,
                                   catalog::RuntimeFilterPB::Kind kind) {
    const std::string join = "SELECT l.c0 FROM input_0 AS l JOIN input_1 AS r ON l.c0 IS NOT DISTINCT FROM r.c0";
    const std::string cast = "SELECT TRY_CAST(c0 AS " + type + ") AS c0 FROM ";
    catalog::QueryPlanPB plan = Plan({
        Fragment(kSingle, "SELECT count(*) AS c0 FROM input_0", "BIGINT", {Exchange()}),
        SendTo(0, Fragment(kPartitioned, join, type, {Exchange(), BuildOf(3)})),
        SendTo(1, Fragment(kScan, cast + "input_0", type, {Filtered(probe, 0)}), {0}),
        HashBuildFor(1, Fragment(kEachInstance, kAll, type, {Exchange()})),
        SendTo(3, Fragment(kSingle, cast + "(" + build + ") AS build(c0)", type), {0}),
    });
    AddFilter(plan, kind, 3);
    return plan;
  }
};

TEST_F(ScanFilterTest, ABloomFilterDropsRowsBeforeTheyAreSent) {
  RunningQuery query = cluster_.Start(Join(Numbers(50'000), "FROM range(0, 90000, 1000)", "BIGINT", kBloom));
  EXPECT_EQ(Shown(query.Finish()), Lines{"50"});
  EXPECT_EQ(query.Counter(kProbe, counter::kFiltersArrived), 2);
  EXPECT_LT(query.Counter(kProbe, counter::kRowsOut), 100);
  const int64_t dropped = query.Counter(kProbe, counter::kRowsFiltered);
  EXPECT_EQ(dropped + query.Counter(kProbe, counter::kRowsOut), 50'000);
  EXPECT_EQ(cluster_.executor(0).engine->stats().rows_filtered + cluster_.executor(1).engine->stats().rows_filtered,
            dropped);
}

TEST_F(ScanFilterTest, ARangeIsLeftToTheReader) {
  RunningQuery query = cluster_.Start(Join(Numbers(50'000), "VALUES (30000), (30009)", "INTEGER", kMinMax));
  EXPECT_EQ(Shown(query.Finish()), Lines{"2"});
  EXPECT_EQ(query.Counter(kProbe, counter::kRowsOut), 10);
  EXPECT_EQ(query.Counter(kProbe, counter::kRowsFiltered), 0);
}

TEST_F(ScanFilterTest, NoKeyThatMatchesIsDropped) {
  // The last value of each is only in the probe.
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"TINYINT", "'-128', '5', NULL, '6'"},
      {"BIGINT", "'-9223372036854775808', '9223372036854775806', '9223372036854775807'"},
      {"DECIMAL(4,2)", "'-0.05', '0.00', '0.01'"},
      {"DECIMAL(38,38)", "'-0.99999999999999999999999999999999999999', '0.5', '0.6'"},
      {"DOUBLE", "'NaN', '1', '-0.0', NULL, '-1'"},
      {"FLOAT", "'NaN', '1'"},
      {"VARCHAR", "'''', 'é' || chr(0) || 'a', NULL, 'é' || chr(0) || 'b'"},
      {"VARCHAR", "NULL, ''"},
      {"DATE", "'0001-01-01 (BC)', '1969-12-31', '1970-01-01'"},
      {"DATE", "'2000-01-01', 'infinity', '1999-12-31'"},
      {"TIMESTAMP", "'1969-12-31 23:59:59.999999', '2000-01-01', '2000-01-01 00:00:00.000001'"},
      {"BOOLEAN", "'true', 'false'"},
  };
  for (const auto& [type, values] : cases) {
    const std::string list = "CAST([" + values + "] AS VARCHAR[])";
    const catalog::InputPB probe =
        cluster_.Table("probe", ("SELECT CAST(unnest(" + list + ") AS ").append(type) + ") AS k");
    const Lines matches = AskDuckDb("SELECT len(" + list + ") - 1");
    SCOPED_TRACE(values);
    catalog::QueryPlanPB plan = Join(Filtered(probe, 1), "SELECT unnest(array_pop_back(" + list + "))", type, kMinMax);
    AddFilter(plan, kBloom, 3);
    RunningQuery query = cluster_.Start(plan);
    EXPECT_EQ(Shown(query.Finish()), matches);
    EXPECT_EQ(Lines{std::to_string(query.Counter(kProbe, counter::kRowsOut))}, matches);
  }
}

TEST_F(ScanFilterTest, AnEmptyBuildSkipsTheScan) {
  catalog::QueryPlanPB plan = Join(Numbers(100), "FROM range(0)", "BIGINT", kBloom);
  // An outer join waits for the scan, which would fail if it looked for its file.
  plan.mutable_fragments(1)->set_sql("SELECT c0 FROM input_0 LEFT JOIN input_1 USING (c0)");
  ASSERT_TRUE(std::filesystem::remove(cluster_.Path("numbers100")));
  EXPECT_EQ(Shown(cluster_.Run(plan)), Lines{"0"});
}

TEST_F(ScanFilterTest, FiltersThatDoNotFitPassEveryRow) {
  catalog::QueryPlanPB plan = Join(Numbers(5000), "VALUES (1)", "BIGINT", kBloom);
  plan.mutable_filters(0)->set_distinct_keys(1'000'000'000);
  RunningQuery query = cluster_.Start(plan, {.memory_bytes = 30 << 20});
  EXPECT_EQ(Shown(query.Finish()), Lines{"1"});
  EXPECT_EQ(query.Counter(kProbe, counter::kFiltersArrived), 1);
  EXPECT_EQ(query.Counter(kProbe, counter::kRowsFiltered), 0);
}

TEST_F(ScanFilterTest, AScanThatWaitsForAFilterCanBeCancelled) {
  RunningQuery query = cluster_.Start(Join(Numbers(100), "VALUES (1)", "BIGINT", kBloom), {.relays_filters = false});
  WaitUntil("the join is built", [&] { return query.Counter(3, counter::kRowsOut) == 1; });
  query.query.Cancel();
  EXPECT_TRUE(Failed(query.Finish(), StatusCode::kAborted));
  EXPECT_EQ(query.Counter(kProbe, counter::kRowsOut), 0);
}

}  // namespace
}  // namespace krpc::exec::test
