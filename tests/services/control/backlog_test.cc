// A coordinator whose callbacks fall behind its executors' items.

#include <deque>

#include "control/cluster.h"
#include "control/node_core.h"

namespace krpc::test {
namespace {

// A node that the test runs task by task. Calls go straight to its peer.
class SteppedNode final : public common::Environment, public control::internal::Transport {
 public:
  TimePoint Now() const override { return now; }
  uint64_t RandomBits() override { return ++bits_; }

  Canceller RunAt(TimePoint when, std::function<void()> task) override {
    tasks_.emplace(when, std::move(task));
    return [] {};
  }

  void Send(AnyCall any) override {
    if (auto* call = std::get_if<control::internal::ExecCall>(&any))
      call->done(peer->Handle(call->request, call->sidecars));
    if (auto* call = std::get_if<control::internal::ReportCall>(&any))
      call->done(peer->Handle(call->request, call->sidecars));
    if (auto* call = std::get_if<control::internal::CancelCall>(&any)) call->done(peer->Handle(call->request));
  }

  // False if no task is due.
  bool Step() {
    if (tasks_.empty() || tasks_.begin()->first > now) return false;
    tasks_.extract(tasks_.begin()).mapped()();
    return true;
  }

  void Run(Duration time = {}) {
    now += time;
    while (Step()) {
    }
  }

  TimePoint now;
  control::internal::NodeCore* peer = nullptr;

 private:
  uint64_t bits_ = 0;
  std::multimap<TimePoint, std::function<void()>> tasks_;
};

class BacklogTest : public ::testing::Test {
 protected:
  struct Counted {
    control::internal::NodeCore::QueryPtr state;
    Job job;
    size_t items = 0;
    std::optional<Status> outcome{};
  };

  void SetUp() override {
    c_->peer = &executor_;
    a_->peer = &coordinator_;
  }

  void TearDown() override {
    coordinator_.Close();
    executor_.Close();
    c_->Run();
    a_->Run();
  }

  Counted& Start() {
    Counted& query = queries_.emplace_back();
    query.state =
        *coordinator_.StartQuery({.id = UniqueId::Random(), .hosts = {{.address = "a:1", .instances = {{}}}}},
                                 {.on_item = [&query](size_t, size_t, const std::string&) { ++query.items; },
                                  .on_outcome = [&query](const Status& outcome) { query.outcome = outcome; }});
    c_->Run();
    a_->Run();
    query.job = engine_->jobs.Pop();
    return query;
  }

  const std::shared_ptr<ScriptedEngine> engine_ = std::make_shared<ScriptedEngine>();
  const std::shared_ptr<SteppedNode> c_ = std::make_shared<SteppedNode>();
  const std::shared_ptr<SteppedNode> a_ = std::make_shared<SteppedNode>();
  control::internal::NodeCore coordinator_{c_, c_, {.address = "c:1", .runner = engine_}};
  control::internal::NodeCore executor_{a_, a_, {.address = "a:1", .runner = engine_}};
  std::deque<Counted> queries_;
};

TEST_F(BacklogTest, ItemsWaitOnTheirExecutorAndHoldUpNoOtherQuery) {
  Counted& flood = Start();
  Counted& small = Start();
  for (int i = 0; i < 5; ++i) ASSERT_TRUE(Succeeded(flood.job.reporter->AddItem(0, std::string(1 << 20, 'x'))));
  ASSERT_TRUE(Succeeded(flood.job.reporter->SetCounters(0, {{"rows", 7}})));
  flood.job.reporter->Finish(0, {});
  a_->Run();
  ASSERT_TRUE(Succeeded(small.job.reporter->AddItem(0, "file")));
  small.job.reporter->Finish(0, {});
  // For longer than reports may fail.
  for (int i = 0; i < 40; ++i) a_->Run(seconds(1));

  c_->Run();
  EXPECT_TRUE(Succeeded(small.outcome.value()));
  EXPECT_EQ(flood.items, 4);
  EXPECT_FALSE(flood.outcome.has_value());
  EXPECT_EQ(coordinator_.Progress(flood.state)[0].instances[0].counters.at("rows"), 7);

  a_->Run(seconds(1));
  c_->Run();
  EXPECT_EQ(flood.items, 5);
  EXPECT_TRUE(Succeeded(flood.outcome.value()));
}

TEST_F(BacklogTest, CallsStartsAndStopsPassCallbacksWhichRunInSlices) {
  const Counted& flood = Start();
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(Succeeded(flood.job.reporter->AddItem(0, "")));
  a_->Run(seconds(1));

  coordinator_.Cancel(flood.state, {});
  c_->Step();
  a_->Run();
  EXPECT_TRUE(flood.job.stopped());

  // The busy node is an executor too.
  const auto reverse = *executor_.StartQuery({.hosts = {{.address = "c:1", .instances = {{}}}}}, {});
  a_->Run();
  c_->Step();
  ASSERT_EQ(engine_->jobs.size(), 1);
  const Job job = engine_->jobs.Pop();
  executor_.Cancel(reverse, {});
  a_->Run();
  c_->Step();
  EXPECT_TRUE(job.stopped());

  EXPECT_LT(flood.items, 1000);
  c_->Run();
  EXPECT_EQ(flood.items, 1000);
}

}  // namespace
}  // namespace krpc::test
