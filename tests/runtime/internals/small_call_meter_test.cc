#include "client/small_call_meter.h"

#include <gtest/gtest.h>

namespace krpc::test {
namespace {

class SmallCallMeterTest : public testing::Test {
 protected:
  // Whether small calls are frequent after a hundred that are so far apart.
  bool AreFrequentEvery(Duration gap) {
    for (int call = 0; call < 100; ++call) {
      now += gap;
      meter_.NoteCall([] { return now; });
    }
    return meter_.AreFrequent(now);
  }

  static inline TimePoint now = TimePoint() + std::chrono::hours(1);
  internal::SmallCallMeter meter_;
};

TEST_F(SmallCallMeterTest, CallsAreFrequentFromAThousandASecondAndUntilSoonAfterTheyStop) {
  EXPECT_FALSE(AreFrequentEvery(std::chrono::milliseconds(2)));
  EXPECT_TRUE(AreFrequentEvery(std::chrono::microseconds(500)));
  EXPECT_TRUE(AreFrequentEvery(std::chrono::microseconds(10)));
  EXPECT_FALSE(meter_.AreFrequent(now + std::chrono::milliseconds(40)));
  EXPECT_FALSE(AreFrequentEvery(std::chrono::milliseconds(2)));
}

}  // namespace
}  // namespace krpc::test
