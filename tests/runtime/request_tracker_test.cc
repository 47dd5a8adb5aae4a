#include <gtest/gtest.h>
#include <krpc/request_id.h>

namespace krpc::test {
namespace {

TEST(RequestTrackerTest, NumbersRequestsAndAttemptsAndReportsTheLowestUnfinished) {
  RequestTracker tracker;
  const RequestId first = tracker.NewRequest();
  const RequestId second = tracker.NewRequest();
  const RequestId third = tracker.NewRequest();
  EXPECT_EQ(third.seq_no, 2);
  EXPECT_EQ(third.attempt_no, 0);
  tracker.Finish(second);
  EXPECT_EQ(tracker.NextAttempt(third).first_incomplete_seq_no, 0);
  tracker.Finish(first);

  const RequestId retry = tracker.NextAttempt(third);
  EXPECT_EQ(retry.client_id, third.client_id);
  EXPECT_EQ(retry.seq_no, 2);
  EXPECT_EQ(retry.attempt_no, 1);
  EXPECT_EQ(retry.first_incomplete_seq_no, 2);
  EXPECT_NE(RequestTracker().NewRequest().client_id, third.client_id);
}

}  // namespace
}  // namespace krpc::test
