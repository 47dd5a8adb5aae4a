// Frames that leave or arrive a little at a time.
#include <sys/socket.h>

#include <random>

#include "support/fixture.h"
#include "support/sockets.h"

namespace krpc::test {
namespace {

class FragmentedStreamTest : public RpcTest {
 protected:
  // Connects `proxy_` to a raw server.
  RawSocket AcceptTheClient() {
    StartClient(peer_.address());
    Call first = proxy_->EchoAsync(Text());
    RawSocket socket = peer_.AcceptAndNegotiate();
    socket.Send(AnswerFrame(socket.ReceiveFrame().request_id()));
    EXPECT_TRUE(Succeeded(first.Get()));
    return socket;
  }

  static RawSocket WithATinyBufferAtTheOtherEnd(RawSocket socket) {
    SetSocketOption(OtherEndOf(socket), SOL_SOCKET, SO_SNDBUF, 4096);
    return socket;
  }

  std::vector<Sidecar> ManySlices(const std::string& bytes) {
    std::vector<Sidecar> slices;
    for (const std::string_view piece : Cut(bytes, 1500)) slices.push_back(Sidecar::FromString(std::string(piece)));
    return slices;
  }

  // Each piece is read before the next is sent. With TLS, records and pieces are cut apart from each other.
  void Trickle(const RawSocket& socket, const std::string& bytes, size_t longest_piece) {
    std::string sealed;
    for (const std::string_view record : Cut(bytes, 101 - longest_piece)) sealed += socket.Seal(record);
    const int reader = OtherEndOf(socket);
    for (const std::string_view piece : Cut(sealed, longest_piece)) {
      socket.SendSealed(piece);
      WaitUntilDrained(reader);
    }
  }

  std::vector<std::string_view> Cut(std::string_view bytes, size_t longest) {
    std::vector<std::string_view> pieces;
    for (; !bytes.empty(); bytes.remove_prefix(pieces.back().size())) {
      pieces.push_back(bytes.substr(0, 1 + random_() % longest));
    }
    return pieces;
  }

  static constexpr size_t kMoreThanATinyBufferHolds = 400'000;

  const RawServer peer_;
  const std::vector<std::string> texts_{"", "short", std::string(130, 'x'), "last"};
  std::minstd_rand random_{1};
};

TEST_F(FragmentedStreamTest, TheSwitchDecidesWhetherCallsAreEncrypted) {
  Start();
  const RawSocket raw = RawSocket::Negotiated(server_->address());
  raw.Send(CallFrame(0, "Hold"));
  const Call call = proxy_->HoldAsync(Text());
  for (int i = 0; i < 2; ++i) EXPECT_EQ(service_->held.Pop()->is_confidential(), encrypt_everything);
}

// KUDU-2218.
TEST_F(FragmentedStreamTest, ARequestOfManySlicesPassesATinyBuffer) {
  const RawSocket socket = WithATinyBufferAtTheOtherEnd(AcceptTheClient());
  const std::string bytes = Pattern(kMoreThanATinyBufferHolds);
  const Call call = proxy_->EchoAsync(Request(), {.sidecars = ManySlices(bytes)});
  Settle(*client_->io_threads());
  EXPECT_TRUE(socket.ReceiveFrame().body == bytes);
}

// KUDU-2218.
TEST_F(FragmentedStreamTest, AnAnswerOfManySlicesPassesATinyBuffer) {
  StartServer();
  const RawSocket socket = WithATinyBufferAtTheOtherEnd(RawSocket::Negotiated(server_->address()));
  const std::string bytes = Pattern(kMoreThanATinyBufferHolds);
  socket.Send(CallFrame(0, "Hold", "text"));
  const CallHandle handle = service_->held.Pop();
  for (const Sidecar& slice : ManySlices(bytes)) ASSERT_TRUE(Succeeded(handle->AddOutboundSidecar(slice)));
  handle->RespondSuccess();
  Settle(*server_->io_threads());
  EXPECT_TRUE(socket.ReceiveFrame().body == Field(1, "text") + bytes);
}

// KUDU-2334. Calls are written one by one until the socket is full, and all of them end, so the one that blocked does.
TEST_F(FragmentedStreamTest, ACallThatEndsWhileItsWriteIsBlockedHarmsNoneBehindIt) {
  constexpr size_t kCallBytes = 2000;
  for (const StatusCode ending : {StatusCode::kAborted, StatusCode::kTimedOut}) {
    const RawSocket socket = WithATinyBufferAtTheOtherEnd(AcceptTheClient());
    std::vector<Call> ended;
    while (ended.size() * kCallBytes < kMoreThanATinyBufferHolds) {
      const std::vector sidecars{Sidecar::FromString(Pattern(kCallBytes, ended.size()))};
      ended.push_back(proxy_->EchoAsync(Request(), {.timeout = 1s, .sidecars = sidecars}));
      Settle(*client_->io_threads());
    }
    std::vector<Call> behind;
    behind.reserve(texts_.size());
    for (const std::string& text : texts_) behind.push_back(proxy_->EchoAsync(Text(text), {.timeout = kNoTimeout}));

    if (ending == StatusCode::kTimedOut) clock_->Advance(1s);
    std::vector<size_t> begun;
    for (size_t i = 0; i < ended.size(); ++i) {
      if (ending == StatusCode::kAborted) ended[i].Cancel();
      const Status status = ended[i].Get().status();
      ASSERT_TRUE(Failed(status, ending));
      if (status.execution() == Execution::kMayHaveRun) begun.push_back(i);
    }
    EXPECT_GT(begun.size(), 0);
    EXPECT_LT(begun.size(), ended.size()) << "the socket never filled";

    for (const size_t i : begun) ASSERT_TRUE(socket.ReceiveFrame().body == Pattern(kCallBytes, i)) << "call " << i;
    for (size_t i = 0; i < behind.size(); ++i) {
      const RawFrame request = socket.ReceiveFrame();
      socket.Send(AnswerFrame(request.request_id(), request.text()));
      EXPECT_EQ(TextOf(behind[i].Get()), texts_[i]);
    }
  }
}

// Kudu c4db6521e.
TEST_F(FragmentedStreamTest, AServerReadsCallsInPiecesDownToOneByte) {
  StartServer();
  const RawSocket socket = RawSocket::Negotiated(server_->address());
  for (const size_t longest_piece : {1, 7, 100}) {
    std::string calls;
    int id = 0;
    for (const std::string& text : texts_) calls += CallFrame(id++, "Ping", text);
    Trickle(socket, calls, longest_piece);
    for (const std::string& text : texts_) EXPECT_EQ(socket.ReceiveFrame().text(), text);
  }
}

// Kudu c4db6521e.
TEST_F(FragmentedStreamTest, AClientReadsAnswersInPiecesDownToOneByte) {
  const RawSocket socket = AcceptTheClient();
  for (const size_t longest_piece : {1, 7, 100}) {
    std::vector<Call> calls;
    std::string answers;
    for (const std::string& text : texts_) {
      calls.push_back(proxy_->EchoAsync(Text()));
      answers += AnswerFrame(socket.ReceiveFrame().request_id(), text);
    }
    Trickle(socket, answers, longest_piece);
    for (size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(TextOf(calls[i].Get()), texts_[i]);
  }
}

}  // namespace
}  // namespace krpc::test
