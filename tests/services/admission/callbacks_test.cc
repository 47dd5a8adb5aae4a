// The public classes in one process: their threads, and when callbacks run.
#include <gtest/gtest.h>
#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/member.h>
#include <krpc/testing/manual_clock.h>

#include <atomic>
#include <future>
#include <thread>

#include "support/checks.h"
#include "support/events.h"

namespace krpc::test {
namespace {

using admission::Ticket;
using std::chrono::seconds;

class AdmissionCallbacksTest : public testing::Test {
 protected:
  // Holds a callback while `destroy` runs on another thread, which must wait for it.
  void ExpectToWaitForCallback(const std::function<void()>& destroy) {
    entered_.Wait();
    const std::future<void> destroyed = std::async(std::launch::async, destroy);
    EXPECT_EQ(destroyed.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
    may_leave_.Open();
  }

  void HeldCallback() {
    entered_.Open();
    may_leave_.Wait();
  }

  Gate entered_;
  Gate may_leave_;
  const std::shared_ptr<krpc::testing::ManualClock> clock_ = std::make_shared<krpc::testing::ManualClock>();
  const std::shared_ptr<IoThreads> io_threads_ = std::make_shared<IoThreads>(IoOptions{.threads = 1, .clock = clock_});
  const std::unique_ptr<admission::Controller> controller_ =
      *admission::Controller::Create({.recovery_period = seconds(0), .io_threads = io_threads_});
  std::unique_ptr<admission::AdmissionClient> client_ = std::make_unique<admission::AdmissionClient>(*controller_);
};

TEST_F(AdmissionCallbacksTest, AMistakeInTheOptionsFailsEachRequest) {
  admission::AdmissionClient client(*controller_, {.call_timeout = seconds(0)});
  EXPECT_TRUE(Failed(client.Admit({}), StatusCode::kInvalidArgument, "call_timeout"));
}

TEST_F(AdmissionCallbacksTest, AClientsDestructorReturnsAfterTheLast) {
  std::atomic<bool> aborted = false;
  client_->AdmitAsync({}, {.on_queued = [&](const std::string&) { HeldCallback(); }},
                      [&](const Result<Ticket>& verdict) { aborted = verdict.status().IsAborted(); });
  ExpectToWaitForCallback([&] {
    client_.reset();
    EXPECT_TRUE(aborted);
  });
}

TEST_F(AdmissionCallbacksTest, AMembersDestructorReturnsAfterTheLast) {
  auto member = *admission::Member::Create({*controller_}, {"e1:1", 1 << 30, 4});
  WaitUntil("it has joined", [&] { return member->status().ok(); });
  member->Drain([&] { HeldCallback(); });
  clock_->Advance(seconds(1));
  ExpectToWaitForCallback([&] { member.reset(); });
}

TEST_F(AdmissionCallbacksTest, OneMayDestroyTheClient) {
  const auto verdicts = std::make_shared<Mailbox<Status>>();
  io_threads_->Execute([this, verdicts] {
    client_->AdmitAsync({}, {}, [verdicts](const Result<Ticket>& verdict) { verdicts->Push(verdict.status()); });
    client_->AdmitAsync({.slots_per_host = 0}, {}, [this](const Result<Ticket>&) { client_.reset(); });
  });
  EXPECT_TRUE(Failed(verdicts->Pop(), StatusCode::kAborted, "shut down"));
}

TEST_F(AdmissionCallbacksTest, OneThatAlwaysCausesAnotherSharesItsThread) {
  std::atomic<bool> stop = false;
  const std::function<void(const Result<Ticket>&)> again = [&](const Result<Ticket>&) {
    entered_.Open();
    if (stop) return may_leave_.Open();
    client_->AdmitAsync({.slots_per_host = 0}, {}, again);
  };
  client_->AdmitAsync({.slots_per_host = 0}, {}, again);
  entered_.Wait();
  io_threads_->Execute([&] { stop = true; });
  EXPECT_NO_THROW(may_leave_.Wait());
  stop = true;
  may_leave_.Wait();
  client_.reset();
}

TEST_F(AdmissionCallbacksTest, OnQueuedKeepsItsState) {
  const auto counts = std::make_shared<Mailbox<int>>();
  client_->AdmitAsync({.min_hosts = 2},
                      {.on_queued = [counts, count = 0](const std::string&) mutable { counts->Push(++count); }},
                      [](const Result<Ticket>&) {});
  EXPECT_EQ(counts->Pop(), 1);
  const auto member = *admission::Member::Create({*controller_}, {"e1:1", 1 << 30, 4});
  WaitUntil("it has joined", [&] { return member->status().ok(); });
  clock_->Advance(seconds(2));
  EXPECT_EQ(counts->Pop(), 2);
}

TEST(AdmissionInProcessTest, AMemberRefusesAWildcardAddress) {
  const auto controller = *admission::Controller::Create();
  for (const char* address : {"0.0.0.0:27000", "[::]:27000"}) {
    EXPECT_TRUE(Failed(admission::Member::Create({*controller}, {address, 1 << 30, 4}), StatusCode::kInvalidArgument,
                       "not a wildcard"));
  }
}

TEST(AdmissionInProcessTest, SchedulesNameAMemberByTheIdItWasGiven) {
  const auto controller = *admission::Controller::Create({.recovery_period = seconds(0)});
  const UniqueId id = UniqueId::Random();
  const auto member = *admission::Member::Create({*controller}, {"e1:1", 1 << 30, 4, id});
  EXPECT_EQ(member->id(), id);
  EXPECT_EQ(admission::AdmissionClient(*controller).Admit({})->schedule().hosts.at(0).executor_id, id);
}

TEST(AdmissionInProcessTest, ManyThreadsStayWithinALimit) {
  const auto controller =
      *admission::Controller::Create({.pools = {{.max_running = 2}}, .recovery_period = seconds(0)});
  const auto member = *admission::Member::Create({*controller}, {"e1:1", 1 << 30, 4});
  admission::AdmissionClient client(*controller);
  std::atomic<int> running = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 50; ++i) {
        const Result<Ticket> ticket = client.Admit({});
        ASSERT_TRUE(Succeeded(ticket));
        EXPECT_LE(++running, 2);
        std::this_thread::yield();
        --running;
      }
    });
  }
  for (std::jthread& thread : threads) thread.join();
  EXPECT_EQ(controller->Snapshot().pools[0].admitted, 400);
  EXPECT_TRUE(controller->Snapshot().queries.empty());
  EXPECT_TRUE(client.Snapshot().queries.empty());
}

}  // namespace
}  // namespace krpc::test
