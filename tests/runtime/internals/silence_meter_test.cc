#include "client/silence_meter.h"

#include <gtest/gtest.h>

namespace krpc::test {
namespace {

TEST(SilenceMeterTest, CountsOnlyTimeInWhichTheClientWasLooking) {
  using std::chrono::seconds;
  const auto at = [](int time) { return TimePoint(seconds(time)); };
  internal::SilenceMeter meter(at(0), at(0));
  EXPECT_EQ(meter.Add(at(1), at(1), seconds(1)), seconds(1));
  EXPECT_EQ(meter.Add(at(100), at(100), seconds(1)), seconds(3)) << "the process was paused";
  EXPECT_EQ(meter.Add(at(200), at(100), seconds(1)), seconds(3)) << "its clock jumped";
  EXPECT_EQ(meter.Add(at(200), at(200), seconds(1)), seconds(3)) << "its clock stood still";
}

}  // namespace
}  // namespace krpc::test
