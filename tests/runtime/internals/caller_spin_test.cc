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
  internal::SpinCredit credit;
  EXPECT_EQ(WaitsSpunFor(credit, 16 + 32 + 64 + 128 + 256 + 2 * 512, /*quick=*/false), 7);
  EXPECT_EQ(WaitsSpunFor(credit, 512, /*quick=*/true), 1);
  EXPECT_EQ(WaitsSpunFor(credit, 100, /*quick=*/true), 100);
  EXPECT_EQ(WaitsSpunFor(credit, 30, /*quick=*/false), 8);
}

}  // namespace
}  // namespace krpc::test
