// The methods one call at a time, in orders and forms that a healthy peer seldom or never sends.

#include <krpc/control/control.proxy.h>

#include "common/wire.h"
#include "control/cluster.h"
#include "control/node_core.h"

namespace krpc::test {
namespace {

class ExecutorProtocolTest : public ControlTest {
 protected:
  void SetUp() override {
    Boot("c");
    Boot("a", {.max_coordinators = 3, .max_markers = 4});
    session_ = Open("c:27000", 8000).session();
  }

  control::ControlServiceProxy proxy() { return {client("c"), AddressOf("a")}; }

  control::ExecQueryFInstancesResponsePB Open(const std::string& address, int64_t lease_ms) {
    control::ExecQueryFInstancesRequestPB request;
    request.mutable_open()->set_coordinator_address(address);
    request.mutable_open()->set_number(++openings_);
    request.mutable_open()->set_lease_ms(lease_ms);
    return proxy().ExecQueryFInstances(request).value();
  }

  control::QueryRefPB Ref(uint64_t number, uint64_t floor) const {
    control::QueryRefPB ref;
    *ref.mutable_session() = session_;
    ref.set_number(number);
    ref.set_start_floor(floor);
    return ref;
  }

  Status Exec(uint64_t number, const std::vector<Sidecar>& sidecars) {
    control::ExecQueryFInstancesRequestPB request;
    *request.mutable_start() = Ref(number, 0);
    const auto reply = proxy().ExecQueryFInstances(request, {.sidecars = sidecars}).value();
    return reply.session_unknown() ? Status::NotFound("no session") : common::FromProto(reply.status());
  }

  Status Exec(uint64_t number) {
    control::HostPlanPB plan;
    plan.mutable_query_id()->set_low(number);
    plan.add_instances();
    return Exec(number, {Sidecar(), Sidecar::FromString(plan.SerializeAsString())});
  }

  bool Cancel(uint64_t number, uint64_t floor = 0) {
    control::CancelQueryFInstancesRequestPB request;
    *request.mutable_query() = Ref(number, floor);
    return proxy().CancelQueryFInstances(request)->report_follows();
  }

  uint64_t openings_ = 0;
  common::UniqueIdPB session_;
};

TEST_F(ExecutorProtocolTest, AStartRepeatedAfterItsQueryEndedNeverRunsAgain) {
  network_.DropRequests({.method = "ReportExecStatus"});
  EXPECT_TRUE(Succeeded(Exec(1)));
  EXPECT_TRUE(Succeeded(Exec(1)));
  jobs("a").Pop().reporter->Finish(0, {});
  EXPECT_TRUE(Succeeded(Exec(1)));
  clock_->Advance(seconds(8));
  ExpectNothingHeld();
  EXPECT_TRUE(Failed(Exec(1), StatusCode::kNotFound));
}

TEST_F(ExecutorProtocolTest, MarkersAreBoundedAndLosingOneLetsNothingRun) {
  for (uint64_t number = 10; number < 20; ++number) EXPECT_FALSE(Cancel(number));
  EXPECT_EQ(node("a").GetStats().markers, 4);
  for (uint64_t number = 10; number < 20; ++number) EXPECT_TRUE(Failed(Exec(number), StatusCode::kAborted));
  EXPECT_FALSE(Cancel(19, 20));
  EXPECT_EQ(node("a").GetStats().markers, 0);
  EXPECT_TRUE(Failed(Exec(19), StatusCode::kAborted));
  EXPECT_TRUE(Succeeded(Exec(20)));
  EXPECT_TRUE(Cancel(20));
  EXPECT_TRUE(Cancel(20));
  jobs("a").Pop().AwaitStop();
}

TEST_F(ExecutorProtocolTest, MalformedRequestsAreRefusedAndLeaveNoQuery) {
  const auto verdict = [](const auto& reply) { return common::FromProto(reply.status()); };
  EXPECT_TRUE(Failed(verdict(*proxy().ExecQueryFInstances({})), StatusCode::kInvalidArgument, "neither"));
  EXPECT_TRUE(Failed(verdict(Open("no port", 8000)), StatusCode::kInvalidArgument, "coordinator's address"));
  EXPECT_TRUE(Failed(verdict(Open("c:0", 8000)), StatusCode::kInvalidArgument, "not 0"));
  for (const int64_t lease : {int64_t{0}, INT64_MIN, INT64_MAX}) {
    EXPECT_TRUE(Failed(verdict(Open("c:27000", lease)), StatusCode::kInvalidArgument, "lease"));
  }
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Succeeded(verdict(Open("c:27000", 8000))));
  EXPECT_TRUE(Failed(verdict(Open("c:27000", 8000)), StatusCode::kServiceUnavailable, "3 coordinators"));

