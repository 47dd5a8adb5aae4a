// The controller's logic, given its calls directly and in any order.
#include <gmock/gmock.h>

#include <map>
#include <optional>

#include "admission/controller_core.h"
#include "admission/messages.h"
#include "support/checks.h"

namespace krpc::test {
namespace {

using admission::VerdictPB;
using std::chrono::seconds;
using testing::HasSubstr;

constexpr uint64_t kGiB = uint64_t{1} << 30;

class SteppedTime final : public common::Environment {
 public:
  TimePoint Now() const override { return now_; }
  uint64_t RandomBits() override { return count_ += 2; }

  Canceller RunAt(TimePoint when, std::function<void()> task) override {
    const std::pair key(when, ++count_);
    tasks_[key] = std::move(task);
    return [this, key] { tasks_.erase(key); };
  }

  void Advance(Duration by) {
    now_ += by;
    while (!tasks_.empty() && tasks_.begin()->first.first <= now_) tasks_.extract(tasks_.begin()).mapped()();
  }

 private:
  TimePoint now_;
  uint64_t count_ = 0;
  std::map<std::pair<TimePoint, uint64_t>, std::function<void()>> tasks_;
};

class ControllerTest : public testing::Test {
 protected:
  // Each executor has 4 GiB and 4 slots.
  void Start(std::vector<admission::PoolOptions> pools, uint64_t executors = 1) {
    core_ =
        *admission::internal::ControllerCore::Create({.pools = std::move(pools), .recovery_period = seconds(0)}, time_);
    lease_id_ = Beat(1, {}).lease_id();
    for (uint64_t i = 1; i <= executors; ++i) Join(i, "host:" + std::to_string(i));
  }

  template <typename Response, typename Message>
  Result<Response> Call(const Message& request) {
    std::optional<Result<Response>> answer;
    core_->Handle(request, [&](Result<Response> result) { answer = std::move(result); });
    return answer.value();
  }

  admission::RenewMembershipRequestPB Join(uint64_t id, const std::string& address) {
    admission::RenewMembershipRequestPB renewal;
    renewal.mutable_executor_id()->set_low(id);
    renewal.set_address(address);
    renewal.set_memory(4 * kGiB);
    renewal.set_slots(4);
    for (int i = 0; i < 2; ++i) renewal.set_lease_id(Call<admission::RenewMembershipResponsePB>(renewal)->lease_id());
    return renewal;
  }

  admission::AdmissionHeartbeatResponsePB Beat(uint64_t next_sequence, std::initializer_list<uint64_t> open) {
    admission::AdmissionHeartbeatRequestPB heartbeat;
    heartbeat.set_lease_id(lease_id_);
    heartbeat.set_next_sequence(next_sequence);
    for (const uint64_t sequence : open) heartbeat.add_open(sequence);
    return *Call<admission::AdmissionHeartbeatResponsePB>(heartbeat);
  }

  template <typename Message>
  Message About(uint64_t sequence) {
    Message message;
    message.mutable_key()->set_lease_id(lease_id_);
    message.mutable_key()->set_sequence(sequence);
    return message;
  }

  VerdictPB Submit(uint64_t sequence, const admission::Request& request = {}) {
    auto message = About<admission::AdmitQueryRequestPB>(sequence);
    admission::internal::ToProto(request, message.mutable_demand());
    return *Call<VerdictPB>(message);
  }

  VerdictPB Poll(uint64_t sequence) { return *Call<VerdictPB>(About<admission::GetQueryStatusRequestPB>(sequence)); }

  template <typename Message = admission::ReleaseQueryRequestPB>
  void End(uint64_t sequence) {
    ASSERT_TRUE(Succeeded(Call<admission::AcknowledgementPB>(About<Message>(sequence))));
  }

  static Status Why(const VerdictPB& verdict) { return common::FromProto(verdict.status()); }

  const std::shared_ptr<SteppedTime> time_ = std::make_shared<SteppedTime>();
  std::shared_ptr<admission::internal::ControllerCore> core_;
  uint64_t lease_id_ = 0;
};

TEST_F(ControllerTest, TellsWhyAQueryWaitsOrIsRejected) {
  Start({{.max_running = 1, .max_queued = 1, .queue_timeout = seconds(1), .user_quotas = {{"ann", 1}}},
         {.name = "small", .max_memory = 2 * kGiB},
         {.name = "off", .max_running = 0},
         {.name = "now", .max_queued = 0}});
  EXPECT_EQ(Submit(1, {.user = "ann"}).state(), VerdictPB::ADMITTED);
  EXPECT_TRUE(Failed(Why(Submit(2, {.user = "ann"})), StatusCode::kServiceUnavailable, "a quota of 1"));
  EXPECT_THAT(Submit(3).reason(), HasSubstr("1 queries running, and a limit of 1"));
  EXPECT_TRUE(Failed(Why(Submit(4)), StatusCode::kServiceUnavailable, "queue is full at 1"));
  EXPECT_TRUE(Failed(Why(Submit(5, {.pool = "none"})), StatusCode::kNotFound, "no pool"));
  EXPECT_TRUE(Failed(Why(Submit(6, {.pool = "off"})), StatusCode::kServiceUnavailable, "disabled"));
  EXPECT_TRUE(Failed(Why(Submit(7, {.pool = "small", .min_memory_per_host = 3 * kGiB})), StatusCode::kInvalidArgument,
                     "the pool has 2 GiB in all"));
  EXPECT_TRUE(Failed(Why(Submit(8, {.pool = "small", .slots_per_host = 5})), StatusCode::kInvalidArgument, "4 slot"));
  EXPECT_EQ(Submit(9, {.pool = "small", .memory_per_host = 9 * kGiB}).hosts().at(0).memory(), 2 * kGiB);
  EXPECT_THAT(Submit(10, {.pool = "small", .memory_per_host = kGiB}).reason(), HasSubstr("2 GiB of the pool's 2 GiB"));
  EXPECT_TRUE(Failed(Why(Submit(11, {.pool = "now", .memory_per_host = 3 * kGiB})), StatusCode::kServiceUnavailable,
                     "has 2 GiB of 4 GiB and 2 of 4 slot(s) in use"));
  EXPECT_TRUE(Failed(Why(Submit(12, {.slots_per_host = -1})), StatusCode::kInvalidArgument, "at least 1"));
  time_->Advance(seconds(1));
  EXPECT_TRUE(Failed(Why(Poll(3)), StatusCode::kTimedOut, "for 1 s"));
}

TEST_F(ControllerTest, CallsMayBeRepeatedAndReordered) {
  Start({{}});
  End<admission::CancelAdmissionRequestPB>(1);
  End(2);
  EXPECT_EQ(Submit(1).state(), VerdictPB::ENDED);
  EXPECT_EQ(Submit(2).state(), VerdictPB::ENDED);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Submit(3).state(), VerdictPB::ADMITTED);
  Beat(3, {});  // Composed before the query existed.
  EXPECT_EQ(core_->Snapshot().executors.at(0).slots_admitted, 1);
  for (int i = 0; i < 2; ++i) End(3);
  Beat(4, {3});
  EXPECT_EQ(Submit(3).state(), VerdictPB::ENDED);
  EXPECT_EQ(core_->Snapshot().executors.at(0).slots_admitted, 0);

