#include <gtest/gtest.h>

#include "io/polling.h"

namespace krpc::test {
namespace {

// How many of `waits` were spun for, if what is awaited is there at once or never.
int WaitsSpunFor(internal::SpinCredit& credit, int waits, bool quick) {
  int spun = 0;
  for (int wait = 0; wait < waits; ++wait) {
    bool looked = false;
    credit.Spin(Duration::zero(), [&] {
      looked = true;
      return quick;
    });
    spun += looked ? 1 : 0;
  }
  return spun;
}

TEST(SpinCreditTest, SpinsOnlyWhileItPaysAndTriesEverMoreRarelyOtherwise) {
  internal::SpinCredit credit([] { return false; });
  EXPECT_EQ(WaitsSpunFor(credit, 16 + 32 + 64 + 128 + 256 + 2 * 512, /*quick=*/false), 7);
  EXPECT_EQ(WaitsSpunFor(credit, 512, /*quick=*/true), 1);
  EXPECT_EQ(WaitsSpunFor(credit, 100, /*quick=*/true), 100);
  EXPECT_EQ(WaitsSpunFor(credit, 30, /*quick=*/false), 8);
}

TEST(SpinCreditTest, StopsWhileOtherThreadsWantTheCoresEvenIfItFindsWork) {
  static bool is_crowded = false;
  internal::SpinCredit credit([] { return is_crowded; });
  EXPECT_EQ(WaitsSpunFor(credit, 115, /*quick=*/true), 100);
  is_crowded = true;
  EXPECT_LT(WaitsSpunFor(credit, 5000, /*quick=*/true), 128);
  is_crowded = false;
  EXPECT_GT(WaitsSpunFor(credit, 1000, /*quick=*/true), 1000 - 512);
}

}  // namespace
}  // namespace krpc::test
