// Whatever a peer sends, it loses at most its own connection.
#include <sys/socket.h>

#include <random>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class MalformedFramesTest : public RpcTest {
 protected:
  // A call that is open on a good connection all through the test.
  MalformedFramesTest() {
    client_options_.max_frame_bytes = server_options_.max_frame_bytes = 1 << 20;
    client_options_.io_threads = server_options_.io_threads = NewIoThreads(1);
    Start();
    bystander_.emplace(proxy_->HoldAsync(Text("unharmed")));
    bystander_handle_ = service_->held.Pop();
  }

  void TearDown() override {
    bystander_handle_->RespondSuccess();
    EXPECT_EQ(TextOf(bystander_->Get()), "unharmed");
    RpcTest::TearDown();
  }

  static std::string Damaged(std::string bytes, std::minstd_rand& random) {
    for (unsigned left = 1 + random() % 3; left > 0; --left)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    return bytes;
  }

  std::optional<Call> bystander_;
  CallHandle bystander_handle_;
};

TEST_F(MalformedFramesTest, AServerClosesTheConnectionInSilence) {
  std::vector<MalformedFrame> frames = MalformedFrames(CallHeader(0, "Run"), 16);
  frames.push_back({"no method", Frame(Field(3, 1), "")});
  frames.push_back({"a call id in use", CallFrame(5, "Hold") + CallFrame(5, "Run")});
  for (const MalformedFrame& frame : frames) {
    SCOPED_TRACE(frame.flaw);
    const RawSocket peer = RawSocket::Negotiated(server_->address());
    peer.Send(frame.bytes);
    EXPECT_EQ(peer.ReceiveUntilClosed(), "");
  }
  EXPECT_EQ(service_->runs, 0);
}

TEST_F(MalformedFramesTest, AServerRefusesOnlyTheCallForABadBodyOrName) {
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  peer.Send(Frame(CallHeader(0, "Run"), "\xff\xff"));
  EXPECT_EQ(peer.ReceiveFrame().error_code(), static_cast<int>(RpcErrorCode::kInvalidRequest));
  peer.Send(CallFrame(1, "\n\xff" + std::string(100'000, 'x')));
  const RawFrame refusal = peer.ReceiveFrame();
  EXPECT_EQ(refusal.error_code(), static_cast<int>(RpcErrorCode::kNoSuchMethod));
  EXPECT_LT(refusal.text().size(), 1000);
  EXPECT_EQ(refusal.text().find('\n'), std::string::npos);
  peer.Send(CallFrame(1, "Echo", "an id may be used again"));
  EXPECT_EQ(peer.ReceiveFrame().text(), "an id may be used again");
}

TEST_F(MalformedFramesTest, AClientFailsTheCallsOfThatConnection) {
  const RawServer peer;
  TestServiceProxy proxy(*client_, peer.address());
  for (const MalformedFrame& frame : MalformedFrames(Field(1, 1), 3)) {
    SCOPED_TRACE(frame.flaw);
    Call answered = proxy.EchoAsync(Text());
    Call lost = proxy.EchoAsync(Text());
    const RawSocket socket = peer.AcceptAndNegotiate();
    socket.ReceiveFrame();
    socket.ReceiveFrame();
    socket.Send(AnswerFrame(0, "in time") + frame.bytes);
    EXPECT_EQ(TextOf(answered.Get()), "in time");
    EXPECT_TRUE(Failed(lost.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "bad frame"));
    EXPECT_EQ(socket.ReceiveUntilClosed(), "");
  }
}

TEST_F(MalformedFramesTest, AClientFailsOnlyTheCallForABadBodyAndIgnoresStrayAnswers) {
  const RawServer peer;
  TestServiceProxy proxy(*client_, peer.address());
  Call bad_response = proxy.EchoAsync(Text());
  Call bad_error = proxy.EchoAsync(Text());
  Call good = proxy.EchoAsync(Text());
  const RawSocket socket = peer.AcceptAndNegotiate();
  socket.Send(Frame(Field(1, int64_t{0}), "\xff") + Frame(Field(1, 1) + Field(2, 1), "\xff") + AnswerFrame(0, "again") +
              AnswerFrame(kNegotiationId) + AnswerFrame(2, "good"));
  EXPECT_TRUE(Failed(bad_response.Get(), StatusCode::kIOError, Execution::kRan));
  EXPECT_TRUE(Failed(bad_error.Get(), StatusCode::kIOError, Execution::kMayHaveRun));
  EXPECT_EQ(TextOf(good.Get()), "good");
}

TEST_F(MalformedFramesTest, AClientThatMeetsAnotherProtocolSaysSo) {
  const RawServer peer;
  Call call = TestServiceProxy(*client_, peer.address()).EchoAsync(Text());
  const RawSocket socket = peer.Accept();
  socket.Send("HTTP/1.1 400 Bad Request\r\n\r\n");
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kCorruption, Execution::kNotRun, "KRPC server"));
}

TEST_F(MalformedFramesTest, AServerSurvivesRandomDamage) {
  const std::string id = Field(1, "sender") + Field(2, 1) + Field(3, 1) + Field(4, 1);
  const std::string session = std::string(kHello) + OfferFrame() + InitiateFrame({"\0raw\0", 5}) + ContextFrame() +
                              Frame(CallHeader(1, "Ping") + Field(11, 1) + Field(16, 3), Field(1, "x") + "sidecar") +
                              Frame(CallHeader(2, "Once") + Field(10, 50) + Field(15, id), Field(1, "x"));
  std::minstd_rand random(1);
  for (int round = 0; round < 300; ++round) {
    const RawSocket peer = RawSocket::Connected(server_->address());
    peer.Send(Damaged(session, random));
    shutdown(peer.fd(), SHUT_WR);
    ASSERT_NO_THROW(peer.ReceiveUntilClosed()) << "in round " << round;
  }
}

TEST_F(MalformedFramesTest, AClientSurvivesRandomDamage) {
  const std::string error = Field(1, "Not found: x") + Field(2, 1) + Field(150, Field(1, 7));
  const std::string session = ChoiceFrame() + SuccessFrame() +
                              Frame(Field(1, int64_t{0}) + Field(2, 1) + Field(3, error.size()), error + "sidecar");
  const RawServer peer;
  std::minstd_rand random(1);
  for (int round = 0; round < 300; ++round) {
    Call call = TestServiceProxy(*client_, peer.address(), {std::to_string(round)}).EchoAsync(Text());
    const RawSocket socket = peer.Accept();
    socket.Send(Damaged(session, random));
    shutdown(socket.fd(), SHUT_WR);
    const Status status = call.Get().status();
    if (const RemoteError* remote = status.remote_error()) std::ignore = remote->HasExtension(Details::details);
    ASSERT_NO_THROW(socket.ReceiveUntilClosed()) << "in round " << round;
  }
}

}  // namespace
}  // namespace krpc::test