  EXPECT_TRUE(Failed(Exec(1, {}), StatusCode::kInvalidArgument, "two sidecars"));
  EXPECT_TRUE(Failed(Exec(2, {Sidecar(), Sidecar::FromString("\xff")}), StatusCode::kInvalidArgument, "two sidecars"));
  EXPECT_TRUE(Failed(Exec(3, {Sidecar(), Sidecar()}), StatusCode::kInvalidArgument, "no instances"));
  EXPECT_TRUE(Failed(Exec(3), StatusCode::kAborted, "already"));
  control::HostPlanPB crowded;
  for (int i = 0; i < 10'001; ++i) crowded.add_instances();
  EXPECT_TRUE(Failed(Exec(4, {Sidecar(), Sidecar::FromString(crowded.SerializeAsString())}),
                     StatusCode::kInvalidArgument, "more than 10000 instances"));
  EXPECT_TRUE(proxy().CancelQueryFInstances({})->session_unknown());
  EXPECT_TRUE(proxy().ReportExecStatus({})->session_unknown());
  ExpectNothingHeld();
}

// Drives the logic alone, with the test as its one executor.
class CoordinatorProtocolTest : public ::testing::Test {
 protected:
  struct Outbox final : control::internal::Transport {
    void Send(AnyCall any) override {
      EXPECT_FALSE(std::holds_alternative<control::internal::ReportCall>(any));
      if (auto* call = std::get_if<control::internal::ExecCall>(&any)) execs.Push(std::move(*call));
    }

    Mailbox<control::internal::ExecCall> execs;
  };

  void SetUp() override {
    control::QueryCallbacks callbacks;
    callbacks.on_item = [events = events_](size_t, size_t, std::string item) {
      events->items.Push({0, 0, std::move(item)});
    };
    callbacks.on_outcome = [events = events_](const Status& outcome) { events->outcomes.Push(outcome); };
    query_ = *core_.StartQuery({.hosts = {{.address = "a:1", .instances = {{}}}}}, callbacks);
    control::ExecQueryFInstancesResponsePB opened;
    opened.mutable_session()->set_low(7);
    outbox_->execs.Pop().done(opened);
    *request_.mutable_session() = opened.session();
    request_.mutable_query()->set_number(outbox_->execs.Pop().request.start().number());
  }

  // A report with the items from `first` to before `end`, and `end` as a counter.
  control::ReportExecStatusRequestPB Report(uint64_t sequence, int first, int end) const {
    control::ReportExecStatusRequestPB request = request_;
    control::QueryReportPB& report = *request.mutable_query();
    report.set_sequence(sequence);
    report.set_first_item(first);
    for (int item = first; item < end; ++item) report.add_items()->set_value(std::to_string(item));
    report.add_instances()->add_counters()->set_value(end);
    return request;
  }

  const std::shared_ptr<Events> events_ = std::make_shared<Events>();
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  const std::shared_ptr<IoThreads> io_ =
      std::make_shared<IoThreads>(IoOptions{.clock = std::make_shared<krpc::testing::ManualClock>()});
  control::internal::NodeCore core_{common::Environment::On(io_), outbox_, {.address = "c:1"}};
  control::internal::NodeCore::QueryPtr query_;
  control::ReportExecStatusRequestPB request_;

