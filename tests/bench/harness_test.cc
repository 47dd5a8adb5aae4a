#include <gtest/gtest.h>

#include "harness/histogram.h"
#include "harness/lane.h"
#include "harness/program.h"

namespace krpc_bench {
namespace {

using std::chrono::steady_clock;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""us;

TEST(HistogramTest, GivesPercentilesOfMergedParts) {
  Histogram odd;
  Histogram all;
  for (uint64_t value = 1; value <= 100; ++value) (value % 2 == 1 ? odd : all).Add(value);
  all.Merge(odd);
  EXPECT_EQ(all.count(), 100U);
  EXPECT_EQ(all.Percentile(0.5), 50);
  EXPECT_EQ(all.Percentile(0.99), 99);
}

TEST(HistogramTest, IsPreciseAtEveryScale) {
  for (uint64_t top = UINT64_MAX; top > 0; top /= 2) {
    for (const uint64_t value : {top, top / 2 + 1, top / 3}) {
      Histogram histogram;
      histogram.Add(value);
      EXPECT_NEAR(histogram.Percentile(0.5), static_cast<double>(value), static_cast<double>(value) * 0.004);
    }
  }
}

TEST(DigestTest, IgnoresCutsButNotContent) {
  const std::string message = *MakePayload(100'000);
  for (const size_t step : {1, 16'384, 99'999}) {
    Digest digest;
    for (size_t at = 0; at < message.size(); at += step) digest.Add(std::string_view{message}.substr(at, step));
    EXPECT_EQ(digest.Finish(), Digest::Of(message));
  }
  EXPECT_NE(Digest::Of(message.substr(1)), Digest::Of(message));
  EXPECT_NE(Digest::Of(std::string(message).replace(40'000, 20'000, 20'000, '\0')), Digest::Of(message));
}

Lane MakeLane(int index, const Load& load, Progress& progress) {
  return {index, load, MakePayload(load.bytes), &progress};
}

TEST(LaneTest, CountsOnlyTheMeasuredPhase) {
  Progress progress(1);
  Lane lane = MakeLane(0, {}, progress);
  for (const Phase at_end : {Phase::kWarmingUp, Phase::kMeasuring, Phase::kDone}) {
    ASSERT_TRUE(lane.Begin());
    progress.phase = at_end;
    lane.End(lane.request());
  }
  EXPECT_FALSE(lane.Begin());
  EXPECT_EQ(lane.nanoseconds().count(), 1U);
}

TEST(LaneTest, DoesNotTimeTheCallsThatAskToBlock) {
  Progress progress(1);
  progress.phase = Phase::kMeasuring;
  Lane lane = MakeLane(0, {.pattern = Pattern::kSomeBlock}, progress);
  for (int i = 0; i < 10'000; ++i) {
    ASSERT_TRUE(lane.Begin());
    lane.End(lane.request());
  }
  EXPECT_NEAR(static_cast<double>(lane.nanoseconds().count()), 9'900, 30);
}

TEST(LaneTest, FillsAFieldWithEachRequest) {
  Progress progress(1);
  Lane lane = MakeLane(0, {}, progress);
  std::string field;
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(lane.Begin());
    EXPECT_NE(field, lane.request());
    lane.Fill(&field);
    EXPECT_EQ(field, lane.request());
  }
}

TEST(LaneTest, HandlersWorkForAsLongAsTheyAreAsked) {
  for (const auto& [pattern, least] : {std::pair(Pattern::kCompute, 50us), std::pair(Pattern::kSleep, 1000us)}) {
    Progress progress(1);
    Lane lane = MakeLane(0, {.pattern = pattern}, progress);
    ASSERT_TRUE(lane.Begin());
    const steady_clock::time_point start = steady_clock::now();
    WorkIfAsked(lane.request());
    EXPECT_GE(steady_clock::now() - start, least);
  }
}

TEST(LaneTest, ALateCallIsTimedFromWhenItWasDue) {
  Progress progress(1);
  progress.phase = Phase::kMeasuring;
  std::call_once(progress.origin_is_set, [&] { progress.origin = steady_clock::now() - 10s; });
  Lane lane = MakeLane(0, {.rate = 1000}, progress);
  ASSERT_TRUE(lane.Begin());
  lane.End(lane.request());
  EXPECT_GT(lane.nanoseconds().Percentile(0.5), 9.9e9);
}

TEST(PaceTest, StartsTheLanesInTurnAndNeverEarly) {
  Progress progress(2);
  const Load load{.in_flight = 2, .rate = 1000};
  std::vector<Lane> lanes = {MakeLane(0, load, progress), MakeLane(1, load, progress)};
  int calls = 0;
  Pace(lanes, [&](Lane& lane) {
    EXPECT_EQ(lane.index(), calls % 2);
    EXPECT_GE(steady_clock::now() - progress.origin, calls * 999us);
    lane.End(lane.request());
    if (++calls == 5) progress.phase = Phase::kDone;
  });
  EXPECT_EQ(calls, 5);
}

TEST(LaneDeathTest, FailsOnAStaleOrMisroutedOrWrongReply) {
  Progress progress(4);
  Lane echo = MakeLane(0, {}, progress);
  Lane other = MakeLane(1, {}, progress);
  Lane put = MakeLane(2, {.method = Method::kPut}, progress);
  Lane get = MakeLane(3, {.method = Method::kGet}, progress);
  ASSERT_TRUE(echo.Begin() && other.Begin() && put.Begin() && get.Begin());
  const testing::ExitedWithCode failure(1);
  EXPECT_EXIT(echo.End(other.request()), failure, "does not match");
  const std::string stale(echo.request().data(), echo.request().size());
  ASSERT_TRUE(echo.Begin());
  EXPECT_EXIT(echo.End(stale), failure, "does not match");
  EXPECT_EXIT(put.End(Digest::Of(put.request().substr(1))), failure, "does not match");
  EXPECT_EXIT(get.End(get.payload()->substr(1)), failure, "does not match");
  EXPECT_EXIT(get.End(Digest()), failure, "does not match");
  get.End(*get.payload());
}

}  // namespace
}  // namespace krpc_bench
