#include "server/handler_cost.h"

#include <gtest/gtest.h>

namespace krpc::test {
namespace {

using std::chrono::microseconds;

// Whether the method is quick after some hundreds of such calls.
bool BecomesQuick(internal::HandlerCost& cost, Duration elapsed, Duration computing, bool sleeps) {
  for (int call = 0; call < 400; ++call) {
    if (cost.wants_probe()) cost.AddProbe(computing, sleeps);
    cost.Add(elapsed);
  }
  return cost.is_quick();
}

TEST(HandlerCostTest, ABriefMethodIsQuickOnlyWhileItComputes) {
  internal::HandlerCost cost;
  EXPECT_TRUE(BecomesQuick(cost, microseconds(80), microseconds(50), /*sleeps=*/false));
  EXPECT_FALSE(cost.is_trivial());
  EXPECT_FALSE(BecomesQuick(cost, microseconds(80), microseconds(5), /*sleeps=*/true));
  EXPECT_TRUE(BecomesQuick(cost, microseconds(80), microseconds(50), /*sleeps=*/false));
  EXPECT_FALSE(BecomesQuick(cost, microseconds(200), microseconds(200), /*sleeps=*/false));
  EXPECT_TRUE(BecomesQuick(cost, microseconds(80), microseconds(50), /*sleeps=*/false));
  cost.NoteStall(/*was_blocked=*/false);
  EXPECT_FALSE(cost.is_quick());
}

TEST(HandlerCostTest, ATrivialMethodIsForgivenOneLongCallButNotTwoInARow) {
  internal::HandlerCost cost;
  ASSERT_TRUE(BecomesQuick(cost, microseconds(2), microseconds(2), /*sleeps=*/true));
  cost.Add(microseconds(3000));
  EXPECT_TRUE(cost.is_quick());
  cost.Add(microseconds(3000));
  EXPECT_FALSE(cost.is_quick());
}

}  // namespace
}  // namespace krpc::test
