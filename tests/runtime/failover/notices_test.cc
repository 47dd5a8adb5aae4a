// Pings, drains, farewells and redirects from peers that keep to no rule.
#include <array>
#include <random>

#include "failover/fixture.h"

namespace krpc::test {
namespace {

constexpr int kFailoverFeature = 1030;
constexpr int kPingId = -1030;
constexpr int kFarewellId = -1032;

std::string AnyOf(std::minstd_rand& random, const std::vector<std::string>& choices) {
  return choices[random() % choices.size()];
}

RawSocket AcceptWithFailover(const RawServer& server) {
  RawSocket socket = server.Accept();
  socket.Receive(kHello.size());
  socket.ReceiveFrame();
  const std::string choice = Field(1, kFailoverFeature) + Field(2, 1) + Field(4, Field(2, "PLAIN"));
  socket.Send(Frame(Field(1, kNegotiationId), choice));
  socket.ReceiveFrame();
  socket.Send(SuccessFrame());
  socket.ReceiveFrame();
  return socket;
}

TEST_F(FailoverTest, WhateverNoticesComeOnlyAnAgreedFarewellOrARedirectMovesACallThatWasSent) {
  StartServer();
  client_ = NewClient();
  const RawServer stranger;  // A call that went there would never be answered.
  for (unsigned seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    std::minstd_rand random(seed);
    random.discard(2);
    const RawServer peer;
    const ProxyOptions own_plane{.plane = std::to_string(seed)};
    Call call =
        TestServiceProxy(*client_, Address::List({peer.address(), server_->address()}), own_plane).EchoAsync(Text("x"));
    const bool has_agreed = random() % 3 != 0;
    RawSocket connection = has_agreed ? AcceptWithFailover(peer) : peer.AcceptAndNegotiate();
    const int call_id = connection.ReceiveFrame().request_id();

    std::string frames;
    bool should_move = false;
    for (size_t left = random() % 6; left > 0; --left) {
      const int notice = std::array{kPingId, -1031, kFarewellId, -1003, -1033}[random() % 5];
      frames += Frame(Field(1, notice) + AnyOf(random, {"", Field(2, 1), Field(3, int64_t{0})}),
                      AnyOf(random, {"", Pattern(300, seed)}));
      should_move |= has_agreed && notice == kFarewellId;
    }
    if (random() % 3 == 0) {
      const std::string leader = AnyOf(random, {"", ",", Pattern(2000, seed), stranger.address().ToString(),
                                                peer.address().ToString() + "," + stranger.address().ToString()});
      frames += Frame(Field(1, call_id) + Field(2, 1), Field(1, "go") + Field(2, 7) + Field(1030, leader));
      should_move = true;
    }
    connection.Send(frames);
    connection.Close();
    const Reply reply = call.Get();
    ASSERT_TRUE(should_move ? Succeeded(reply) : Failed(reply, StatusCode::kNetworkError, Execution::kMayHaveRun));
  }
}

TEST_F(FailoverTest, AServerAnswersEachPingWhateverItCarries) {
  StartServer();
  const RawSocket caller = RawSocket::Connected(server_->address());
  caller.Send(std::string(kHello) + Frame(Field(3, kNegotiationId), Field(1, kFailoverFeature) + Field(2, 1)));
  caller.ReceiveFrame();
  caller.Send(InitiateFrame({"\0raw\0", 5}) + ContextFrame());
  caller.ReceiveFrame();
  for (const std::string& header :
       {Field(3, kPingId), CallHeader(kPingId, "Run"), Field(3, kPingId) + Field(1011, 1)}) {
    for (const size_t size : {0, 1, 100'000}) {
      caller.Send(Frame(header, Pattern(size)) + CallFrame(0, "Echo", "after"));
      EXPECT_EQ(caller.ReceiveFrame().response_id(), kPingId);
      EXPECT_EQ(caller.ReceiveFrame().text(), "after");
    }
  }
  EXPECT_EQ(service_->runs, 0);

  // Only a server may say this.
  caller.Send(Frame(Field(3, kFarewellId), ""));
  EXPECT_EQ(caller.ReceiveUntilClosed(), "");
}

}  // namespace
}  // namespace krpc::test
