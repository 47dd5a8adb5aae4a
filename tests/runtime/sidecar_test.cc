#include <random>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using SidecarTest = RpcTest;

bool IsAligned(const Sidecar& sidecar) { return reinterpret_cast<uintptr_t>(sidecar.data()) % kSidecarAlignment == 0; }

TEST_F(SidecarTest, CopiesAndSlicesShareBytesThatAreReleasedOnce) {
  const std::string bytes = "abcdef";
  int releases = 0;
  Sidecar whole = Sidecar::Wrap(bytes.data(), bytes.size(), [&] { ++releases; });
  Sidecar part = whole.Slice(4, 100);
  EXPECT_EQ(part.data(), bytes.data() + 4);
  EXPECT_EQ(part.view(), "ef");
  EXPECT_TRUE(whole.Slice(100).empty());
  EXPECT_FALSE(part.borrowed());
  EXPECT_TRUE(Sidecar::Borrow(bytes.data(), bytes.size()).Slice(1).borrowed());
  whole = {};
  EXPECT_EQ(releases, 0);
  part = {};
  EXPECT_EQ(releases, 1);

  std::string large = Pattern(1000);
  const void* const data = large.data();
  EXPECT_EQ(Sidecar::FromString(std::move(large)).data(), data);
}

TEST_F(SidecarTest, AnyMixArrivesIntactAndAlignedBothWays) {
  Start();
  const Sidecar source = Sidecar::FromString(Pattern(2 << 20));
  std::minstd_rand random(1);
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    std::vector<Sidecar> sent(1 + random() % 5);
    for (Sidecar& sidecar : sent) sidecar = source.Slice(random() % 1000, random() % (1 << random() % 21));
    std::vector<Sidecar> returned;
    Call call = proxy_->HoldAsync(Text(Pattern(random() % 200)), {.sidecars = sent, .response_sidecars = &returned});

    const CallHandle handle = service_->held.Pop();
    ASSERT_EQ(handle->inbound_sidecar_count(), sent.size());
    EXPECT_TRUE(IsAligned(*handle->GetInboundSidecar(0)));
    for (int i = 0; i < handle->inbound_sidecar_count(); ++i) {
      int index = -1;
      EXPECT_TRUE(Succeeded(handle->AddOutboundSidecar(*handle->GetInboundSidecar(i), &index)));
      EXPECT_EQ(index, i);
    }
    handle->RespondSuccess();

    ASSERT_TRUE(Succeeded(call.Get()));
    EXPECT_TRUE(std::ranges::equal(returned, sent, {}, &Sidecar::view, &Sidecar::view));
    EXPECT_TRUE(IsAligned(returned.at(0)));
  }
}

TEST_F(SidecarTest, KudusFormsCarryThemWithErrorsToo) {
  Start();
  service_->SetHandler([](const Request*, Response*, RpcContext* context) {
    Sidecar sidecar;
    EXPECT_TRUE(Failed(context->GetInboundSidecar(-1, &sidecar), StatusCode::kInvalidArgument));
    EXPECT_TRUE(Failed(context->GetInboundSidecar(1, &sidecar), StatusCode::kInvalidArgument));
    EXPECT_TRUE(Succeeded(context->GetInboundSidecar(0, &sidecar)));
    EXPECT_TRUE(Succeeded(context->AddOutboundSidecar(sidecar)));
    context->RespondFailure(Status::NotFound("but here is a sidecar"));
    EXPECT_TRUE(Failed(context->AddOutboundSidecar(sidecar), StatusCode::kIllegalState));
  });
  Response response;
  RpcController controller;
  int index = -1;
  EXPECT_TRUE(Succeeded(controller.AddOutboundSidecar(Sidecar::Borrow("bytes", 5), &index)));
  EXPECT_EQ(index, 0);
  EXPECT_TRUE(Failed(controller.GetInboundSidecar(0), StatusCode::kIllegalState));
  EXPECT_TRUE(Failed(proxy_->Run(Text(), &response, &controller), StatusCode::kRemoteError));
  Sidecar returned;
  EXPECT_TRUE(Succeeded(controller.GetInboundSidecar(0, &returned)));
  EXPECT_TRUE(Failed(controller.GetInboundSidecar(1), StatusCode::kInvalidArgument));
  controller.Reset();
  EXPECT_EQ(returned.view(), "bytes");
}

