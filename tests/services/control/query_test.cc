// Starting, failing and stopping queries.

#include "control/cluster.h"

namespace krpc::test {
namespace {

using QueryTest = ControlTest;

TEST_F(QueryTest, RunsOnEveryHostIncludingTheCoordinator) {
  BootAll({"c", "a"});
  control::QueryPlan plan = PlanOn({"c", "a"}, 2);
  plan.context = Pattern(100'000);
  plan.hosts[1].node_id = node("a").id();
  plan.hosts[1].memory_limit_bytes = 1 << 30;
  plan.hosts[1].plan = "shared\xff";
  plan.hosts[1].instances[1] = {{1, 2}, "scan"};
  const Watched watched = Start(plan);

  const Job local = jobs("c").Pop();
  const Job remote = jobs("a").Pop();
  EXPECT_EQ(remote.assignment.query_id, plan.id);
  EXPECT_EQ(remote.assignment.coordinator, AddressOf("c"));
  EXPECT_EQ(remote.assignment.context, plan.context);
  EXPECT_EQ(remote.assignment.memory_limit_bytes, 1 << 30);
  EXPECT_EQ(remote.assignment.host_plan, "shared\xff");
  EXPECT_EQ(remote.assignment.instances.at(1).id, (UniqueId{1, 2}));
  EXPECT_EQ(remote.assignment.instances.at(1).plan, "scan");

  for (const size_t instance : {0, 1}) remote.reporter->Finish(instance, {});
  EXPECT_EQ(watched.events->hosts.Pop().first, 1);
  EXPECT_EQ(watched.events->outcomes.size(), 0);
  for (const size_t instance : {0, 0, 1}) local.reporter->Finish(instance, {});
  EXPECT_TRUE(Succeeded(watched.query.Wait()));
  EXPECT_EQ(watched.events->hosts.Pop().first, 0);
  watched.events->released.Wait();
  EXPECT_FALSE(remote.stopped());
  ExpectNothingHeld();
}

TEST_F(QueryTest, AFailureNamesItsHostAndStopsTheRest) {
  BootAll({"c", "a", "b"});
  const Watched watched = Start(PlanOn({"a", "b"}, 2));
  const Job a = jobs("a").Pop();
  const Job b = jobs("b").Pop();
  a.reporter->Finish(0, Status::IOError("disk full"));
  EXPECT_TRUE(Failed(watched.events->outcomes.Pop(), StatusCode::kIOError, "executor a:27000: disk full"));
  a.AwaitStop();
  b.AwaitStop();
  EXPECT_EQ(watched.events->hosts.size(), 0) << "a host holds its memory until its instances have finished";

  a.reporter->Finish(1, Status::Aborted("stopped"));
  for (const size_t instance : {0, 1}) b.reporter->Finish(instance, Status::NetworkError("a later failure"));
  watched.events->released.Wait();
  EXPECT_EQ(watched.events->outcomes.size(), 0);
  EXPECT_TRUE(Failed(*watched.query.Progress()[0].result, StatusCode::kIOError));
  ExpectNothingHeld();
}

TEST_F(QueryTest, AbortedGivesWayToARealFailure) {
  BootAll({"c", "a", "b"});
  for (const Status& second : {Status::Corruption("bad page"), Status::Aborted("stopped")}) {
    const Watched watched = Start(PlanOn({"a", "b"}));
    const Job b = jobs("b").Pop();
    jobs("a").Pop().reporter->Finish(0, Status::Aborted("the sender went away"));
    b.AwaitStop();
    b.reporter->Finish(0, second);
    EXPECT_TRUE(Failed(watched.events->outcomes.Pop(), second.code(), second.IsAborted() ? "went away" : "bad page"));
  }
}

TEST_F(QueryTest, FinishAwaitsFinalReportsAndIgnoresTheirFailures) {
  BootAll({"c", "a"});
  const Watched watched = Start(PlanOn({"a"}));
  const Job job = jobs("a").Pop();
  watched.query.FinishEarly();
  job.AwaitStop();
  EXPECT_EQ(watched.events->outcomes.size(), 0);
  EXPECT_TRUE(Succeeded(job.reporter->SetProfile(0, "final")));
  job.reporter->Finish(0, Status::NetworkError("the receiver has closed"));
  EXPECT_TRUE(Succeeded(watched.events->outcomes.Pop()));
  EXPECT_EQ(watched.query.Progress()[0].instances[0].profile.view(), "final");
}

TEST_F(QueryTest, TheCoordinatorsTokenStopsOnlyOnAFailure) {
  BootAll({"c", "a"});
  for (const Status& end : {Status(), Status::IOError("bad page")}) {
    const Watched watched = Start(PlanOn({"a"}));
    jobs("a").Pop().reporter->Finish(0, end);
    EXPECT_EQ(watched.query.Wait().code(), end.code());
    EXPECT_EQ(watched.query.stop_token().stop_requested(), !end.ok());
  }
}

TEST_F(QueryTest, AFinishedQuerySucceedsThoughItIsDroppedOrItsNodeDrains) {
  BootAll({"c", "a"});
  std::optional<Watched> watched = Start(PlanOn({"a"}));
  const std::shared_ptr<Events> events = watched->events;
  const Job job = jobs("a").Pop();
  watched->query.FinishEarly();
  watched.reset();
  node("c").Drain(seconds(0));
  WaitUntil("the drain is over", [&] { return node("c").Drain().may_exit; });
  job.reporter->Finish(0, Status::Aborted("stopped"));
  EXPECT_TRUE(Succeeded(events->outcomes.Pop()));
}

TEST_F(QueryTest, AnEngineThatRefusesThrowsOrForgetsFailsTheQuery) {
  BootAll({"c", "a"});
  for (const auto& [script, code, words] : {std::tuple{"refuse", StatusCode::kNotSupported, "no such operator"},
                                            {"throw", StatusCode::kRuntimeError, "the engine threw an exception"},
                                            {"", StatusCode::kIllegalState, "dropped an instance"}}) {
    control::QueryPlan plan = PlanOn({"a"}, 2);
    plan.hosts[0].plan = script;
    const Watched watched = Start(plan);
    if (plan.hosts[0].plan.empty()) jobs("a").Pop();
    EXPECT_TRUE(Failed(watched.events->outcomes.Pop(), code, words));
  }
  ExpectNothingHeld();
}

TEST_F(QueryTest, BadPlansAndSettingsAreRefused) {
  Boot("c", {.max_queries = 1});
  Boot("a");
  control::Node& c = node("c");
  EXPECT_TRUE(Failed(c.StartQuery({}), StatusCode::kInvalidArgument, "no hosts"));
  EXPECT_TRUE(Failed(c.StartQuery(PlanOn({"a"}, 0)), StatusCode::kInvalidArgument, "no instances"));
  EXPECT_TRUE(Failed(c.StartQuery(PlanOn({"a"}, 10'001)), StatusCode::kInvalidArgument, "more than 10000 instances"));
  EXPECT_TRUE(Failed(c.StartQuery(PlanOn({"a", "a"})), StatusCode::kInvalidArgument, "twice"));
  EXPECT_TRUE(Failed(c.StartQuery({.hosts = {{}}}), StatusCode::kInvalidArgument, "host 0"));
  const auto create = [&](const control::NodeOptions& options) { return control::Node::Create(client("c"), options); };
  EXPECT_TRUE(Failed(create({.address = "0.0.0.0:1"}), StatusCode::kInvalidArgument, "wildcard"));
  EXPECT_TRUE(Failed(create({.address = "c:0"}), StatusCode::kInvalidArgument, "NodeOptions::address"));
  EXPECT_TRUE(Failed(create({.lease = milliseconds(1)}), StatusCode::kInvalidArgument, "lease"));
  EXPECT_TRUE(Failed(create({.report_interval = {}}), StatusCode::kInvalidArgument, "report_interval"));
  EXPECT_TRUE(Failed(create({.stop_timeout = {}}), StatusCode::kInvalidArgument, "stop_timeout"));
  EXPECT_TRUE(
      Failed(create({}).value()->StartQuery(PlanOn({"a"})), StatusCode::kInvalidArgument, "NodeOptions::address"));
  EXPECT_TRUE(Failed(create({.address = "c:2"}).value()->StartQuery(PlanOn({"a"})), StatusCode::kIllegalState,
                     "AddControlService"));

  const control::QueryPlan plan = PlanOn({"c"});
  const Watched first = Start(plan, "a");
  const Job job = jobs("c").Pop();
  EXPECT_TRUE(Failed(node("a").StartQuery(plan), StatusCode::kAlreadyPresent));
  EXPECT_TRUE(Failed(Start(PlanOn({"c"}), "a").query.Wait(), StatusCode::kServiceUnavailable, "1 executing queries"));
  const Watched only = Start(PlanOn({"a"}));
  EXPECT_TRUE(Failed(c.StartQuery(PlanOn({"a"})), StatusCode::kServiceUnavailable, "1 coordinated queries"));
}

TEST_F(QueryTest, AStartWhoseReplyIsLostRunsOnce) {
  BootAll({"c", "a"});
  RunQuery({"a"});
  const Rule lost = network_.CutReplies({.method = "ExecQueryFInstances", .times = 2}, 0);
  const Watched watched = Start(PlanOn({"a"}));
  const Job job = jobs("a").Pop();
  CreepUntil("the start is answered", [&] { return watched.query.Progress()[0].started; });
  EXPECT_EQ(lost.hits(), 2);
  job.reporter->Finish(0, {});
  EXPECT_TRUE(Succeeded(watched.events->outcomes.Pop()));
  ExpectNothingHeld();
}

TEST_F(QueryTest, ACancelThatOvertakesItsStartKeepsItFromRunning) {
  BootAll({"c", "a"});
  RunQuery({"a"});
  const Rule held = network_.DelayRequests({.method = "ExecQueryFInstances", .times = 1}, kNoTimeout);
  const Watched watched = Start(PlanOn({"a"}));
  ASSERT_TRUE(held.WaitForHits());
  watched.query.Cancel();
  watched.events->released.Wait();

  const Rule answered = network_.DelayReplies({.method = "ExecQueryFInstances"}, {});
  held.Remove();
  ASSERT_TRUE(answered.WaitForHits());
  EXPECT_EQ(node("a").GetStats().executing_queries, 0);
  ExpectNothingHeld();
}

// IMPALA-11263
TEST_F(QueryTest, CancelDoesNotWaitForAStartInFlight) {
  BootAll({"c", "a"});
  RunQuery({"a"});
  const Rule held = network_.DelayReplies({.method = "ExecQueryFInstances"}, kNoTimeout);
  const Watched watched = Start(PlanOn({"a"}));
  const Job job = jobs("a").Pop();
  ASSERT_TRUE(held.WaitForHits());
  watched.query.Cancel(Status::TimedOut("the user's limit"));
  EXPECT_TRUE(Failed(watched.query.Wait(), StatusCode::kTimedOut, "the user's limit"));
  job.AwaitStop();
  job.reporter->Finish(0, Status::Aborted("stopped"));
  watched.events->released.Wait();

  held.Remove();
  RunQuery({"a"});
  EXPECT_EQ(watched.events->hosts.size(), 1);
  EXPECT_EQ(watched.events->outcomes.size(), 1);
  ExpectNothingHeld();
}

// IMPALA-7205
TEST_F(QueryTest, TheReplyToAReportRepairsALostCancelWhichHoldsUpNoOtherHost) {
  BootAll({"c", "a", "b"});
  const Rule lost = network_.DropRequests({.to = "a", .method = "CancelQueryFInstances"});
  const Watched watched = Start(PlanOn({"a", "b"}));
  const Job a = jobs("a").Pop();
  const Job b = jobs("b").Pop();
  watched.query.Cancel();
  b.AwaitStop();
  ASSERT_TRUE(lost.WaitForHits());
  EXPECT_FALSE(a.stopped());
  Pass(1, {"a"});
  a.AwaitStop();
}

TEST_F(QueryTest, AHostThatWillNotStopIsGivenUp) {
  Boot("c", {.stop_timeout = milliseconds(2500)});
  Boot("a");
  const Watched watched = Start(PlanOn({"a"}));
  const Job job = jobs("a").Pop();
  watched.query.FinishEarly();
  Pass(2, {"a"});
  EXPECT_EQ(watched.events->hosts.size(), 0);
  Pass(1, {"a"});
  EXPECT_TRUE(Failed(watched.events->hosts.Pop().second, StatusCode::kTimedOut, "did not stop within 2.5 s"));
  EXPECT_TRUE(Succeeded(watched.events->outcomes.Pop()));
  EXPECT_EQ(node("a").GetStats().executing_queries, 1);
  job.reporter->Finish(0, {});
  ExpectNothingHeld();
}

TEST_F(QueryTest, DroppingAQueryCancelsItAndHandlesOutliveTheirNodes) {
  BootAll({"c", "a"});
  std::optional<Watched> dropped = Start(PlanOn({"a"}));
  const Job first = jobs("a").Pop();
  dropped.reset();
  first.AwaitStop();

  const Watched watched = Start(PlanOn({"a"}));
  const Job job = jobs("a").Pop();
  const std::shared_ptr<void> request = *node("c").AcceptRequest();
  Crash("c");
  EXPECT_TRUE(watched.events->released.is_open());
  EXPECT_TRUE(Failed(watched.query.Wait(), StatusCode::kServiceUnavailable, "shutting down"));
  Crash("a");
  EXPECT_TRUE(job.stopped());
  job.reporter->Finish(0, {});
  watched.query.FinishEarly();
}

TEST_F(QueryTest, AssigningToAQueryCancelsTheOneThatItHeld) {
  BootAll({"c", "a"});
  Watched first = Start(PlanOn({"a"}));
  const Job replaced = jobs("a").Pop();
  first.query = Start(PlanOn({"a"})).query;
  replaced.AwaitStop();
  jobs("a").Pop().reporter->Finish(0, {});
  EXPECT_TRUE(Succeeded(first.query.Wait()));
  EXPECT_TRUE(Failed(first.events->outcomes.Pop(), StatusCode::kAborted));
}

TEST_F(QueryTest, CallbacksMayCallTheNodeButNotWait) {
  Boot("c");
  const Watched other = Start(PlanOn({"c"}));
  const Job job = jobs("c").Pop();
  Mailbox<Status> waited;
  const Result<control::Query> query = node("c").StartQuery(PlanOn({"c"}), {.on_outcome = [&](const Status&) {
                                                              other.query.Cancel();
                                                              waited.Push(other.query.Wait());
                                                              throw std::runtime_error("a careless callback");
                                                            }});
  jobs("c").Pop().reporter->Finish(0, {});
  EXPECT_TRUE(Succeeded(query->Wait()));
  EXPECT_TRUE(Failed(waited.Pop(), StatusCode::kIllegalState, "I/O thread"));
  job.AwaitStop();
}

}  // namespace
}  // namespace krpc::test
