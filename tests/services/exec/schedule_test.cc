#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <functional>
#include <numeric>
#include <random>

#include "schedule/layout.h"
#include "schedule/plan_check.h"
#include "schedule/scheduler.h"
#include "support/checks.h"

namespace krpc::exec {
namespace {

using catalog::FragmentPB;
using catalog::QueryPlanPB;
using ::testing::ElementsAre;

// The root joins a union of two scans with a broadcast build, whose filter goes to the first scan.
QueryPlanPB JoinOfUnionPlan(const std::vector<uint64_t>& range_bytes) {
  const std::string type = "output_types { kind: INT }";
  const std::string scan = "table { columns { name: 'a' type { kind: INT } } } columns: 0";
  const std::string hashed = "data_stream { consumer: 0 partitioning: HASH hash_columns: 0 }";
  const std::vector<std::string> fragments = {
      "placement: PARTITIONED inputs { exchange {} } inputs { build { fragment: 3 } } plan_root {}",
      "placement: SCAN inputs { scan { " + scan + " filters {} } }" + hashed,
      "placement: SCAN inputs { scan { " + scan + " } }" + hashed,
      "placement: EACH_HOST inputs { exchange {} } hash_join_builder { consumer: 0 }",
      "placement: SINGLE data_stream { consumer: 3 }"};
  QueryPlanPB plan;
  for (const std::string& text : fragments) {
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text + type, plan.add_fragments()));
  }
  plan.add_columns()->mutable_type()->set_kind(catalog::ColumnTypePB::INT);
  plan.add_filters()->set_builder(3);
  for (size_t index = 0; index < range_bytes.size(); ++index) {
    catalog::ScanRangePB& range = *plan.mutable_fragments(1)->mutable_inputs(0)->mutable_scan()->add_ranges();
    range.set_first_row(index);
    range.set_bytes(range_bytes[index]);
  }
  return plan;
}

const std::vector<Address> kTwoExecutors = {"127.0.0.1:1", "far:2"};

TEST(ScheduleTest, ConnectsSendersBuildersAndFilters) {
  const QuerySchedule schedule = ScheduleQuery(JoinOfUnionPlan({5, 5, 5}), kTwoExecutors, 2);
  const Result<Layout> layout = Layout::Make({1, 2}, "127.0.0.1:3", schedule.context);
  ASSERT_TRUE(test::Succeeded(layout));
  EXPECT_THAT(schedule.context.fragments(0).hosts(), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(schedule.context.fragments(1).hosts(), ElementsAre(0, 1, 0));
  EXPECT_THAT(schedule.context.fragments(2).hosts(), ElementsAre(0));
  EXPECT_THAT(schedule.context.fragments(3).hosts(), ElementsAre(0, 1));

  EXPECT_EQ(layout->ReceiverOf(0, 3).senders, 4);
  const exchange::SenderOptions second_branch = layout->SenderOf(2, 0);
  EXPECT_EQ(second_branch.sender, 3);
  EXPECT_EQ(second_branch.destinations[2].address, std::nullopt);
  EXPECT_EQ(second_branch.destinations[3].address, kTwoExecutors[1]);
  EXPECT_EQ(second_branch.destinations[3].receiver, layout->ReceiverOf(0, 3).id);
  EXPECT_EQ(layout->BuilderPosition(3, 3), 1);

  const exchange::FilterPlan filters = layout->Filters();
  EXPECT_EQ(filters.hosts[filters.coordinator], Address("127.0.0.1:3"));
  EXPECT_TRUE(filters.filters[0].broadcast_join);
  EXPECT_THAT(filters.filters[0].targets, ElementsAre(0, 1));
}

TEST(ScheduleTest, EachRangeIsReadOnceAndSharesAreEven) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<uint64_t> sizes(1 + random() % 40);
    for (uint64_t& size : sizes) size = random() % 3 == 0 ? 0 : random() % 1000;
    const QuerySchedule schedule = ScheduleQuery(JoinOfUnionPlan(sizes), kTwoExecutors, 1 + random() % 4);
    const int instances = schedule.context.fragments(1).hosts_size();
    const uint64_t fair_share = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0}) / instances;
    std::vector<int> reads(sizes.size());
    for (const std::vector<InstancePB>& host : schedule.instances) {
      for (const InstancePB& instance : host) {
        if (instance.fragment() != 1) continue;
        uint64_t bytes = 0;
        for (const catalog::ScanRangePB& range : instance.inputs(0).ranges()) {
          ++reads[range.first_row()];
          bytes += range.bytes();
        }
        EXPECT_GT(instance.inputs(0).ranges_size(), 0) << round;
        EXPECT_LE(bytes, fair_share + 1000) << round;
      }
    }
    EXPECT_THAT(reads, ::testing::Each(1)) << round;
  }
}

