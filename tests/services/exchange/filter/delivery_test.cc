#include <random>

#include "exchange/filter/support.h"

namespace krpc::test {
namespace {

using namespace std::chrono_literals;
using FilterDeliveryTest = FilterClusterTest;

TEST_F(FilterDeliveryTest, HostsMergeFirstAndOnlyTargetsGetTheWhole) {
  Boot(4);
  for (const FilterKind kind : kFilterKinds) {
    const uint64_t before = Stats(0).sent;
    spec_ = SpecOf(kind);
    Start({1, 1, 2}, {2, 3});
    Produce(0, {10});
    Produce(0, {99});
    EXPECT_EQ(Stats(1).sent, before / 2);
    Produce(2, {30});
    Produce(1, {20});
    for (const size_t host : {2, 3}) EXPECT_EQ(Verdicts(Arrived(host), KeysOf({9, 10, 20, 30, 99})), "01110");
    EXPECT_EQ(Stats(1).sent, before / 2 + 1);
    EXPECT_EQ(Stats(0).sent, before + 2);
  }
}

// IMPALA-9154. Each host has one worker.
TEST_F(FilterDeliveryTest, CoordinatorPublishesToItselfWithNoCall) {
  Boot(2);
  Start({0, 1}, {0, 1});
  Produce(0, {1});
  Produce(1, {2});
  for (const size_t host : {0, 1}) EXPECT_EQ(Verdicts(Arrived(host), KeysOf({1, 2, 3})), "110");
  EXPECT_EQ(Stats(0).sent, 1U);
}

TEST_F(FilterDeliveryTest, BroadcastJoinServesItsOwnHostsAndSendsFromThree) {
  Boot(5);
  Start({1, 1, 2, 3, 4}, {0, 1, 4}, true);
  Produce(4, {1});
  EXPECT_EQ(Verdicts(Target(4), KeysOf({1, 2})), "10");
  EXPECT_EQ(Stats(4).sent, 0U);
  Produce(1, {1});
  EXPECT_EQ(Verdicts(Target(1), KeysOf({1, 2})), "10");
  EXPECT_EQ(Verdicts(Arrived(0), KeysOf({1, 2})), "10");
  EXPECT_EQ(Stats(0).sent, 0U);
}

TEST_F(FilterDeliveryTest, OnePartWithAnotherSpecPublishesAlwaysTrueAtOnce) {
  Boot(3);
  Start({1, 1, 2}, {2});
  EXPECT_TRUE(Failed(queries_.at(1).Produce(kId, 0, *RuntimeFilter::Create(SpecOf(FilterKind::kInList))),
                     StatusCode::kInvalidArgument, "another kind"));
  EXPECT_TRUE(Arrived(2).Poll()->always_true());
}

TEST_F(FilterDeliveryTest, HostsMayRegisterLate) {
  Boot(3);
  Plan({1}, {2});
  Register(1);
  const auto asked = network_.DelayRequests({.method = "UpdateFilter", .skip = 3}, 0s);
  Produce(0, {1});
  CreepUntil([&] { return asked.hits() > 0; });
  const auto asked_target = network_.DelayRequests({.method = "PublishFilter", .skip = 1}, 0s);
  Register(0);
  CreepUntil([&] { return asked_target.hits() > 0; });
  Register(2);
  CreepUntil([&] { return Target(2).Poll() != nullptr; });
  EXPECT_EQ(Verdicts(Target(2), KeysOf({1, 2})), "10");
  EXPECT_EQ(Stats(1).sent, 2U) << "the calls in between only ask";
}

TEST_F(FilterDeliveryTest, LostCallsAreSentAgain) {
  Boot(3, {.call_timeout = 200ms});
  Start({1, 2}, {1, 2});
  const krpc::testing::Rule rules[] = {network_.DropRequests({.from = "h1", .times = 1}),
                                       network_.CutReplies({.from = "h2", .times = 1}, 3),
                                       network_.CutRequests({.to = "h1", .times = 2}, 40)};
  Produce(0, {1});
  Produce(1, {2});
  CreepUntil([&] { return Target(1).Poll() != nullptr && Target(2).Poll() != nullptr; });
  for (const size_t host : {1, 2}) EXPECT_EQ(Verdicts(Target(host), KeysOf({1, 2, 3})), "110");
  for (const auto& rule : rules) EXPECT_TRUE(rule.WaitForHits());
}

TEST_F(FilterDeliveryTest, APartThatNeverArrivesIsGivenUpAndNothingIsApplied) {
  Boot(2, {.call_timeout = 50ms, .delivery_timeout = 200ms});
  Start({0, 1}, {0});
  network_.DropRequests({.from = "h1"});
  Produce(0, {1});
  Produce(1, {2});
  CreepUntil([&] { return Stats(1).undelivered == 1; });
  clock_->Advance(1s);
  EXPECT_EQ(Target(0).Wait(), nullptr);
  EXPECT_EQ(Verdicts(Target(0), KeysOf({1, 2, 3})), "111");
}

// Scans run all the while, and a row that joins must pass whatever has become of the filter.
TEST_F(FilterDeliveryTest, LostAndLateFiltersNeverChangeAJoin) {
  Boot(4, {.call_timeout = 100ms});
  std::mt19937 random(9);
  const Numbers probe = Sequence(0, 200);
  for (size_t round = 0; round < 12; ++round) {
    spec_ = SpecOf(kFilterKinds[round % 3]);
    network_.Heal();
    Start({0, 1, 2, 2, 3}, {0, 1, 2, 3});
    const krpc::testing::Calls calls{.from = "h" + std::to_string(random() % 4), .times = 1 + random() % 4};
    const bool lost = round % 4 == 0;
    if (lost) network_.DropRequests({.from = calls.from});
    if (round % 4 == 1) network_.DelayRequests(calls, 20ms * (1 + random() % 8));
    if (round % 4 == 2) network_.DropReplies(calls);
    if (round % 4 == 3) network_.CutRequests(calls, random() % 100);

    size_t steps = 0;
    size_t applying = 0;
    CreepUntil([&] {
      if (steps < 5) Produce(steps, Sequence(50 + 20 * steps, 20));
      applying = 0;
      for (size_t host = 0; host < 4; ++host) {
        const std::string verdicts = Verdicts(Target(host), KeysOf(probe));
        EXPECT_EQ(verdicts.substr(50, 100), std::string(100, '1')) << round;
        if (verdicts[0] == '0') ++applying;
      }
      return ++steps > 50 && (lost || applying == 4);
    });
    EXPECT_EQ(applying < 4, lost);
  }
}

TEST_F(FilterDeliveryTest, WhatIsTooLargeIsAlwaysTrue) {
  Boot(1, {.max_memory_bytes = 4095});
  Boot(2, {.max_sent_bytes = 100});
  Start({1}, {2});
  EXPECT_TRUE(Arrived(2).Poll()->always_true());
  EXPECT_EQ(Stats(0).too_large, 1U);
  EXPECT_EQ(Stats(0).reserved_bytes, 0U);

  plan_.coordinator = 2;
  Start({1}, {2});
  Produce(0, Sequence(0, 100));
  EXPECT_TRUE(Arrived(2).Poll()->always_true());
  EXPECT_EQ(Stats(1).too_large, 1U);
}

TEST_F(FilterDeliveryTest, DroppingTheHandleFreesEverything) {
  Boot(2);
  Start({0}, {0, 1});
  const auto held = network_.DelayRequests({}, kNoTimeout);
  Produce(0, Sequence(0, 3000));  // Dense, so that the call shares the filter's memory.
  ASSERT_TRUE(held.WaitForHits());
  const exchange::FilterTarget target = Target(0);
  const std::weak_ptr<const RuntimeFilter> filter = target.Poll();
  EXPECT_FALSE(filter.expired());
  EXPECT_EQ(Stats(0).reserved_bytes, 3 * spec_.bloom_bytes);

  queries_.clear();
  WaitUntil("the filter is freed", [&] { return filter.expired(); });
  EXPECT_EQ(Stats(0).queries + Stats(0).reserved_bytes + Stats(1).queries + Stats(1).reserved_bytes, 0U);
  EXPECT_EQ(Verdicts(target, KeysOf({-1})), "1");
}

TEST_F(FilterDeliveryTest, MistakesAreNamed) {
  Boot(2);
  Start({0}, {1});
  const auto refused = [&](std::string_view words, auto change) {
    exchange::FilterPlan plan = plan_;
    change(plan);
    EXPECT_TRUE(Failed(hosts_[0].filters.Register(plan, 0), StatusCode::kInvalidArgument, words));
  };
  refused("coordinator names host 2", [](auto& plan) { plan.coordinator = 2; });
  refused("h0:27000 twice", [](auto& plan) { plan.hosts[1] = plan.hosts[0]; });
  refused("not a wildcard", [](auto& plan) { plan.hosts[1] = "0.0.0.0:27000"; });
  refused("filter 7 twice", [](auto& plan) { plan.filters.push_back(plan.filters[0]); });
  refused("no producers", [](auto& plan) { plan.filters[0].producers.clear(); });
  refused("a target names host 9", [](auto& plan) { plan.filters[0].targets = {9}; });
  refused("Arrow format", [](auto& plan) { plan.filters[0].spec.key_format = ""; });
  EXPECT_TRUE(Failed(hosts_[0].filters.Register(plan_, 0), StatusCode::kAlreadyPresent));
  EXPECT_TRUE(Failed(queries_.at(0).Target(kId), StatusCode::kInvalidArgument, "not a target"));
  EXPECT_TRUE(Failed(queries_.at(0).Target(8), StatusCode::kInvalidArgument, "no filter 8"));
  EXPECT_TRUE(Failed(queries_.at(1).Produce(kId, 0, *RuntimeFilter::Create(spec_)), StatusCode::kInvalidArgument,
                     "not on this host"));
}

}  // namespace
}  // namespace krpc::test
