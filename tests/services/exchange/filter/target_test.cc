#include <krpc/task_group.h>

#include <future>
#include <thread>

#include "exchange/filter/support.h"

namespace krpc::test {
namespace {

using namespace std::chrono_literals;

class FilterTargetTest : public FilterClusterTest {
 protected:
  FilterTargetTest() {
    Boot(1);
    spec_ = SpecOf(FilterKind::kMinMax);
    Start({0}, {0});
  }

  // Whether the filter had arrived when a wait, which `end_it` must end, was over.
  bool WaitThrough(const std::function<void()>& end_it, const std::stop_token& stop = {}) {
    auto waiting = std::async(std::launch::async, [target = Target(0), stop] { return target.Wait(stop); });
    EXPECT_EQ(waiting.wait_for(20ms), std::future_status::timeout);
    end_it();
    const bool ended = waiting.wait_for(kPatience) == std::future_status::ready;
    EXPECT_TRUE(ended);
    if (!ended) queries_.clear();
    return waiting.get() != nullptr;
  }
};

TEST_F(FilterTargetTest, WaitEndsASecondAfterRegistrationAndALateFilterApplies) {
  clock_->Advance(999ms);
  EXPECT_FALSE(WaitThrough([&] { clock_->Advance(1ms); }));
  const exchange::FilterTarget target = Target(0);
  EXPECT_EQ(Verdicts(target, KeysOf({1, 2})), "11");
  EXPECT_FALSE(target.GetStats().arrived);
  Produce(0, {1});
  EXPECT_EQ(Verdicts(target, KeysOf({1, 2})), "10");
  EXPECT_EQ(target.GetStats().arrived_after, 1s);
}

TEST_F(FilterTargetTest, WaitEndsOnArrivalStopCancelAndDrop) {
  std::stop_source stop;
  EXPECT_FALSE(WaitThrough([&] { stop.request_stop(); }, stop.get_token()));
  EXPECT_TRUE(WaitThrough([&] { Produce(0, {1}); }));
  Start({0}, {0});
  EXPECT_FALSE(WaitThrough([&] { queries_.at(0).Cancel(); }));
  Start({0}, {0});
  EXPECT_FALSE(WaitThrough([&] { queries_.clear(); }));
  Start({0}, {0});
  EXPECT_FALSE(WaitThrough([&] { hosts_.clear(); }));
  Produce(0, {1});
  EXPECT_EQ(Target(0).Poll(), nullptr);
}

TEST_F(FilterTargetTest, NoWaitBeginsOnceTooManyWakersAreKept) {
  const auto target = Target(0);
  for (int i = 0; i < 10'000; ++i) ASSERT_FALSE(target.TryWait([] {}));
  EXPECT_TRUE(target.TryWait([] {}));
  EXPECT_EQ(target.Wait(), nullptr);
}

TEST_F(FilterTargetTest, TryWaitRunsEachWakerWhenTheWaitIsOver) {
  const auto woken = std::make_shared<Mailbox<int>>();
  for (const int scan : {1, 2}) EXPECT_FALSE(Target(0).TryWait([woken, scan] { woken->Push(scan); }));
  clock_->Advance(1s);
  for (const int scan : {1, 2}) EXPECT_EQ(woken->Pop(), scan);
  EXPECT_TRUE(Target(0).TryWait({}));
  EXPECT_EQ(Target(0).Poll(), nullptr);
}

TEST_F(FilterTargetTest, AwaitEndsOnStopAndOnArrival) {
  Mailbox<bool> arrived;
  const auto scan = [&]() -> Task<> {
    const std::shared_ptr<const RuntimeFilter> filter = co_await Target(0).WaitAsync();
    arrived.Push(filter != nullptr);
  };
  TaskGroup stopped(network_.io_threads());
  stopped.Spawn(scan);
  krpc::Spawn(scan());  // It is suspended when this returns.
  stopped.Stop();
  EXPECT_FALSE(arrived.Pop());
  Produce(0, {1});
  EXPECT_TRUE(arrived.Pop());
}

TEST_F(FilterTargetTest, WaitDoesNotBlockAnIoThread) {
  Mailbox<bool> arrived;
  network_.io_threads()->Execute([&arrived, target = Target(0)] { arrived.Push(target.Wait() != nullptr); });
  EXPECT_FALSE(arrived.Pop());
}

TEST_F(FilterTargetTest, ChecksStopWhenTheyRejectUnderATenth) {
  const exchange::FilterTarget target = Target(0);
  for (int batch = 0; batch < 20; ++batch) Verdicts(target, KeysOf({1}));  // Not counted, as there is no filter.
  Produce(0, {1, 100});
  for (int batch = 0; batch < 32; ++batch) EXPECT_EQ(Verdicts(target, KeysOf(Sequence(0, 10)))[0], '0');
  for (int batch = 0; batch < 16; ++batch) EXPECT_EQ(Verdicts(target, KeysOf(Sequence(0, 11)))[0], '0');
  EXPECT_EQ(Verdicts(target, KeysOf({0})), "1");
  EXPECT_TRUE(target.GetStats().switched_off);
  EXPECT_EQ(target.GetStats().rows_checked, 32U * 10 + 16 * 11);
  EXPECT_EQ(target.GetStats().rows_rejected, 48U);
  EXPECT_EQ(Verdicts(Target(0), KeysOf({0})), "0") << "another scan decides for itself";
}

TEST_F(FilterTargetTest, KeysOfAnotherTypePassAndAreReported) {
  Produce(0, {1});
  const exchange::FilterTarget target = Target(0);
  const int32_t narrow[] = {1, 2};
  EXPECT_EQ(Verdicts(target, Keys("i", 2, {.values = narrow})), "11");
  EXPECT_TRUE(Failed(target.GetStats().mismatch, StatusCode::kInvalidArgument, "format \"i\", not \"l\""));
}

TEST_F(FilterTargetTest, ThreadsProduceAndScanAtOnce) {
  spec_ = SpecOf(FilterKind::kBloom);
  Start({0, 0, 0, 0}, {0});
  const exchange::FilterTarget target = Target(0);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int64_t producer = 0; producer < 4; ++producer) {
    threads.emplace_back([&, producer] {
      Produce(producer, {producer});
      EXPECT_EQ(Verdicts(target, KeysOf({0, 1, 2, 3, 4})).substr(0, 4), "1111");
      EXPECT_NE(target.Wait(), nullptr);
      EXPECT_EQ(Verdicts(target, KeysOf({0, 1, 2, 3, 4})), "11110");
    });
  }
}

}  // namespace
}  // namespace krpc::test