TEST_F(SidecarTest, TenThousandIsTheMost) {
  Start();
  const Sidecar source = Sidecar::FromString(Pattern(kMaxSidecars));
  std::vector<Sidecar> sent;
  RpcController controller;
  while (sent.size() < kMaxSidecars) {
    ASSERT_TRUE(controller.AddOutboundSidecar(sent.emplace_back(source.Slice(sent.size(), 1))).ok());
  }
  EXPECT_TRUE(Failed(controller.AddOutboundSidecar(source), StatusCode::kInvalidArgument, "10000"));
  std::vector<Sidecar> returned;
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.sidecars = sent, .response_sidecars = &returned})));
  EXPECT_TRUE(std::ranges::equal(returned, sent, {}, &Sidecar::view, &Sidecar::view));
  sent.push_back(source);
  EXPECT_TRUE(Failed(proxy_->Echo(Text(), {.sidecars = sent}), StatusCode::kInvalidArgument, Execution::kNotRun));
}

// Had the runtime copied the bytes, it would have released them before the peer began to read.
TEST_F(SidecarTest, ARequestsBytesAreSentInPlaceAndThenReleased) {
  const RawServer peer;
  StartClient(peer.address());
  const std::string bytes = Pattern(kMoreThanSocketsHold);
  Gate released;
  Call call = proxy_->EchoAsync(
      Request(), {.sidecars = std::vector{Sidecar::Wrap(bytes.data(), bytes.size(), [&] { released.Open(); })}});
  const RawSocket socket = peer.AcceptAndNegotiate();
  socket.WaitUntilReadable();
  Settle(*client_->io_threads());
  EXPECT_FALSE(released.is_open());
  EXPECT_TRUE(socket.ReceiveFrame().body == bytes);
  released.Wait();
}

TEST_F(SidecarTest, AResponsesBytesAreSentInPlaceAndReleasedIfTheCallerGoes) {
  StartServer();
  const std::string bytes = Pattern(kMoreThanSocketsHold);
  for (const bool read : {true, false}) {
    RawSocket socket = RawSocket::Negotiated(server_->address());
    socket.Send(CallFrame(0, "Hold"));
    Gate released;
    const CallHandle handle = service_->held.Pop();
    EXPECT_TRUE(
        Succeeded(handle->AddOutboundSidecar(Sidecar::Wrap(bytes.data(), bytes.size(), [&] { released.Open(); }))));
    handle->RespondSuccess();
    Settle(*server_->io_threads());
    EXPECT_FALSE(released.is_open());
    if (read) {
      EXPECT_TRUE(socket.ReceiveFrame().body.ends_with(bytes));
    }
    socket.Close();
    released.Wait();
  }
}

TEST_F(SidecarTest, ReceivedOnesAreViewsOfOneFrameAndOutliveEverything) {
  Start();
  const std::vector sent{Sidecar::FromString("first"), Sidecar::FromString("second")};
  std::vector<Sidecar> returned;
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.sidecars = sent, .response_sidecars = &returned})));
  EXPECT_EQ(returned.at(1).data(), returned.at(0).data() + 5);

  std::ignore = proxy_->HoldAsync(Text(), {.sidecars = sent});
  CallHandle handle = service_->held.Pop();
  const Sidecar kept = *handle->GetInboundSidecar(1);
  EXPECT_EQ(kept.data(), handle->GetInboundSidecar(0)->data() + 5);
  handle = {};
  proxy_.reset();
  TearDown();
  EXPECT_EQ(kept.view(), "second");
  EXPECT_EQ(returned[0].view(), "first");
}

TEST_F(SidecarTest, AHandlerMayFreeBorrowedBytesOnceItHasResponded) {
  StartServer();
  for (const size_t size : {size_t{10}, kMoreThanSocketsHold}) {
    service_->SetHandler([this, size](const Request*, Response*, RpcContext* context) {
      std::string bytes = Pattern(size);
      EXPECT_TRUE(Succeeded(context->AddOutboundSidecar(Sidecar::Borrow(bytes.data(), size))));
      context->RespondSuccess();
      bytes.assign(size, 'X');
      service_->started.Push("overwritten");
    });
    const RawSocket socket = RawSocket::Negotiated(server_->address());
    socket.Send(CallFrame(0, "Run"));
    service_->started.Pop();
    EXPECT_TRUE(socket.ReceiveFrame().body == Pattern(size));
  }
}

TEST_F(SidecarTest, TheTransferSizeCountsThemUntilTheyAreDiscarded) {
  Start();
  const std::vector sidecars{Sidecar::FromString(Pattern(1000)), Sidecar::FromString(Pattern(24))};
  std::ignore = proxy_->HoldAsync(Text("abc"), {.sidecars = sidecars});
  const CallHandle held = service_->held.Pop();
  EXPECT_EQ(held->GetTransferSize(), 1024 + Text("abc").ByteSizeLong());
  held->DiscardTransfer();
  EXPECT_EQ(held->GetTransferSize(), 0);
}

}  // namespace
}  // namespace krpc::test
