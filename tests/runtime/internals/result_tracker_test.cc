#include "server/result_tracker.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace krpc::test {
namespace {

using internal::ResultTracker;
using Verdict = ResultTracker::Verdict;

class ResultTrackerTest : public testing::Test {
 protected:
  Verdict Begin(const RequestId& id, std::optional<uint64_t> earlier_attempt_micros = {}) {
    return tracker_.Begin("user", {id, earlier_attempt_micros}, nullptr, now_).verdict;
  }

  // Gives how many attempts had joined.
  size_t Finish(const RequestId& id, size_t response_bytes = 1, bool is_error = false) {
    const ResultTracker::Answer answer{.body = std::string(response_bytes, 'r'), .handler_failed = is_error};
    return tracker_.Finish("user", id, std::make_shared<ResultTracker::Answer>(answer), now_).size();
  }

  void RunRequest(const RequestId& id, size_t response_bytes = 1) {
    ASSERT_EQ(Begin(id), Verdict::kRun);
    Finish(id, response_bytes);
  }

  ResultTracker tracker_{{.result_lifetime = Duration(10), .client_lifetime = Duration(100), .max_bytes = 100'000},
                         TimePoint()};
  TimePoint now_;
};

TEST_F(ResultTrackerTest, OnlyDroppingARecordRaisesTheFloor) {
  EXPECT_EQ(Begin({"new", 3, 5}), Verdict::kStale);
  RunRequest({"c", 0, 0});
  RunRequest({"c", 5, 5});
  EXPECT_EQ(Begin({"c", 0, 0}), Verdict::kStale);
  EXPECT_EQ(Begin({"c", 3, 3}), Verdict::kRun);
}

TEST_F(ResultTrackerTest, ARequestThatIsStillKnownIsNotStaleWhenALaterOneIsDropped) {
  ASSERT_EQ(Begin({"c", 0}), Verdict::kRun);
  RunRequest({"c", 1}, 200'000);
  EXPECT_EQ(Begin({"c", 1}), Verdict::kStale);
  EXPECT_EQ(Begin({"c", 0}), Verdict::kJoined);
}

TEST_F(ResultTrackerTest, ARunningRequestSurvivesAcknowledgementAndTime) {
  EXPECT_EQ(Begin({"c", 0, 0}), Verdict::kRun);
  RunRequest({"c", 1, 1});
  now_ += Duration(1000);
  RunRequest({"other", 0, 0});
  EXPECT_NE(Begin({"c", 0, 0}), Verdict::kRun);
  Finish({"c", 0, 0});
  EXPECT_NE(Begin({"c", 0, 0}), Verdict::kRun);
}

TEST_F(ResultTrackerTest, AttemptsJoinTheOneThatIsRunning) {
  EXPECT_EQ(Begin({"c"}), Verdict::kRun);
  EXPECT_EQ(Begin({"c"}), Verdict::kJoined);
  EXPECT_EQ(Begin({"c"}), Verdict::kJoined);
  EXPECT_EQ(Finish({"c"}), 2);
}

TEST_F(ResultTrackerTest, EachUseRenewsAResult) {
  RunRequest({"c"});
  for (int i = 0; i < 20; ++i) {
    now_ += Duration(9);
    EXPECT_EQ(Begin({"c"}), Verdict::kStored);
  }
  now_ += Duration(10);
  EXPECT_EQ(Begin({"c"}), Verdict::kStale);
}

TEST_F(ResultTrackerTest, OverItsBytesTheResultUnusedForLongestGoesStale) {
  RunRequest({"a"}, 40'000);
  RunRequest({"b"}, 40'000);
  EXPECT_EQ(Begin({"a"}), Verdict::kStored);
  RunRequest({"c"}, 40'000);
  EXPECT_EQ(Begin({"a"}), Verdict::kStored);
  EXPECT_EQ(Begin({"b"}), Verdict::kStale);
}

TEST_F(ResultTrackerTest, AFirstAttemptIsNotStaleHoweverManyLaterResultsAreDropped) {
  for (int64_t seq_no = 1; seq_no < 5000; ++seq_no) RunRequest({"c", seq_no}, 10'000);
  EXPECT_EQ(Begin({"c", 1}), Verdict::kStale);
  EXPECT_EQ(Begin({"c", 0}), Verdict::kRun);
}

TEST_F(ResultTrackerTest, AResultThatCanNeverFitPushesNoOtherOut) {
  RunRequest({"a"});
  RunRequest({"b"}, 200'000);
  EXPECT_EQ(Begin({"a"}), Verdict::kStored);
  EXPECT_EQ(Begin({"b"}), Verdict::kStale);
}

TEST_F(ResultTrackerTest, AFloodOfSendersTurnsNoneAwayAndRunsNoRetryTwice) {
  const uint64_t sent = tracker_.MicrosAt(now_);
  RunRequest({"old"});
  RunRequest({"old Kudu"});
  ASSERT_EQ(Begin({"running"}), Verdict::kRun);
  for (int sender = 0; sender < 400; ++sender) RunRequest({std::to_string(sender)});
  EXPECT_EQ(Begin({"running", 0, 0, 1}), Verdict::kJoined);

  EXPECT_EQ(Begin({"old", 1, 0, 0}), Verdict::kRun);
  EXPECT_EQ(Begin({"old", 0, 0, 1}, sent), Verdict::kStale);
  EXPECT_EQ(Begin({"old Kudu", 0, 0, 1}), Verdict::kStale);
  // Kudu's Java client numbers its attempts from 1.
  EXPECT_EQ(Begin({"old Kudu", 1, 0, 1}), Verdict::kRun);
  EXPECT_EQ(Begin({"new Java", 0, 0, 1}), Verdict::kRun);
  EXPECT_EQ(Begin({"was refused as busy", 0, 0, 1}, 0), Verdict::kRun);
  EXPECT_EQ(Begin({"was lost since", 0, 0, 1}, sent + 1), Verdict::kRun);
}

TEST_F(ResultTrackerTest, AFailureIsRepeatedToOneWhoMissedItAndRunAgainForOneWhoSawIt) {
  ASSERT_EQ(Begin({"c", 0, 0, 1}), Verdict::kRun);
  Finish({"c"}, 1, /*is_error=*/true);
  EXPECT_EQ(Begin({"c", 0, 0, 0}), Verdict::kStored) << "it was overtaken";
  EXPECT_EQ(Begin({"c", 0, 0, 2}, tracker_.MicrosAt(now_)), Verdict::kStored);
  EXPECT_EQ(Begin({"c", 0, 0, 3}, 0), Verdict::kRun);
}

TEST_F(ResultTrackerTest, NoRequestSucceedsTwiceWhileItsSenderIsKnown) {
  std::minstd_rand random(1);
  std::set<int64_t> begun;
  std::vector<RequestId> running;
  for (int step = 0; step < 5000; ++step) {
    now_ += Duration(random() % 2);
    const auto near = [&] { return step / 10 - static_cast<int64_t>(random() % 10); };
    const RequestId id{"c", step % 100 == 99 ? INT64_MAX : near(), near() - 5};
    if (Begin(id) == Verdict::kRun) {
      ASSERT_TRUE(begun.insert(id.seq_no).second) << "at step " << step;
      running.push_back(id);
    }
    if (!running.empty() && random() % 4 == 0) {
      std::swap(running[random() % running.size()], running.back());
      Finish(running.back(), random() % 50'000);
      running.pop_back();
    }
  }
  EXPECT_GT(begun.size(), 100);
}

}  // namespace
}  // namespace krpc::test
