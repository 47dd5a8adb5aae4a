// A caller's wait ends in time, and for the right reason, whatever else holds the client up.
#include <gmock/gmock.h>
#include <krpc/stats.h>
#include <sys/ioctl.h>

#include <future>
#include <latch>

#include "support/fixture.h"
#include "support/log_watch.h"
#include "support/sockets.h"

namespace krpc::test {
namespace {

class WaitingTest : public RpcTest {
 protected:
  WaitingTest() { client_options_.io_threads = NewIoThreads(1); }
  void TearDown() override {
    unblock_.Open();
    RpcTest::TearDown();
  }

  void BlockTheLoop() {
    const auto blocked = std::make_shared<Gate>();
    client_->io_threads()->Execute([this, blocked] {
      blocked->Open();
      unblock_.Wait();
    });
    blocked->Wait();
  }

  Gate unblock_;
};

TEST_F(WaitingTest, AWaiterKeepsItsOwnLimitWhileTheLoopIsBlocked) {
  Start();
  Call started = proxy_->HoldAsync(Text(), {.timeout = 10ms});
  const CallHandle first = service_->held.Pop();
  BlockTheLoop();
  std::future<Reply> blocking =
      std::async(std::launch::async, [this] { return proxy_->Hold(Text(), {.timeout = 10ms}); });
  const CallHandle second = service_->held.Pop();
  clock_->Advance(10ms);
  EXPECT_TRUE(Failed(started.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  EXPECT_TRUE(Failed(blocking.get(), StatusCode::kTimedOut, Execution::kMayHaveRun));

  std::future<Reply> unconnected = std::async(std::launch::async, [this] {
    return TestServiceProxy(*client_, server_->address(), {.plane = "new"}).Echo(Text(), {.timeout = 10ms});
  });
  WaitUntil("it has begun", [this] { return client_->GetStats().calls_in_flight == 1; });
  clock_->Advance(10ms);
  EXPECT_TRUE(Failed(unconnected.get(), StatusCode::kTimedOut, Execution::kNotRun));
}

TEST_F(WaitingTest, ACallbackThatBlocksIsLoggedWithItsMethod) {
  Start();
  LogWatch log;
  proxy_->EchoAsync(Text()).Then([this](const Reply& /*reply*/) { unblock_.Wait(); });
  EXPECT_THAT(log.lines.Pop(), testing::HasSubstr("blocked for 500 ms by a callback of \"Echo\""));
}

TEST_F(WaitingTest, AnAnswerThatIsReadTogetherWithOneWhoseCallbackBlocksIsNotHeldUp) {
  const RawServer peer;
  StartClient(peer.address());
  proxy_->EchoAsync(Text()).Then([this](const Reply& /*reply*/) { unblock_.Wait(); });
  const RawSocket socket = peer.AcceptAndNegotiate();
  const int blocking_id = socket.ReceiveFrame().request_id();
  std::future<Reply> awaited = std::async(std::launch::async, [this] { return proxy_->Echo(Text()); });
  socket.Send(AnswerFrame(blocking_id) + AnswerFrame(socket.ReceiveFrame().request_id(), "in time"));
  ASSERT_EQ(awaited.wait_for(kPatience / 2), std::future_status::ready);
  EXPECT_EQ(TextOf(awaited.get()), "in time");
}

TEST_F(WaitingTest, AnswersThatAreInTheSocketAreReadBeforeTheirCallsAreJudged) {
  const RawServer peer;
  StartClient(peer.address());
  Mailbox<Reply> replies;
  constexpr int kCalls = 30;
  for (int i = 0; i < kCalls; ++i) {
    proxy_->EchoAsync(Text(), {.timeout = 1s}).Then([&](Reply reply) { replies.Push(std::move(reply)); });
  }
  const RawSocket socket = peer.AcceptAndNegotiate();
  const int clients_end = OtherEndOf(socket);
  SetSocketOption(clients_end, SOL_SOCKET, SO_RCVBUF, 1 << 20);
  std::string answers;  // More than the loop reads in one turn.
  for (int i = 0; i < kCalls; ++i) answers += AnswerFrame(socket.ReceiveFrame().request_id(), Pattern(2500));
  answers = socket.Seal(answers);
  BlockTheLoop();
  socket.SendSealed(answers);
  WaitUntil("they have all arrived", [&] {
    int unread = 0;
    return ioctl(clients_end, FIONREAD, &unread) == 0 && static_cast<size_t>(unread) == answers.size();
  });
  clock_->Advance(1h);
  unblock_.Open();
  for (int i = 0; i < kCalls; ++i) EXPECT_TRUE(Succeeded(replies.Pop()));
}

TEST_F(WaitingTest, UnsentCallsThatEndLeaveNothingBehindAndTheRestInOrder) {
  const RawServer peer;
  proxy_options_.single_lane = true;
  StartClient(peer.address());
  std::ignore = proxy_->EchoAsync(Text(Pattern(kMoreThanSocketsHold)), {.timeout = kNoTimeout});
  const RawSocket socket = peer.AcceptAndNegotiate();
  socket.WaitUntilReadable();
  std::vector<Call> expiring;
  for (int i = 0; i < 3000; ++i) {
    Call call =
        proxy_->EchoAsync(Text(std::to_string(i)), {.timeout = i % 1000 == 500 ? kNoTimeout : 1s + i % 7 * 1ms});
    if (i % 1000 != 500) expiring.push_back(std::move(call));
  }
  clock_->Advance(2s);
  for (Call& call : expiring) ASSERT_TRUE(Failed(call.Get(), StatusCode::kTimedOut, Execution::kNotRun));
  socket.ReceiveFrame();
  for (const char* text : {"500", "1500", "2500"}) EXPECT_EQ(socket.ReceiveFrame().text(), text);
  WaitUntil("nothing counts as unsent", [this] { return client_->GetStats().connections.at(0).unsent_bytes == 0; });
}

TEST_F(WaitingTest, TwoObserversMayBothShutTheClientDown) {
  std::latch both(2);
  client_options_.interceptors.emplace_back([&](OutgoingCall& call) {
    call.observers.emplace_back([&](const Status& /*outcome*/) {
      both.arrive_and_wait();
      client_->Shutdown();
    });
    return Status();
  });
  Start();
  Call one = proxy_->HoldAsync(Text());
  Call two = proxy_->HoldAsync(Text());
  const std::array handles{service_->held.Pop(), service_->held.Pop()};
  const std::jthread other([&one] { one.Cancel(); });
  two.Cancel();
  EXPECT_TRUE(Failed(one.Get(), StatusCode::kAborted));
  EXPECT_TRUE(Failed(two.Get(), StatusCode::kAborted));
}

TEST_F(WaitingTest, NamesThatHangDoNotHoldUpOthers) {
  struct HangingResolver final : Resolver {
    Result<std::vector<Address>> Resolve(const Address& name) override {
      if (name.host() != "good.invalid") never.Wait();
      return std::vector{server};
    }
    Gate never;
    Address server;
  };
  const auto resolver = std::make_shared<HangingResolver>();
  client_options_.resolver = resolver;
  Start();
  resolver->server = server_->address();
  std::vector<Call> hanging;
  // Many names, and one name many times.
  for (int i = 0; i < 320; ++i) {
    const std::string name = "hangs" + std::to_string(std::min(i, 20)) + ".invalid:1";
    hanging.push_back(TestServiceProxy(*client_, name, {.plane = std::to_string(i)}).EchoAsync(Text()));
  }
  EXPECT_TRUE(Succeeded(TestServiceProxy(*client_, "good.invalid:1").Echo(Text())));
  client_->Shutdown();
  resolver->never.Open();
}

}  // namespace
}  // namespace krpc::test
