#include <gmock/gmock.h>
#include <krpc/coroutines.h>

#include <random>
#include <stdexcept>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using testing::ElementsAre;

class CoroutineToolsTest : public RpcTest {
 protected:
  // Runs `task` in the background while the clock moves. Gives its result, and sets `took_`.
  template <typename T>
  T Finish(Task<T> task) {
    const TimePoint start = clock_->Now();
    Mailbox<T> result;
    TaskGroup group(io_);
    group.Spawn([&]() -> Task<> { result.Push(co_await task); });
    EXPECT_TRUE(clock_->RunUntil([&] { return result.size() > 0; }, 1h));
    took_ = clock_->Now() - start;
    return result.Pop();
  }

  // After `seconds`, gives that number, or a failure if it is negative.
  Task<Result<int>> Slowly(int seconds) {
    KRPC_CO_RETURN_IF_ERROR(co_await io_->SleepFor(std::abs(seconds) * 1s));
    ++finished_;
    if (seconds < 0) co_return Status::NotFound(std::to_string(seconds));
    co_return seconds;
  }

  std::vector<Task<Result<int>>> Each(const std::vector<int>& seconds) {
    std::vector<Task<Result<int>>> tasks;
    for (const int each : seconds) tasks.push_back(Slowly(each));
    return tasks;
  }

  static std::vector<std::string> Texts(const std::vector<Result<int>>& results) {
    std::vector<std::string> texts;
    for (const Result<int>& result : results) {
      texts.push_back(result.ok() ? std::to_string(*result) : std::string(ToString(result.status().code())));
    }
    return texts;
  }

  std::shared_ptr<IoThreads> io_ = NewIoThreads();
  Duration took_{};
  std::atomic<int> finished_ = 0;
};

TEST_F(CoroutineToolsTest, WhenAllRunsThemAtOnceAndKeepsTheirOrder) {
  EXPECT_THAT(Texts(Finish(WhenAll(Each({3, -1, 2})))), ElementsAre("3", "Not found", "2"));
  EXPECT_EQ(took_, 3s);
  EXPECT_TRUE(Finish(WhenAll(Each({}))).empty());

  Task<Result<int>> variable = Slowly(2);
  const auto boxed = []() -> Task<std::unique_ptr<int>> { co_return std::make_unique<int>(7); };
  const auto nothing = []() -> Task<> { co_return; };
  const auto all = Finish(WhenAll(variable, boxed(), nothing()));
  EXPECT_EQ(*std::get<0>(all) + *std::get<1>(all), 9);
}

TEST_F(CoroutineToolsTest, AnExceptionStopsTheOthersAndPassesOnOnceTheyHaveEnded) {
  const auto thrower = []() -> Task<> {
    throw std::range_error("boom");
    co_return;
  };
  Status slept;
  const auto sleeper = [&]() -> Task<> { slept = co_await io_->SleepFor(1h); };
  EXPECT_THROW(SyncWait(WhenAll(sleeper(), thrower())), std::range_error);
  EXPECT_TRUE(slept.IsAborted());
}

TEST_F(CoroutineToolsTest, WhenAnyStopsTheRestAndCancelsTheirCalls) {
  const auto first = Finish(WhenAny(Each({3, -1, 2})));
  EXPECT_EQ(first.index, 1);
  EXPECT_THAT(Texts(first.results), ElementsAre("Aborted", "Not found", "Aborted"));
  EXPECT_EQ(took_, 1s);

  Start();
  const auto [index, results] = Finish(WhenAny(proxy_->HoldAsync(Text()), Slowly(1)));
  EXPECT_EQ(index, 1);
  EXPECT_TRUE(Failed(std::get<0>(results), StatusCode::kAborted, Execution::kMayHaveRun));
  EXPECT_TRUE(service_->held.Pop()->caller_status().IsAborted());
}

TEST_F(CoroutineToolsTest, AQuorumEndsAsSoonAsItsOutcomeIsKnown) {
  EXPECT_THAT(Texts(*Finish(WhenQuorum(2, Each({9, -1, 3, 2})))), ElementsAre("Aborted", "Not found", "3", "2"));
  EXPECT_EQ(took_, 3s);
  EXPECT_EQ(Finish(WhenQuorum(2, Each({9, -2, -1}))).status().ToString(),
            "Service unavailable: no quorum of 2 among 3: Not found: -1; Not found: -2");
  EXPECT_EQ(took_, 2s);
  EXPECT_TRUE(Failed(Finish(WhenQuorum(2, Each({1}))), StatusCode::kServiceUnavailable, "2 among 1"));
  EXPECT_TRUE(Succeeded(Finish(WhenQuorum(0, Each({1})))));
  EXPECT_EQ(took_, 0s);
}

