// Blocking callers read the socket themselves, in turns. However one of them leaves, the others must carry on.
#include <krpc/stats.h>

#include <future>
#include <random>
#include <stop_token>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class SharedReadingTest : public RpcTest {
 protected:
  struct Caller {
    std::future<Reply> reply;
    int call_id;
  };

  // After one blocking call the socket is lent, and the next blocking caller is its reader.
  SharedReadingTest() {
    StartClient(peer_.address());
    std::future<Reply> first = std::async(std::launch::async, [this] { return proxy_->Echo(Text()); });
    socket_.emplace(peer_.AcceptAndNegotiate());
    Caller caller{std::move(first), socket_->ReceiveFrame().request_id()};
    ExpectAnswered(caller);
  }

  Caller Block(const CallOptions& options = {}) {
    std::future<Reply> reply =
        std::async(std::launch::async, [this, options] { return proxy_->Echo(Text(), options); });
    return {std::move(reply), socket_->ReceiveFrame().request_id()};
  }

  void ExpectAnswered(Caller& caller) {
    socket_->Send(AnswerFrame(caller.call_id, std::to_string(caller.call_id)));
    EXPECT_EQ(TextOf(caller.reply.get()), std::to_string(caller.call_id));
  }

  const RawServer peer_;
  std::optional<RawSocket> socket_;
};

TEST_F(SharedReadingTest, TheReaderAnswersOthersAndHandsOverWhenItIsDone) {
  Caller reader = Block();
  Caller before = Block();
  Caller after = Block();
  ExpectAnswered(before);
  ExpectAnswered(reader);
  ExpectAnswered(after);
}

TEST_F(SharedReadingTest, ACancelledReaderHandsOverInTheMiddleOfAFrame) {
  std::stop_source source;
  const std::stop_token token = source.get_token();
  Caller reader = Block({.stop_token = &token});
  Caller other = Block();
  const std::string text = Pattern(kMoreThanSocketsHold);
  const std::string answer = AnswerFrame(other.call_id, text);
  socket_->Send(std::string_view(answer).substr(0, answer.size() - 1));
  source.request_stop();
  EXPECT_TRUE(Failed(reader.reply.get(), StatusCode::kAborted, Execution::kMayHaveRun));
  socket_->Send(answer.substr(answer.size() - 1));
  EXPECT_TRUE(TextOf(other.reply.get()) == text);
}

TEST_F(SharedReadingTest, AReaderThatTimesOutHandsOver) {
  Caller reader = Block({.timeout = 1s});
  Caller other = Block();
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(reader.reply.get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  socket_->Send(AnswerFrame(reader.call_id, "late"));
  ExpectAnswered(other);
}

TEST_F(SharedReadingTest, CallbacksRunOnAnIoThreadWhoeverReads) {
  Caller reader = Block();
  Mailbox<bool> on_io_thread;
  for (int i = 0; i < 2; ++i) {
    proxy_->EchoAsync(Text()).Then(
        [&](const Reply& reply) { on_io_thread.Push(reply.ok() && IoThreads::OnIoThread()); });
  }
  socket_->Send(AnswerFrame(socket_->ReceiveFrame().request_id()));
  EXPECT_TRUE(on_io_thread.Pop());
  ExpectAnswered(reader);
  socket_->Send(AnswerFrame(socket_->ReceiveFrame().request_id()));
  EXPECT_TRUE(on_io_thread.Pop());
}

TEST_F(SharedReadingTest, ABrokenConnectionFailsTheReaderAndThoseBehindIt) {
  Caller reader = Block();
  Caller other = Block();
  socket_->Send(LengthPrefix(0));
  EXPECT_TRUE(Failed(reader.reply.get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
  EXPECT_TRUE(Failed(other.reply.get(), StatusCode::kNetworkError, Execution::kMayHaveRun));
}

TEST_F(SharedReadingTest, DestroyingTheClientWakesTheReader) {
  Caller reader = Block();
  Caller other = Block();
  client_ = nullptr;
  EXPECT_TRUE(Failed(reader.reply.get(), StatusCode::kAborted, Execution::kMayHaveRun));
  EXPECT_TRUE(Failed(other.reply.get(), StatusCode::kAborted, Execution::kMayHaveRun));
}

TEST_F(SharedReadingTest, AnIdleSocketIsTakenBackSoThatBadBytesAreNoticed) {
  socket_->Send(LengthPrefix(0));
  clock_->Advance(1s);
  EXPECT_EQ(socket_->ReceiveUntilClosed(), "");
}

class MixedCallersTest : public RpcTest, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(SingleLane, MixedCallersTest, testing::Bool());

TEST_P(MixedCallersTest, EachGetsItsOwnAnswerAndNoConnectionBreaks) {
  clock_ = nullptr;
  proxy_options_.single_lane = GetParam();
  Start();
  const Address connection = ConnectionOf(*proxy_);
  const auto make_calls = [this](unsigned seed) {
    std::minstd_rand random(seed);
    for (int i = 0; i < 250; ++i) {
      const std::string text = std::to_string(seed) + ":" + std::to_string(i) + Pattern(i % 50 == 0 ? 100'000 : 0);
      const unsigned form = random() % 16;
      if (form == 0) {
        const Reply hurried = proxy_->Echo(Text(text), {.timeout = Duration(random() % 300'000)});
        ASSERT_TRUE(!hurried.ok() || TextOf(hurried) == text);
      } else if (form == 1) {
        proxy_->EchoAsync(Text(text)).Cancel();
      } else {
        const Reply reply = form == 2 ? proxy_->EchoAsync(Text(text)).Get() : proxy_->Echo(Text(text));
        ASSERT_TRUE(TextOf(reply) == text) << reply.status();
      }
    }
  };
  {
    std::vector<std::jthread> callers;
    for (unsigned seed = 1; seed <= 8; ++seed) callers.emplace_back(make_calls, seed);
  }
  EXPECT_EQ(server_->GetStats().connections.at(0).remote_address, connection);
}

}  // namespace
}  // namespace krpc::test