TEST(ScheduleTest, FragmentsShareABuildOnlyIfTheyHaveTheSameInstances) {
  QueryPlanPB plan = JoinOfUnionPlan({1});
  plan.mutable_fragments(2)->add_inputs()->mutable_build()->set_fragment(3);
  EXPECT_THAT(CheckPlan(plan).message(), ::testing::HasSubstr("not built for it"));
  plan.mutable_fragments(3)->set_placement(FragmentPB::EACH_INSTANCE);
  const auto lay_out = [&] { return Layout::Make({}, "a:1", ScheduleQuery(plan, kTwoExecutors, 2).context); };
  EXPECT_TRUE(test::Failed(lay_out(), StatusCode::kInvalidArgument, "not beside"));
  plan.mutable_fragments(2)->set_placement(FragmentPB::PARTITIONED);
  EXPECT_TRUE(test::Succeeded(lay_out()));
  plan.mutable_fragments(4)->add_inputs()->mutable_build()->set_fragment(3);
  EXPECT_THAT(CheckPlan(plan).message(), ::testing::HasSubstr("not built for it"));
}

TEST(ScheduleTest, RefusesPlansThatDoNotHoldTogether) {
  const std::vector<std::pair<std::function<void(QueryPlanPB&)>, const char*>> damages = {
      {[](auto& plan) { plan.clear_fragments(); }, "no fragments"},
      {[](auto& plan) { plan.mutable_fragments(4)->mutable_data_stream()->set_consumer(4); }, "has no source"},
      {[](auto& plan) { plan.mutable_fragments(2)->mutable_data_stream()->set_consumer(2); }, "reach the root"},
      {[](auto& plan) { plan.mutable_fragments(2)->mutable_data_stream()->set_consumer(9); }, "reach the root"},
      {[](auto& plan) { plan.mutable_fragments(2)->mutable_data_stream()->set_consumer(1); }, "does not read it"},
      {[](auto& plan) { plan.mutable_fragments(2)->mutable_data_stream()->add_hash_columns(1); }, "partitioning"},
      {[](auto& plan) { plan.mutable_fragments(2)->add_output_types()->set_kind(catalog::ColumnTypePB::INT); },
       "types differ"},
      {[](auto& plan) { plan.mutable_fragments(2)->add_output_types(); }, "type is not supported"},
      {[](auto& plan) { plan.mutable_fragments(0)->add_inputs()->mutable_exchange(); }, "two exchange inputs"},
      {[](auto& plan) { plan.mutable_fragments(3)->set_placement(FragmentPB::SINGLE); }, "placement"},
      {[](auto& plan) { plan.mutable_filters(0)->set_column(1); }, "filter's key"},
      {[](auto& plan) { plan.clear_filters(); }, "scan's filter"},
      {[](auto& plan) { plan.mutable_write(); }, "wrong sink"}};
  for (const auto& [damage, words] : damages) {
    QueryPlanPB plan = JoinOfUnionPlan({1});
    damage(plan);
    EXPECT_THAT(CheckPlan(plan).message(), ::testing::HasSubstr(words));
  }

  QueryContextPB context = ScheduleQuery(JoinOfUnionPlan({1}), kTwoExecutors, 1).context;
  context.mutable_fragments(3)->mutable_hosts()->RemoveLast();
  EXPECT_TRUE(test::Failed(Layout::Make({}, "a:1", context), StatusCode::kInvalidArgument, "not beside"));
  context.mutable_fragments(0)->set_hosts(0, 2);
  EXPECT_TRUE(test::Failed(Layout::Make({}, "a:1", context), StatusCode::kInvalidArgument, "host is out of range"));
}

}  // namespace
}  // namespace krpc::exec
