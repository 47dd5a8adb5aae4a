#include "testing/network_fixture.h"

namespace krpc::test {
namespace {

TEST(ManualClockTest, FiresATimerWhenItReachesIt) {
  const auto clock = std::make_shared<ManualClock>();
  Gate fired;
  IoThreads io({.threads = 1, .clock = clock});
  io.RunAfter(1h, [&] { fired.Open(); });
  clock->Advance(1h - Duration(1));
  Settle(io);
  EXPECT_FALSE(fired.is_open());
  clock->Advance(Duration(1));
  fired.Wait();
}

TEST(ManualClockTest, ATimerThatIsNearlyDueLeavesTheThreadsIdle) {
  const auto clock = std::make_shared<ManualClock>();
  Gate fired;
  IoThreads io({.threads = 4, .clock = clock});
  for (int i = 0; i < 4; ++i) io.RunAfter(Duration(1), [&] { fired.Open(); });
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  EXPECT_FALSE(fired.is_open());
  ASSERT_TRUE(clock->RunFor(Duration(1)));
  EXPECT_TRUE(fired.is_open());
}

TEST(ManualClockTest, NeitherGoesBackNorOverflows) {
  ManualClock clock;
  const TimePoint start = clock.Now();
  clock.Advance(-1s);
  EXPECT_EQ(clock.Now(), start);
  clock.Advance(kNoTimeout);
  clock.Advance(1s);
  EXPECT_EQ(clock.Now(), kNoDeadline - Duration(1));
}

}  // namespace
}  // namespace krpc::test