TEST_F(CoroutineToolsTest, TheRestOfAQuorumCanBeLeftToRunEvenPastATimeLimit) {
  EXPECT_THAT(Texts(*Finish(WhenQuorum(1, Each({5, 1}), Rest::kLeave))), ElementsAre("Incomplete", "1"));
  EXPECT_TRUE(Failed(Finish(WithTimeout(*io_, 1s, WhenQuorum(1, Each({5}), Rest::kLeave))), StatusCode::kTimedOut));
  EXPECT_EQ(finished_, 1);
  ASSERT_TRUE(clock_->RunFor(4s));
  EXPECT_EQ(finished_, 3);
}

TEST_F(CoroutineToolsTest, ATimeLimitKeepsWhatEndedInTime) {
  EXPECT_EQ(*Finish(WithTimeout(*io_, 2s, Slowly(1))), 1);
  EXPECT_THAT(Texts(Finish(WithTimeout(*io_, 3s, WhenAll(Each({1, 9, -2}))))),
              ElementsAre("1", "Timed out", "Not found"));
  EXPECT_EQ(took_, 3s);
  EXPECT_TRUE(std::get<0>(Finish(WithTimeout(*io_, 1s, WhenAny(Slowly(2)))).results).status().IsTimedOut());
  EXPECT_TRUE(Failed(Finish(WithTimeout(*io_, 1s, WithTimeout(*io_, 5s, Slowly(9)))), StatusCode::kTimedOut, "1 s"));

  const auto plain = [&](int seconds) -> Task<int> { co_return (co_await Slowly(seconds)).ok() ? 1 : 0; };
  EXPECT_EQ(*Finish(WithTimeout(*io_, 2s, plain(1))), 1);
  EXPECT_TRUE(Failed(Finish(WithTimeout(*io_, 2s, plain(3))), StatusCode::kTimedOut));
  const auto nothing = [&]() -> Task<> { std::ignore = co_await Slowly(3); };
  EXPECT_TRUE(Failed(Finish(WithTimeout(*io_, 2s, nothing())), StatusCode::kTimedOut));
}

TEST_F(CoroutineToolsTest, ATokenStopsAWaitBeforeOrDuringIt) {
  std::stop_source source;
  io_->RunAfter(2s, [source]() mutable { source.request_stop(); });
  EXPECT_TRUE(Failed(Finish(WithStopToken(source.get_token(), io_->SleepFor(9s))), StatusCode::kAborted));
  EXPECT_EQ(took_, 2s);
  Event set;
  set.Set();
  EXPECT_TRUE(Failed(SyncWait(WithStopToken(source.get_token(), set.Wait())), StatusCode::kAborted));
  EXPECT_TRUE(SyncWait(WithStopToken(source.get_token(), CurrentStopToken())).stop_requested());
}

TEST_F(CoroutineToolsTest, AnEventsWaitCountsFromItsCall) {
  std::optional<Event> event(std::in_place);
  const auto passes = [&](Task<Status> wait) { return Finish(WithTimeout(*io_, 1s, std::move(wait))).ok(); };
  Task<Status> before = event->Wait();
  event->NotifyAll();
  EXPECT_FALSE(passes(event->Wait()));
  EXPECT_TRUE(passes(std::move(before)));
  event->Set();
  Task<Status> while_set = event->Wait();
  event->Reset();
  EXPECT_TRUE(passes(std::move(while_set)));
  EXPECT_FALSE(passes(event->Wait()));

  Task<Status> late = event->Wait();
  io_->RunAfter(1s, [&event] { event.reset(); });
  EXPECT_TRUE(Failed(Finish(event->Wait()), StatusCode::kAborted, "destroyed"));
  EXPECT_TRUE(Failed(SyncWait(std::move(late)), StatusCode::kAborted, "destroyed"));
}

