// Scripted sockets at both ends, to see exactly which bytes cross.
#include <sys/socket.h>
#include <sys/un.h>

#include "testing/network_fixture.h"

namespace krpc::test {
namespace {

// Calls bind or connect.
RawSocket AbstractSocket(int (*call)(int, const sockaddr*, socklen_t), const Address& address) {
  RawSocket raw(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  const size_t size = address.path().copy(&name.sun_path[1], sizeof(name.sun_path) - 1, 1);
  EXPECT_EQ(call(raw.fd(), reinterpret_cast<const sockaddr*>(&name), offsetof(sockaddr_un, sun_path) + 1 + size), 0);
  return raw;
}

class RelayedBytesTest : public NetworkTest {
 protected:
  RelayedBytesTest() { EXPECT_EQ(listen(listener_.fd(), 1), 0); }

  // Opens a connection from "a" to "raw", and gets `opening` across.
  void Connect(const std::string& opening = std::string(kHello) + OfferFrame() + ContextFrame()) {
    caller_.emplace(AbstractSocket(&connect, network_.ResolverFor("a")->Resolve("raw:1")->front()));
    caller_->Send(opening);
    server_.emplace(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    EXPECT_EQ(server_->Receive(opening.size()), opening);
  }

  // Sends from `bytes` until the relay is idle and has left no room. Gives how many it took.
  size_t SendUntilFull(std::string_view bytes) {
    size_t sent = 0;
    for (int idle_rounds = 0; idle_rounds < 3 && sent < bytes.size();) {
      const ssize_t taken = send(caller_->fd(), &bytes[sent], bytes.size() - sent, MSG_DONTWAIT);
      idle_rounds = taken > 0 ? 0 : idle_rounds + 1;
      sent += std::max<ssize_t>(taken, 0);
      EXPECT_TRUE(Succeeded(b_.To("c").Echo(Text())));  // Connections take turns, so ours has had some.
    }
    return sent;
  }

  RawSocket listener_ = AbstractSocket(&bind, *network_.ListenAddress("raw:1"));
  std::optional<RawSocket> caller_;
  std::optional<RawSocket> server_;
};

TEST_F(RelayedBytesTest, CutsAtEveryByte) {
  const std::string request = CallFrame(0, "Echo", "text");
  const std::string reply = AnswerFrame(0, "text");
  for (size_t at = 0; at <= request.size() + 1; ++at) {
    Connect();
    network_.CutRequests({.times = 1}, at);
    caller_->Send(request + CallFrame(1, "Echo"));
    EXPECT_EQ(server_->ReceiveUntilClosed(), request.substr(0, at));
    EXPECT_EQ(caller_->ReceiveUntilClosed(), "");

    Connect(std::string(kHello) + request);
    network_.CutReplies({.times = 1}, at);
    server_->Send(reply + reply);
    EXPECT_EQ(caller_->ReceiveUntilClosed(), reply.substr(0, at));

    Connect();
    network_.CutBytes({"a"}, {"raw"}, at);
    caller_->Send(request + request);
    EXPECT_EQ(server_->ReceiveUntilClosed(), (request + request).substr(0, at));
  }
}

TEST_F(RelayedBytesTest, FindsFramesThatComeAByteAtATime) {
  Connect();
  network_.DropRequests({.method = "Run"});
  const std::string kept = CallFrame(1, "Echo", "kept");
  for (const char byte : CallFrame(0, "Run", "lost") + kept) {
    caller_->Send({&byte, 1});
    ASSERT_TRUE(Succeeded(b_.To("c").Echo(Text())));  // By then the relay has read it.
  }
  caller_->Close();
  EXPECT_EQ(server_->ReceiveUntilClosed(), kept);
}

TEST_F(RelayedBytesTest, ADelayedFrameWaitsForTheEndOfOneThatIsPassing) {
  Connect();
  const Rule rule = network_.DelayRequests({.method = "Run"}, kNoTimeout);
  const std::string delayed = CallFrame(0, "Run");
  const std::string passing = CallFrame(1, "Echo", "text");
  caller_->Send(delayed + passing.substr(0, passing.size() - 1));
  std::string received = server_->Receive(passing.size() - 1);
  rule.Remove();
  caller_->Send(passing.substr(passing.size() - 1));
  received += server_->Receive(1 + delayed.size());
  EXPECT_EQ(received, passing + delayed);
}

TEST_F(RelayedBytesTest, ACancellationAndTheCallersCloseStayBehindADelayedRequest) {
  Connect();
  const Rule rule = network_.DelayRequests({.method = "Run"}, 1s);
  const auto cancellation = [](int call_id) { return Frame(Field(3, call_id) + Field(1000, 1), ""); };
  const std::string delayed = CallFrame(0, "Run") + cancellation(0);
  const std::string passing = CallFrame(1, "Echo") + cancellation(1);
  caller_->Send(delayed + passing);
  caller_->Close();
  EXPECT_EQ(server_->Receive(passing.size()), passing);
  clock_->Advance(1s);
  EXPECT_EQ(server_->ReceiveUntilClosed(), delayed);
  EXPECT_EQ(rule.hits(), 1);
}

TEST_F(RelayedBytesTest, TlsRecordsMeetTheRulesForLinksAndNotThoseForCalls) {
  Connect(std::string(kHello) + OfferFrame());
  const Rule for_calls = network_.DropRequests({});
  // From its fifth byte it would read as the header of a call.
  const std::string record = "\x17\x03\x03\x01" + CallFrame(0, "Echo").substr(4);
  caller_->Send(record);
  EXPECT_EQ(server_->Receive(record.size()), record);
  network_.CutBytes({"raw"}, {"a"}, 9);
  server_->Send(record);
  EXPECT_EQ(caller_->ReceiveUntilClosed(), record.substr(0, 9));
  EXPECT_EQ(for_calls.hits(), 0);
}

TEST_F(RelayedBytesTest, MalformedFramesReachTheServerUnchanged) {
  for (const MalformedFrame& frame : MalformedFrames(CallHeader(0, "Echo"), 16)) {
    Connect();
    std::jthread sender([&] {
      caller_->Send(frame.bytes);
      caller_->Close();
    });
    EXPECT_TRUE(server_->ReceiveUntilClosed() == frame.bytes) << frame.flaw;
  }
}

TEST_F(RelayedBytesTest, ASenderIsHeldBackByEachKindOfWaitAndNothingIsLost) {
  std::string frames;
  for (int id = 0; frames.size() < 16 * kMaxHeldBytes; ++id) frames += CallFrame(id, "Run", Pattern(10'000, id));
  const std::function<void()> waits[] = {
      [] {},  // The server is not reading.
      [&] { network_.Partition({"raw"}); },
      [&] { network_.DelayBytes({}, {"raw"}, 1s); },
      [&] { network_.DelayRequests({.to = "raw"}, 1s); },
  };
  for (const auto& begin_wait : waits) {
    Connect();
    begin_wait();
    const size_t sent = SendUntilFull(frames);
    EXPECT_LT(sent, frames.size() / 2);
    network_.Heal();
    std::jthread sender([&] { caller_->Send(frames.substr(sent)); });
    EXPECT_TRUE(server_->Receive(frames.size()) == frames);
  }
}

}  // namespace
}  // namespace krpc::test
