// KUDU-2305, with a lowered limit. FramingTest checks the arithmetic at 2^31-1 itself.
#include "support/fixture.h"

namespace krpc::test {
namespace {

// Each test tries every total of sidecars from well under the limit to just over it.
class FrameLimitTest : public RpcTest {
 protected:
  static constexpr size_t kLimit = 40'000;
  static constexpr size_t kSmallest = kLimit - 70;

  FrameLimitTest() { client_options_.max_frame_bytes = server_options_.max_frame_bytes = kLimit; }

  std::vector<Sidecar> SidecarsOf(size_t total) const {
    return {bytes_.Slice(0, 1000), bytes_.Slice(1000, total - 1000)};
  }

  // Gives the size of the whole frame.
  size_t ExpectIntact(const RawFrame& frame, size_t total) const {
    EXPECT_TRUE(frame.body == bytes_.view().substr(0, total)) << total;
    return Frame(frame.header, frame.body).size();
  }

  const Sidecar bytes_ = Sidecar::FromString(Pattern(kLimit + 1));
};

TEST_F(FrameLimitTest, ARequestFitsToTheByteWithItsHeaders) {
  const RawServer peer;
  StartClient(peer.address());
  std::ignore = proxy_->EchoAsync(Text());
  const RawSocket socket = peer.AcceptAndNegotiate();
  socket.ReceiveFrame();
  size_t total = kSmallest;
  for (size_t frame_size = 0; frame_size != kLimit; ++total) {
    ASSERT_LT(total, kLimit);
    std::ignore = proxy_->EchoAsync(Request(), {.sidecars = SidecarsOf(total)});
    frame_size = ExpectIntact(socket.ReceiveFrame(), total);
  }
  for (; total <= kLimit + 1; ++total) {
    EXPECT_TRUE(Failed(proxy_->Echo(Request(), {.sidecars = SidecarsOf(total)}), StatusCode::kInvalidArgument,
                       Execution::kNotRun, "max_frame_bytes"));
  }
  std::ignore = proxy_->EchoAsync(Text("next"));
  EXPECT_EQ(socket.ReceiveFrame().text(), "next");
}

TEST_F(FrameLimitTest, AnAnswerFitsToTheByteWithItsHeaders) {
  service_->SetHandler([this](const Request* request, Response*, RpcContext* context) {
    for (const Sidecar& sidecar : SidecarsOf(std::stoul(request->text()))) {
      if (const Status added = context->AddOutboundSidecar(sidecar); !added.ok()) return context->RespondFailure(added);
    }
    context->RespondSuccess();
  });
  Start();
  const RawSocket socket = RawSocket::Negotiated(server_->address());
  size_t total = kSmallest;
  for (size_t frame_size = 0; frame_size != kLimit; ++total) {
    ASSERT_LT(total, kLimit);
    socket.Send(CallFrame(0, "Run", std::to_string(total)));
    frame_size = ExpectIntact(socket.ReceiveFrame(), total);
  }
  EXPECT_TRUE(Succeeded(proxy_->Run(Text(std::to_string(total - 1))))) << "a client takes a frame of its limit";
  for (; total <= kLimit + 1; ++total) {
    EXPECT_TRUE(Failed(proxy_->Run(Text(std::to_string(total))), RpcErrorCode::kApplication, Execution::kRan,
                       "max_frame_bytes"));
  }
}

TEST_F(FrameLimitTest, AFrameThatIsTooLargeForItsReceiverFailsAloneWithBothSizesAndIsNotRetried) {
  service_->SetHandler([this](const Request*, Response*, RpcContext* context) {
    std::ignore = context->AddOutboundSidecar(bytes_);
    context->RespondSuccess();
  });
  for (const bool server_is_smaller : {true, false}) {
    server_options_.max_frame_bytes = server_is_smaller ? kLimit : 2 * kLimit;
    client_options_.max_frame_bytes = server_is_smaller ? 2 * kLimit : kLimit;
    Start();
    Call neighbour = proxy_->HoldAsync(Text("held"));
    const TestServiceProxy retrying(*client_, server_->address(), {.retry = RetryPolicy{}});
    const Reply reply = retrying.Idempotent(Text(), {.sidecars = std::vector(server_is_smaller ? 1 : 0, bytes_)});
    EXPECT_TRUE(server_is_smaller ? Failed(reply, RpcErrorCode::kInvalidRequest, Execution::kNotRun)
                                  : Failed(reply, StatusCode::kIOError, Execution::kRan));
    // The size includes up to 128 bytes of padding, which depends on where the sidecar lies in memory.
    EXPECT_THAT(TextOf(reply), testing::ContainsRegex("a frame of 40[0-2][0-9]{2} bytes is over the limit of 40000"));
    service_->held.Pop()->RespondSuccess();
    EXPECT_EQ(TextOf(neighbour.Get()), "held");
    EXPECT_EQ(TextOf(proxy_->Echo(Text("next"))), "next");
  }
  EXPECT_EQ(service_->runs, 1);
}

}  // namespace
}  // namespace krpc::test
