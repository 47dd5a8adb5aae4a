// Streams against peers that are scripted byte by byte.
#include <krpc/stats.h>

#include "pipes_fixture.h"

namespace krpc::test {
namespace {

using StreamWire = PipesTest;

constexpr int kFlagsField = 1011;
constexpr int kCreditField = 1012;

std::string Prefixed(const std::string& message) { return '\0' + LengthPrefix(message.size()) + message; }

std::string ClientFrame(int call_id, int flags, const std::string& body, const std::string& more_header = {}) {
  return Frame(Field(3, call_id) + Field(kFlagsField, flags) + more_header, body);
}

TEST_F(StreamWire, IsAsTheProtocolSays) {
  StartPipes();
  const RawSocket caller = RawSocket::Negotiated(server_->address());
  caller.Send(OpeningFrame(4, "Up", 1));
  const RawFrame begun = caller.ReceiveFrame();
  EXPECT_EQ(begun.header + begun.body, Field(1, 4) + Field(kFlagsField, 0));
  caller.Send(ClientFrame(4, 0, Prefixed(Field(1, 2)) + Prefixed("")) + ClientFrame(4, 1, Prefixed(Field(1, 3))));
  const RawFrame answer = caller.ReceiveFrame();
  EXPECT_EQ(answer.header + answer.body, Field(1, 4) + Field(1, 5));

  caller.Send(ClientFrame(4, 0, Prefixed("")) + OpeningFrame(5, "Down", 2, Field(1, 1)));
  EXPECT_EQ(caller.ReceiveFrame().body, Prefixed(Field(1, 0)));
  EXPECT_EQ(caller.ReceiveFrame().header, Field(1, 5));
}

TEST_F(StreamWire, APeerThatBreaksTheRulesFailsItsStream) {
  handlers_.up = [this](Reader<Item> in, Item*, RpcContext* context) -> Task<Status> {
    std::ignore = co_await in.NextAsync();
    std::ignore = co_await WithStopToken(context->stop_token(), handlers_.never.Wait());
    co_return Status::OK();
  };
  StartPipes();
  const RawSocket caller = RawSocket::Negotiated(server_->address());
  const std::string large = Prefixed(Field(2, Pattern(70'000)));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {ClientFrame(0, 0, Prefixed("abc").substr(0, 6)), "whole messages"},
      {ClientFrame(0, 0, "\x01" + LengthPrefix(0)), "whole messages"},
      {ClientFrame(0, 0, "sidecar", Field(16, 0)), "whole messages"},
      {ClientFrame(0, 0, Prefixed("") + Prefixed(""), Field(16, 10)), "several messages"},
      {ClientFrame(0, 0, Prefixed("\xff")), "bad message"},
      {ClientFrame(0, 1, "") + ClientFrame(0, 0, Prefixed("")), "none can come"},
      {ClientFrame(0, 0, large) + ClientFrame(0, 0, large) + ClientFrame(0, 0, large) + ClientFrame(0, 0, large),
       "no credit"},
  };
  for (const auto& [frames, words] : cases) {
    caller.Send(OpeningFrame(0, "Up", 1));
    std::ignore = handlers_.started.Pop();
    caller.Send(frames);
    RawFrame frame = caller.ReceiveFrame();
    while (!NumbersIn(frame.header, kFlagsField).empty()) frame = caller.ReceiveFrame();
    EXPECT_EQ(frame.error_code(), 1) << words;
    EXPECT_THAT(frame.body, testing::HasSubstr(words));
  }
}

TEST_F(StreamWire, AServerThatBreaksTheRulesCannotMakeThatLookLikeTheEnd) {
  const RawServer server;
  StartClient(server.address());
  const PipesProxy pipes(*client_, server.address(), {.single_lane = true});
  std::optional<RawSocket> peer;
  const std::string large = Prefixed(Field(2, Pattern(70'000)));
  const std::vector<std::tuple<int, std::string, std::string>> cases = {
      {0, Prefixed("abc").substr(0, 6), "whole messages"},
      {0, Prefixed("\xff"), "bad message"},
      {0, large, "no credit"},
      {8, "Not found: it", "Not found: it"},
      {1, "", "closed"},  // Only its answer ends a server's stream.
  };
  for (const auto& [flags, body, words] : cases) {
    Reader<Item> in = pipes.Down({});
    if (!peer) peer.emplace(server.Accept()).NegotiateAsServer(/*has_streams=*/true);
    RawFrame opening = peer->ReceiveFrame();
    while (!NumbersIn(opening.header, kFlagsField).empty()) opening = peer->ReceiveFrame();
    const std::string id = Field(1, opening.request_id());
    const std::string frame = Frame(id + Field(kFlagsField, flags), body);
    peer->Send(frame + frame);
    flags == 1 ? peer->Close() : peer->Send(Frame(id, ""));
    ASSERT_TRUE(ManualClock::WaitUntilIdle());
    EXPECT_THAT(Shown(in.Next()), testing::HasSubstr(words));
    EXPECT_FALSE(in.Next().ok());
  }
}

TEST_F(StreamWire, APeerThatGivesCreditAndDoesNotReadCostsLittleAndCanCancel) {
  StartPipes();
  const RawSocket caller = RawSocket::Negotiated(server_->address());
  caller.Send(OpeningFrame(0, "Down", 2, ItemOf(INT64_MAX, Pattern(10'000)).SerializeAsString()) +
              ClientFrame(0, 0, "", Field(kCreditField, 1 << 30)));
  std::ignore = handlers_.started.Pop();
  ASSERT_TRUE(ManualClock::WaitUntilIdle());  // The socket is full.
  EXPECT_LT(server_->GetStats().memory_bytes, size_t{4} << 20);
  caller.Send(Frame(Field(3, 0) + Field(1000, 1), ""));
  EXPECT_TRUE(Failed(handlers_.ended.Pop(), StatusCode::kAborted));
}

TEST_F(StreamWire, FailsAtOnceAgainstAServerWithNoStreamsWhileCallsGoOn) {
  const RawServer server;
  StartClient(server.address());
  Reader<Item> in = PipesProxy(*client_, server.address()).Down({});
  const RawSocket peer = server.AcceptAndNegotiate();
  EXPECT_TRUE(Failed(in.Next(), StatusCode::kNotSupported, Execution::kNotRun, "the server has no streams"));

  Settle(*client_->io_threads());  // So that the lane has been put to use.
  Call call = proxy_->EchoAsync(Text("a"));
  peer.Send(AnswerFrame(peer.ReceiveFrame().request_id(), "b"));
  EXPECT_EQ(TextOf(call.Get()), "b");
}

TEST_F(StreamWire, ACallOfTheWrongKindIsRefused) {
  StartPipes();
  const RawSocket caller = RawSocket::Negotiated(server_->address());
  for (const std::string& frame : {OpeningFrame(0, "Down", 0), OpeningFrame(1, "Once", 3), OpeningFrame(2, "Up", 2)}) {
    caller.Send(frame);
    const RawFrame refusal = caller.ReceiveFrame();
    EXPECT_EQ(refusal.error_code(), 5);
    EXPECT_THAT(refusal.body, testing::HasSubstr("and was called with"));
  }
}

}  // namespace
}  // namespace krpc::test
