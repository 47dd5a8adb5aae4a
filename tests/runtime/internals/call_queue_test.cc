#include "server/call_queue.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <tuple>

#include "call/head.h"

namespace krpc::test {
namespace {

using internal::CallQueue;
using internal::HostedMethod;
using internal::InboundCall;

class CallQueueTest : public testing::Test {
 protected:
  using Ids = std::vector<uintptr_t>;

  // The queue never looks inside a call, so a number stands for one. Gives the losers.
  Ids Push(CallQueue& queue, uintptr_t id, uint64_t caller = 0, size_t bytes = 1, HostedMethod* method = nullptr) {
    queue.Push({reinterpret_cast<InboundCall*>(id), method != nullptr ? method : &plain_, caller, deadline_, bytes});
    Ids losers;
    while (const auto loser = queue.Evict(free_threads_, now_))
      losers.push_back(reinterpret_cast<uintptr_t>(loser->call));
    return losers;
  }

  static Ids Drain(CallQueue& queue) {
    Ids ids;
    while (!queue.empty()) ids.push_back(reinterpret_cast<uintptr_t>(queue.Pop().call));
    return ids;
  }

  HostedMethod plain_;
  size_t free_threads_ = 0;
  TimePoint now_;
  TimePoint deadline_ = kNoDeadline;
};

TEST_F(CallQueueTest, KeepsTheCallsThatGoFirstByPriorityAndThenByTurns) {
  std::array<HostedMethod, 3> methods;
  for (int i = 0; i < 3; ++i) methods[i].options.priority = i - 1;
  std::minstd_rand random(1);
  for (size_t capacity = 0; capacity <= 60; ++capacity) {
    CallQueue queue(capacity, SIZE_MAX);
    std::map<std::pair<int, uint64_t>, int> made;
    std::map<std::tuple<int, int, uintptr_t>, uintptr_t> ranked;
    size_t lost = 0;
    for (uintptr_t id = 1; id <= 60; ++id) {
      HostedMethod& method = methods[random() % 3];
      const uint64_t caller = random() % 4 * (random() % 2);
      const int priority = method.options.priority;
      ranked[{-priority, ++made[{priority, caller}], id}] = id;
      lost += Push(queue, id, caller, 1, &method).size();
    }
    Ids best;
    for (auto next = ranked.begin(); best.size() < capacity; ++next) best.push_back(next->second);
    EXPECT_EQ(Drain(queue), best);
    EXPECT_EQ(lost, 60 - capacity);
  }
}

TEST_F(CallQueueTest, CallersThatKeepComingBackDoNotStarveOneWithABacklog) {
  CallQueue queue(100, SIZE_MAX);
  for (int i = 0; i < 20; ++i) Push(queue, 9, /*caller=*/9);
  Push(queue, 1, /*caller=*/1);
  Push(queue, 2, /*caller=*/2);
  std::map<uintptr_t, int> served;
  for (int i = 0; i < 30; ++i) {
    const auto id = reinterpret_cast<uintptr_t>(queue.Pop().call);
    ++served[id];
    if (id != 9) Push(queue, id, /*caller=*/id);
  }
  EXPECT_EQ(served, (std::map<uintptr_t, int>{{1, 10}, {2, 10}, {9, 10}}));
}

TEST_F(CallQueueTest, CallsThatAFreeThreadWillTakeNeedNoRoom) {
  CallQueue queue(0, 0);
  free_threads_ = 2;
  EXPECT_EQ(Push(queue, 1), Ids{});
  EXPECT_EQ(Push(queue, 2), Ids{});
  EXPECT_EQ(Push(queue, 3), Ids{3});
}

TEST_F(CallQueueTest, AnExpiredCallMakesRoomFirst) {
  CallQueue queue(2, SIZE_MAX);
  deadline_ = now_ + Duration(5);
  Push(queue, 1);
  deadline_ = kNoDeadline;
  Push(queue, 2);
  now_ += Duration(5);
  EXPECT_EQ(Push(queue, 3), Ids{1});
}

TEST_F(CallQueueTest, EvictsUntilItIsUnderItsBytesAndTakesOneCallOfAnySize) {
  CallQueue queue(100, 100);
  Push(queue, 1, /*caller=*/1, 10);
  Push(queue, 2, /*caller=*/1, 10);
  Push(queue, 3, /*caller=*/1, 95);
  EXPECT_EQ(Push(queue, 4, /*caller=*/2, 1000), (Ids{3, 2}));
  EXPECT_EQ(Drain(queue), (Ids{1, 4}));
  EXPECT_EQ(Push(queue, 5), Ids{});
}

TEST_F(CallQueueTest, BulkCallsEvictNoneByTheirBytes) {
  CallQueue queue(100, 100);
  EXPECT_FALSE(queue.is_full_of_bulk());
  for (uintptr_t id = 1; id <= 3; ++id) EXPECT_EQ(Push(queue, id, 0, internal::kBulkBytes), Ids{});
  EXPECT_EQ(Push(queue, 4), Ids{});
  EXPECT_TRUE(queue.is_full_of_bulk());
  EXPECT_EQ(Drain(queue), (Ids{1, 2, 3, 4}));
  EXPECT_FALSE(queue.is_full_of_bulk());
}

TEST_F(CallQueueTest, ReservedRoomIsBoundedInCallsAndBytesAndComesBack) {
  CallQueue queue(0, 0);
  plain_.options = {.reserved_calls = 2, .reserved_bytes = 100};
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Push(queue, 1, 0, 60), Ids{});
    EXPECT_EQ(Push(queue, 2, 0, 41), Ids{2});
    EXPECT_EQ(Push(queue, 3, 0, 40), Ids{});
    EXPECT_EQ(Push(queue, 4, 0, 0), Ids{4});
    EXPECT_EQ(Drain(queue), (Ids{1, 3}));
  }
}

}  // namespace
}  // namespace krpc::test
