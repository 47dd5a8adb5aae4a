// Peers that are idle, silent, stalled or gone.
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <set>

#include "support/fixture.h"
#include "support/sockets.h"

namespace krpc::test {
namespace {

class QuietPeerTest : public RpcTest {
 protected:
  // The far end drops every packet from now on, as a machine without power would. The kernel's timers follow no clock
  // of ours, so those that the runtime set on the near end are shortened; one that it did not set stays off.
  static void Vanish(uint16_t far_port, uint16_t near_port) {
    sock_filter drop{BPF_RET | BPF_K, 0, 0, 0};
    const sock_fprog program{1, &drop};
    const int far = SocketBetween(far_port, near_port);
    ASSERT_EQ(setsockopt(far, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)), 0);
    const int near = SocketBetween(near_port, far_port);
    SetSocketOption(near, IPPROTO_TCP, TCP_USER_TIMEOUT, SocketOption(near, IPPROTO_TCP, TCP_USER_TIMEOUT) / 100);
    for (const int option : {TCP_KEEPCNT, TCP_KEEPINTVL, TCP_KEEPIDLE}) SetSocketOption(near, IPPROTO_TCP, option, 1);
  }

  void Wait(Duration duration) {
    Settle(*server_->io_threads());
    clock_->Advance(duration);
    Settle(*server_->io_threads());
  }

  void AnswerWith(const RawSocket& socket, Sidecar sidecar) {
    socket.Send(CallFrame(0, "Hold"));
    const CallHandle handle = service_->held.Pop();
    ASSERT_TRUE(Succeeded(handle->AddOutboundSidecar(std::move(sidecar))));
    handle->RespondSuccess();
  }
};

// IMPALA-6159, KUDU-2192. The cases share one test so that they share the kernel's wait.
TEST_F(QuietPeerTest, APeerThatVanishesIsFoundOutAndReplacedWhenItReturns) {
  Start();
  TestServiceProxy idle(*client_, server_->address(), {"idle"});
  TestServiceProxy waiting(*client_, server_->address(), {"waiting"});
  TestServiceProxy sending(*client_, server_->address(), {"sending"});
  const std::array ports{ConnectionOf(idle).port(), ConnectionOf(waiting).port(), ConnectionOf(sending).port()};
  Call outstanding = waiting.HoldAsync(Text(), {.timeout = kNoTimeout});
  const CallHandle unanswered = service_->held.Pop();
  ASSERT_TRUE(Succeeded(waiting.Ping(Text())));  // Its answer acknowledges all that was sent.
  const RawSocket caller = RawSocket::Negotiated(server_->address());
  caller.Send(CallFrame(0, "Hold"));
  const CallHandle orphan = service_->held.Pop();

  Vanish(orphan->remote_address().port(), server_->port());
  for (const uint16_t port : ports) Vanish(server_->port(), port);
  // The kernel sends no keepalive probes while it has data that is not acknowledged.
  Call unacknowledged = sending.EchoAsync(Text(), {.timeout = kNoTimeout});

  EXPECT_TRUE(Failed(outstanding.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "timed out"));
  WaitUntil("the server finds its caller gone", [&] { return !orphan->caller_status().ok(); });
  WaitUntil("the client finds each connection dead", [&] {
    return std::ranges::all_of(ports, [this](uint16_t port) { return SocketBetween(port, server_->port()) < 0; });
  });
  EXPECT_TRUE(Failed(unacknowledged.Get(), StatusCode::kNetworkError, Execution::kMayHaveRun, "timed out"));
  for (TestServiceProxy* proxy : {&idle, &waiting, &sending}) EXPECT_EQ(TextOf(proxy->Echo(Text("back"))), "back");
}

// IMPALA-5557, KUDU-279.
TEST_F(QuietPeerTest, IdleConnectionsStayHoweverTheirNextCallsRaceWithTheClock) {
  Start();
  std::set<uint16_t> connections;
  constexpr int kPlanes = 20;
  for (const Duration idle : std::vector<Duration>{0s, 3s, 60s, 65s, 1h, 1000h}) {
    clock_->Advance(idle);
    std::vector<Call> calls;
    for (int plane = 0; plane < kPlanes; ++plane) {
      TestServiceProxy proxy(*client_, server_->address(), {std::to_string(plane)});
      calls.push_back(proxy.HoldAsync(Text(), {.timeout = kNoTimeout}));
    }
    for (int i = 0; i < kPlanes; ++i) {
      const CallHandle handle = service_->held.Pop();
      connections.insert(handle->remote_address().port());
      handle->RespondSuccess();
    }
    for (Call& call : calls) EXPECT_TRUE(Succeeded(call.Get()));
  }
  EXPECT_EQ(connections.size(), kPlanes);
}

TEST_F(QuietPeerTest, ThreeHundredSilentConnectionsLockNobodyOut) {
  Start();
  std::vector<RawSocket> silent;
  while (silent.size() < 300) silent.push_back(RawSocket::Connected(server_->address()));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  Wait(server_options_.handshake_timeout);
  for (const RawSocket& socket : silent) ASSERT_EQ(socket.ReceiveUntilClosed(), "");
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

TEST_F(QuietPeerTest, AFrameMayComeSlowlyButNotStop) {
  StartServer();
  const RawSocket socket = RawSocket::Negotiated(server_->address());
  const std::string frame = CallFrame(0, "Ping", std::string(100, 'x'));
  const auto send = [&](size_t from, size_t to) {
    socket.Send(frame.substr(from, to - from));
    WaitUntilDrained(OtherEndOf(socket));
  };
  for (const auto& [from, to] : {std::pair(0, 2), std::pair(2, 10), std::pair(10, 100)}) {
    send(from, to);
    Wait(server_options_.stall_timeout - 1ms);
  }
  send(100, frame.size());
  EXPECT_EQ(socket.ReceiveFrame().error_code(), -1);

  send(0, 100);
  Wait(server_options_.stall_timeout);
  EXPECT_EQ(socket.ReceiveUntilClosed(), "");
}

TEST_F(QuietPeerTest, AnAnswerMayBeReadSlowly) {
  StartServer();
  const RawSocket socket = RawSocket::Negotiated(server_->address());
  AnswerWith(socket, Sidecar::FromString(Pattern(2 * kMoreThanSocketsHold)));
  for (int half = 0; half < 2; ++half) {
    Wait(server_options_.stall_timeout - 1ms);
    ASSERT_NO_THROW(socket.Receive(kMoreThanSocketsHold));
  }
}

TEST_F(QuietPeerTest, AnAnswerThatIsNotReadIsDroppedWithItsConnection) {
  StartServer();
  const RawSocket socket = RawSocket::Negotiated(server_->address());
  const std::string bytes = Pattern(kMoreThanSocketsHold);
  Gate released;
  AnswerWith(socket, Sidecar::Wrap(bytes.data(), bytes.size(), [&] { released.Open(); }));
  Wait(server_options_.stall_timeout - 1ms);
  EXPECT_FALSE(released.is_open());
  // The kernel may still have been taking bytes, which counts as progress.
  WaitUntil("the answer is dropped", [&] {
    Wait(server_options_.stall_timeout);
    return released.is_open();
  });
  EXPECT_LT(socket.ReceiveUntilClosed().size(), bytes.size());
}

}  // namespace
}  // namespace krpc::test
