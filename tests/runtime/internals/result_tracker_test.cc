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
  Verdict Begin(const RequestId& id) { return tracker_.Begin("user", id, nullptr, now_).verdict; }

  // Gives how many attempts had joined.
  size_t Finish(const RequestId& id, size_t response_bytes = 1) {
    return tracker_.Finish("user", id, std::make_shared<std::string>(response_bytes, 'r'), now_).size();
  }

  void RunRequest(const RequestId& id, size_t response_bytes = 1) {
    ASSERT_EQ(Begin(id), Verdict::kRun);
    Finish(id, response_bytes);
  }

  ResultTracker tracker_{{.result_lifetime = Duration(10), .client_lifetime = Duration(100), .max_bytes = 100'000}};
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

TEST_F(ResultTrackerTest, AFloodOfSendersTurnsAwayNewOnesAndForgetsNone) {
  RunRequest({"old"});
  int senders = 0;
  for (; Begin({std::to_string(senders)}) == Verdict::kRun; ++senders) {
    Finish({std::to_string(senders)});
    ASSERT_LT(senders, 1000);
  }
  EXPECT_EQ(Begin({"new"}), Verdict::kFull);
  EXPECT_NE(Begin({"old"}), Verdict::kRun);
  now_ += Duration(100);
  EXPECT_EQ(Begin({"new"}), Verdict::kRun);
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