TEST_F(CoroutineToolsTest, ASemaphoreServesALongLineInOrderWithoutGrowingTheStack) {
  Semaphore semaphore(1);
  std::optional permit(SyncWait(semaphore.Acquire()));
  EXPECT_TRUE(Failed(Finish(WithTimeout(*io_, 1s, semaphore.Acquire())), StatusCode::kTimedOut));
  int served = 0;
  const auto take_turn = [&](int place) -> Task<> {
    const Result<Semaphore::Permit> own = co_await semaphore.Acquire();
    if (served == place) ++served;
  };
  for (int place = 0; place < 20'000; ++place) Spawn(take_turn(place));
  EXPECT_EQ(served, 0);
  permit.reset();
  EXPECT_EQ(served, 20'000);
}

TEST_F(CoroutineToolsTest, NoPermitIsLostOrSharedWhenWaitsTimeOutAsTheySucceed) {
  const auto io = std::make_shared<IoThreads>(IoOptions{.threads = 2});
  Semaphore semaphore(2);
  std::atomic<int> inside = 0;
  TaskGroup group(io);
  for (unsigned seed = 1; seed <= 8; ++seed) {
    group.Spawn([&, seed]() -> Task<Status> {
      std::minstd_rand random(seed);
      for (int i = 0; i < 200; ++i) {
        const auto permit = co_await WithTimeout(*io, std::chrono::microseconds(random() % 50), semaphore.Acquire());
        if (!permit.ok()) continue;
        if (++inside > 2) co_return Status::IllegalState("too many");
        co_await ResumeOn(*io);
        --inside;
      }
      co_return Status::OK();
    });
  }
  EXPECT_TRUE(Succeeded(group.Join()));
  const auto three =
      Finish(WithTimeout(*io_, 1s, WhenAll(semaphore.Acquire(), semaphore.Acquire(), semaphore.Acquire())));
  EXPECT_TRUE(std::get<0>(three).ok() && std::get<1>(three).ok() && !std::get<2>(three).ok());
}

TEST_F(CoroutineToolsTest, AGroupGivesItsFirstFailureAndStopsItsLoops) {
  TaskGroup group(io_);
  group.Spawn([this]() -> Task<Status> {
    while (true) KRPC_CO_RETURN_IF_ERROR((co_await Slowly(1)).status());
  });
  group.Spawn([this]() -> Task<Status> { co_return (co_await Slowly(-2)).status(); });
  group.Spawn([&]() -> Task<> { EXPECT_TRUE(Failed(co_await group.JoinAsync(), StatusCode::kIllegalState)); });
  ASSERT_TRUE(clock_->RunFor(5s));
  EXPECT_EQ(finished_, 5 + 1);
  EXPECT_TRUE(Failed(Finish(WithTimeout(*io_, 1500ms, group.JoinAsync())), StatusCode::kNotFound));
  EXPECT_EQ(finished_, 6 + 1);

  TaskGroup stopped(io_);
  stopped.Stop();
  stopped.Spawn(io_->SleepFor(1h));
  EXPECT_TRUE(Succeeded(stopped.Join()));
}

TEST_F(CoroutineToolsTest, ATaskMayOwnItsGroup) {
  auto group = std::make_shared<TaskGroup>(io_);
  Status slept;
  group->Spawn([&]() -> Task<> { slept = co_await io_->SleepFor(1h); });
  group->Spawn([this, group]() -> Task<> { std::ignore = co_await Slowly(1); });
  const std::weak_ptr<TaskGroup> weak = std::exchange(group, nullptr);
  ASSERT_TRUE(clock_->RunFor(1s));
  Settle(*io_);
  EXPECT_TRUE(weak.expired());
  EXPECT_TRUE(slept.IsAborted());
}

TEST_F(CoroutineToolsTest, TheClockWaitsForTheApplicationsOwnThreadsBetweenSteps) {
  Start();
  std::jthread caller([this] {
    for (int i = 0; i < 3; ++i) finished_ += proxy_->Hold(Text(), {.timeout = 10s}).status().IsTimedOut() ? 1 : 0;
  });
  EXPECT_FALSE(clock_->RunUntil([this] { return finished_ == 3; }, 29s));
  EXPECT_EQ(finished_, 2);
  EXPECT_EQ(service_->held.size(), 3);
  ASSERT_TRUE(clock_->RunFor(1s));
  EXPECT_EQ(finished_, 3);
  while (service_->held.size() > 0) service_->held.Pop()->RespondSuccess();
}

}  // namespace
}  // namespace krpc::test
