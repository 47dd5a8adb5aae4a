// KUDU-2011, KUDU-2065: calls that end while their frames wait for a full socket.
#include "support/fixture.h"

namespace krpc::test {
namespace {

// Each test starts with a call of borrowed sidecars stuck part of the way out.
class InterruptedSendTest : public RpcTest {
 protected:
  InterruptedSendTest() {
    proxy_options_.single_lane = true;
    StartClient(peer_.address());
    for (std::string& piece : pieces_) {
      EXPECT_TRUE(Succeeded(controller_.AddOutboundSidecar(Sidecar::Borrow(piece.data(), piece.size()))));
      expected_ += piece;
    }
    controller_.set_timeout(1s);
    proxy_->EchoAsync(Request(), &response_, &controller_, [this] {
      for (std::string& piece : pieces_) piece.assign(piece.size(), 'X');
      pieces_.clear();
      completions_.Push(controller_.status());
    });
    socket_.emplace(peer_.AcceptAndNegotiate());
    socket_->WaitUntilReadable();
    Settle(*client_->io_threads());  // So that later calls go straight to the connection.
  }

  void ExpectTheFrameToBeFinishedAndTheNextCallToWork() {
    Call next = proxy_->EchoAsync(Text("next"));
    EXPECT_TRUE(socket_->ReceiveFrame().body == expected_);
    const RawFrame request = socket_->ReceiveFrame();
    EXPECT_EQ(request.text(), "next");
    socket_->Send(AnswerFrame(0, "late") + AnswerFrame(request.request_id(), "answer"));
    EXPECT_EQ(TextOf(next.Get()), "answer");
    EXPECT_EQ(completions_.size(), 0);
  }

  const RawServer peer_;
  std::optional<RawSocket> socket_;
  std::vector<std::string> pieces_{Pattern(1000, 1), "", Pattern(kMoreThanSocketsHold, 2), Pattern(1000, 3)};
  std::string expected_;
  Response response_;
  RpcController controller_;
  Mailbox<Status> completions_;
};

TEST_F(InterruptedSendTest, ATimeOutFreesTheMemoryAtOnce) {
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(completions_.Pop(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  ExpectTheFrameToBeFinishedAndTheNextCallToWork();
}

TEST_F(InterruptedSendTest, SoDoesACancel) {
  controller_.Cancel();
  EXPECT_TRUE(Failed(completions_.Pop(), StatusCode::kAborted, Execution::kMayHaveRun));
  ExpectTheFrameToBeFinishedAndTheNextCallToWork();
}

TEST_F(InterruptedSendTest, SoDoesAnEarlyAnswer) {
  socket_->Send(AnswerFrame(0));
  EXPECT_TRUE(Succeeded(completions_.Pop()));
  ExpectTheFrameToBeFinishedAndTheNextCallToWork();
}

TEST_F(InterruptedSendTest, ACancelThatRacesWithTheWritingLeavesTheFrameIntact) {
  const std::jthread canceller([this] { controller_.Cancel(); });
  EXPECT_TRUE(socket_->ReceiveFrame().body == expected_);
  EXPECT_TRUE(Failed(completions_.Pop(), StatusCode::kAborted, Execution::kMayHaveRun));
}

TEST_F(InterruptedSendTest, ACallBehindItIsWithdrawnWholeAndItsSidecarReleased) {
  Gate released;
  Call behind = proxy_->EchoAsync(Text(), {.sidecars = std::vector{Sidecar::Wrap("x", 1, [&] { released.Open(); })}});
  behind.Cancel();
  EXPECT_TRUE(Failed(behind.Get(), StatusCode::kAborted, Execution::kNotRun));
  EXPECT_TRUE(released.is_open());
  controller_.Cancel();
  std::ignore = completions_.Pop();
  ExpectTheFrameToBeFinishedAndTheNextCallToWork();
}

TEST_F(InterruptedSendTest, ABrokenConnectionProvesThatAnUnfinishedRequestDidNotRun) {
  Call behind = proxy_->EchoAsync(Text());
  socket_->Close();
  EXPECT_TRUE(Failed(completions_.Pop(), StatusCode::kNetworkError, Execution::kNotRun));
  EXPECT_TRUE(Failed(behind.Get(), StatusCode::kNetworkError, Execution::kNotRun));
}

TEST_F(InterruptedSendTest, AClientThatGoesNeverFinishesTheFrameWithOtherBytes) {
  client_ = nullptr;
  EXPECT_TRUE(Failed(completions_.Pop(), StatusCode::kAborted));
  EXPECT_THROW(socket_->ReceiveFrame(), std::runtime_error);
}

using SharedSendTest = RpcTest;

TEST_F(SharedSendTest, ACallTimesOutAtOnceAndItsBytesAreReleasedWhenSent) {
  const RawServer peer;
  StartClient(peer.address());
  const std::string bytes = Pattern(kMoreThanSocketsHold);
  Gate released;
  std::vector<Sidecar> sidecars;
  // More pieces than one system call takes.
  for (const Sidecar whole = Sidecar::Wrap(bytes.data(), bytes.size(), [&] { released.Open(); });
       sidecars.size() < 2000;) {
    sidecars.push_back(whole.Slice(sidecars.size() * 7001, 7001));
  }
  Call call = proxy_->EchoAsync(Request(), {.timeout = 1s, .sidecars = std::exchange(sidecars, {})});
  const RawSocket socket = peer.AcceptAndNegotiate();
  socket.WaitUntilReadable();
  clock_->Advance(1s);
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
  EXPECT_FALSE(released.is_open());
  EXPECT_TRUE(socket.ReceiveFrame().body == bytes);
  released.Wait();
}

}  // namespace
}  // namespace krpc::test