  time_->Advance(seconds(10));
  EXPECT_NE(Beat(1, {}).lease_id(), lease_id_);
  EXPECT_EQ(Submit(3).state(), VerdictPB::NO_LEASE);
}

TEST_F(ControllerTest, SmallQueriesPassALargeOneWithoutStarvingIt) {
  Start({{.max_passes = 2}, {.name = "other"}});
  Submit(1);
  EXPECT_EQ(Submit(2, {.slots_per_host = 4}).state(), VerdictPB::QUEUED);
  EXPECT_EQ(Submit(3).state(), VerdictPB::ADMITTED);
  EXPECT_EQ(Submit(4).state(), VerdictPB::ADMITTED);
  EXPECT_THAT(Submit(5).reason(), HasSubstr("kept for an earlier query"));
  for (const uint64_t sequence : {1, 3, 4}) End(sequence);
  EXPECT_EQ(Poll(2).state(), VerdictPB::ADMITTED);
  EXPECT_EQ(Poll(5).state(), VerdictPB::QUEUED);
}

TEST_F(ControllerTest, PoolsShareExecutorsByWeight) {
  Start({{.name = "a", .weight = 3}, {.name = "b"}});
  for (uint64_t i = 1; i <= 200; ++i) {
    Submit(i, {.query_id = {0, i}, .pool = i % 2 == 1 ? "a" : "b", .slots_per_host = 4});
  }
  for (int turn = 1; turn < 80; ++turn) {
    for (const auto& query : core_->Snapshot().queries) {
      if (query.running) End(query.query_id.low);
    }
  }
  EXPECT_NEAR(core_->Snapshot().pools[0].admitted, 60, 1);
  EXPECT_NEAR(core_->Snapshot().pools[1].admitted, 20, 1);
}

TEST_F(ControllerTest, SchedulesOnTheLiveExecutorsWithLeastLoad) {
  Start({{}}, 2);
  EXPECT_NE(Submit(1, {.max_hosts = 1}).hosts().at(0).address(), Submit(2, {.max_hosts = 1}).hosts().at(0).address());
  EXPECT_EQ(Submit(3, {.excluded = {{0, 1}}}).hosts_size(), 1);
  EXPECT_THAT(Submit(4, {.min_hosts = 3}).reason(), HasSubstr("3 executor(s), and 2 can be used"));
  const auto third = Join(3, "host:3");
  EXPECT_EQ(Poll(4).hosts_size(), 3);

  time_->Advance(seconds(3));
  Join(4, "host:3");
  EXPECT_TRUE(Failed(Call<admission::RenewMembershipResponsePB>(third), StatusCode::kAlreadyPresent));
  time_->Advance(seconds(1));
  const VerdictPB verdict = Submit(5);
  ASSERT_EQ(verdict.hosts_size(), 1);
  EXPECT_EQ(verdict.hosts(0).executor_id().low(), 4);
}

class UnreleasedRequestsTest : public ControllerTest, public testing::WithParamInterface<uint64_t> {};
INSTANTIATE_TEST_SUITE_P(Quick, UnreleasedRequestsTest, testing::Values(10'000));
INSTANTIATE_TEST_SUITE_P(Full, UnreleasedRequestsTest, testing::Values(100'000));

// IMPALA-14276, IMPALA-14605
TEST_P(UnreleasedRequestsTest, LeaveNothingBehind) {
  Start({{.max_running = 1, .max_queued = 1}});
  Submit(1);
  const uint64_t last = GetParam() + 1;
  for (uint64_t i = 2; i < last; i += 2) {
    ASSERT_EQ(Submit(i).state(), VerdictPB::QUEUED);
    ASSERT_EQ(Submit(i + 1).state(), VerdictPB::ENDED);
    End<admission::CancelAdmissionRequestPB>(i);
  }
  EXPECT_EQ(core_->Snapshot().queries.size(), 1);
  EXPECT_LE(core_->Snapshot().remembered, 4'097);
  Beat(last + 1, {});
  EXPECT_EQ(core_->Snapshot().queries.size(), 0);
  EXPECT_EQ(core_->Snapshot().remembered, 0);
}

}  // namespace
}  // namespace krpc::test
