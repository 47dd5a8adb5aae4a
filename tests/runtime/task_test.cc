#include <gtest/gtest.h>
#include <krpc/io_threads.h>
#include <krpc/task.h>

#include <memory>
#include <stdexcept>

namespace krpc::test {
namespace {

Task<std::unique_ptr<int>> Boxed(int value) {
  if (value < 0) throw std::range_error("negative");
  co_return std::make_unique<int>(value);
}

Task<> Increment(std::shared_ptr<int> count) {
  ++*count;
  co_return;
}

TEST(TaskTest, GivesItsValueOrItsException) {
  EXPECT_EQ(*SyncWait(Boxed(7)), 7);
  EXPECT_THROW(SyncWait(Boxed(-1)), std::range_error);
  EXPECT_NO_THROW(Spawn([]() -> Task<> { co_await Boxed(-1); }()));
}

TEST(TaskTest, RunsOnlyOnceStartedAndIsFreedEitherWay) {
  const auto count = std::make_shared<int>(0);
  std::ignore = Increment(count);
  EXPECT_EQ(*count, 0);
  Spawn(Increment(count));
  EXPECT_EQ(*count, 1);
  EXPECT_EQ(count.use_count(), 1);
}

TEST(TaskTest, ALongLoopOfTasksThatFinishAtOnceDoesNotGrowTheStack) {
  const auto count = std::make_shared<int>(0);
  SyncWait([](std::shared_ptr<int> to) -> Task<> {
    for (int i = 0; i < 100'000; ++i) co_await Increment(to);
  }(count));
  EXPECT_EQ(*count, 100'000);
}

TEST(TaskTest, MayFinishOnAnotherThreadWhileItsAwaiterSuspends) {
  IoThreads io({.threads = 2});
  const auto sum = [](IoThreads& threads) -> Task<int> {
    const auto one = [](IoThreads& on) -> Task<int> { co_return (co_await on.SleepFor({})).ok() ? 1 : 0; };
    int total = 0;
    for (int i = 0; i < 1000; ++i) total += co_await one(threads);
    co_return total;
  };
  EXPECT_EQ(SyncWait(sum(io)), 1000);
}

}  // namespace
}  // namespace krpc::test
