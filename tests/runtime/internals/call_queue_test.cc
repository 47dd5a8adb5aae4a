#include "server/call_queue.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>

namespace krpc::test {
namespace {

using internal::CallQueue;
using internal::HostedMethod;
using internal::InboundCall;

class CallQueueTest : public testing::Test {
 protected:
  using Ids = std::vector<uintptr_t>;

  // The queue never looks inside a call, so a number stands for one. Gives the losers.
  Ids Push(CallQueue& queue, uintptr_t id, int deadline, size_t bytes = 1, HostedMethod* method = nullptr) {
    std::vector<InboundCall*> losers;
    queue.Push({reinterpret_cast<InboundCall*>(id), method != nullptr ? method : &plain_, TimePoint(Duration(deadline)),
                bytes},
               free_threads_, now_, losers);
    Ids ids;
    for (InboundCall* loser : losers) ids.push_back(reinterpret_cast<uintptr_t>(loser));
    return ids;
  }

  static Ids Drain(CallQueue& queue) {
    Ids ids;
    while (!queue.empty()) ids.push_back(reinterpret_cast<uintptr_t>(queue.Pop().call));
    return ids;
  }

  HostedMethod plain_;
  size_t free_threads_ = 0;
  TimePoint now_;
};

TEST_F(CallQueueTest, KeepsTheBestCallsInOrderWhateverTheirArrival) {
  std::array<HostedMethod, 3> methods;
  for (int i = 0; i < 3; ++i) methods[i].options.priority = i - 1;
  std::minstd_rand random(1);
  for (size_t capacity = 0; capacity < 60; ++capacity) {
    CallQueue queue(capacity, SIZE_MAX);
    std::multimap<std::pair<int, int>, uintptr_t> ranked;
    size_t lost = 0;
    for (uintptr_t id = 1; id <= 60; ++id) {
      HostedMethod& method = methods[random() % 3];
      const int deadline = 1 + static_cast<int>(random() % 8);
      ranked.emplace(std::pair(-method.options.priority, deadline), id);
      lost += Push(queue, id, deadline, 1, &method).size();
    }
    Ids best;
    for (auto next = ranked.begin(); best.size() < capacity; ++next) best.push_back(next->second);
    EXPECT_EQ(Drain(queue), best);
    EXPECT_EQ(lost, 60 - capacity);
  }
}

TEST_F(CallQueueTest, CallsThatAFreeThreadWillTakeNeedNoRoom) {
  CallQueue queue(0, 0);
  free_threads_ = 2;
  EXPECT_EQ(Push(queue, 1, 9), Ids{});
  EXPECT_EQ(Push(queue, 2, 9), Ids{});
  EXPECT_EQ(Push(queue, 3, 9), Ids{3});
}

TEST_F(CallQueueTest, AnExpiredCallMakesRoomFirst) {
  CallQueue queue(2, SIZE_MAX);
  Push(queue, 1, 5);
  Push(queue, 2, 20);
  now_ += Duration(5);
  EXPECT_EQ(Push(queue, 3, 30), Ids{1});
}

TEST_F(CallQueueTest, EvictsUntilItIsUnderItsBytesAndTakesOneCallOfAnySize) {
  CallQueue queue(100, 100);
  Push(queue, 1, 9, 10);
  Push(queue, 2, 8, 10);
  Push(queue, 3, 7, 95);
  EXPECT_EQ(Push(queue, 4, 6, 1000), (Ids{1, 2}));
  EXPECT_EQ(Drain(queue), (Ids{4, 3}));
  EXPECT_EQ(Push(queue, 5, 9), Ids{});
}

TEST_F(CallQueueTest, ReservedRoomIsBoundedInCallsAndBytesAndComesBack) {
  CallQueue queue(0, 0);
  plain_.options = {.reserved_calls = 2, .reserved_bytes = 100};
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Push(queue, 1, 9, 60), Ids{});
    EXPECT_EQ(Push(queue, 2, 1, 41), Ids{2});
    EXPECT_EQ(Push(queue, 3, 5, 40), Ids{});
    EXPECT_EQ(Push(queue, 4, 1, 0), Ids{4});
    EXPECT_EQ(Drain(queue), (Ids{3, 1}));
  }
}

}  // namespace
}  // namespace krpc::test