  void TearDown() override {
    core_.Close();
    core_.AwaitCallbacks();
  }
};

TEST_F(CoordinatorProtocolTest, OldAndRepeatedReportsChangeNothing) {
  for (const auto& report : {Report(2, 0, 2), Report(2, 0, 2), Report(4, 2, 4), Report(1, 0, 1), Report(3, 2, 3)}) {
    EXPECT_EQ(core_.Handle(report).forget_size(), 0);
  }
  EXPECT_EQ(core_.Progress(query_)[0].instances[0].counters.at(""), 4);
  control::ReportExecStatusRequestPB last = Report(5, 2, 5);
  last.mutable_query()->set_done(true);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(core_.Handle(last).forget_size(), 1);
  EXPECT_TRUE(Succeeded(events_->outcomes.Pop()));
  ASSERT_EQ(events_->items.size(), 5);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(std::get<2>(events_->items.Pop()), std::to_string(i));
}

TEST_F(CoordinatorProtocolTest, AWildcardHostIsRefused) {
  EXPECT_TRUE(Failed(core_.StartQuery({.id = {1, 1}, .hosts = {{.address = "[::]:1", .instances = {{}}}}}, {}),
                     StatusCode::kInvalidArgument, "wildcard"));
}

TEST_F(CoordinatorProtocolTest, AReportThatSkipsItemsFailsTheQuery) {
  core_.Handle(Report(1, 1, 2));
  EXPECT_TRUE(Failed(events_->outcomes.Pop(), StatusCode::kCorruption, "executor a:1: its report skips items"));
}

TEST_F(CoordinatorProtocolTest, AReportOfAnUnknownInstanceFailsTheQuery) {
  control::ReportExecStatusRequestPB report = Report(1, 0, 1);
  report.mutable_query()->mutable_instances(0)->set_index(1);
  core_.Handle(report);
  EXPECT_TRUE(Failed(events_->outcomes.Pop(), StatusCode::kCorruption, "an instance that it was not given"));
  EXPECT_EQ(events_->items.size(), 0);
}

TEST_F(CoordinatorProtocolTest, AReportOverTheSendersLimitsFailsItsQuery) {
  const auto verdict = [&](const control::QueryReportPB& report, const std::vector<Sidecar>& sidecars = {}) {
    const auto query = *core_.StartQuery({.id = {1, 1}, .hosts = {{.address = "a:1", .instances = {{}}}}}, {});
    control::ReportExecStatusRequestPB request = request_;
    *request.mutable_query() = report;
    request.mutable_query()->set_number(query->number);
    request.mutable_query()->set_done(true);
    core_.Handle(request, sidecars);
    return core_.Progress(query)[0].result.value();
  };
  control::QueryReportPB items;
  for (int i = 0; i < 65'536; ++i) items.add_items();
  EXPECT_TRUE(Succeeded(verdict(items)));
  items.add_items();
  EXPECT_TRUE(Failed(verdict(items), StatusCode::kCorruption, "too many items"));
  items.mutable_items(0)->mutable_value()->resize((1 << 20) + 1);
  EXPECT_TRUE(Failed(verdict(items), StatusCode::kCorruption, "too large an item"));

  control::QueryReportPB report;
  report.add_instances()->set_profile_sidecar(0);
  EXPECT_TRUE(Failed(verdict(report), StatusCode::kCorruption, "too few sidecars"));
  EXPECT_TRUE(Failed(verdict(report, {Sidecar::FromString(std::string((16 << 20) + 1, 'p'))}), StatusCode::kCorruption,
                     "too large a profile"));
  report.mutable_instances(0)->add_counters()->mutable_name()->resize(1 << 20);
  EXPECT_TRUE(Failed(verdict(report), StatusCode::kCorruption, "too many counters"));
  report.add_instances();
  EXPECT_TRUE(Failed(verdict(report), StatusCode::kCorruption, "an instance that it was not given"));
}

TEST_F(CoordinatorProtocolTest, ARenewalIsAnsweredForNoMoreQueriesThanANodeCanHave) {
  request_.clear_query();
  for (uint64_t number = 100; number < 20'000; ++number) request_.add_held(number);
  EXPECT_EQ(core_.Handle(request_).forget_size(), control::NodeOptions().max_queries);
}

}  // namespace
}  // namespace krpc::test
