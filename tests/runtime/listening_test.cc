// What a server takes when it binds, and what it gives up when it stops.
#include <arpa/inet.h>
#include <fcntl.h>
#include <krpc/stats.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "support/fixture.h"
#include "support/sockets.h"

namespace krpc::test {
namespace {

namespace fs = std::filesystem;

class ListeningTest : public RpcTest {
 protected:
  ListeningTest() {
    fs::create_directories(folder_ / "elsewhere");
    fs::current_path(folder_);
  }
  ~ListeningTest() override {
    fs::current_path(original_folder_);
    fs::remove_all(folder_);
  }

  // Bound, and blocking, as another process may hand it over.
  template <typename RawAddress>
  static RawSocket BoundSocket(int family, const RawAddress& address, int type = SOCK_STREAM) {
    RawSocket bound(socket(family, type | SOCK_CLOEXEC, 0));
    EXPECT_EQ(bind(bound.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    return bound;
  }

  static RawSocket LoopbackSocket(int type = SOCK_STREAM) {
    return BoundSocket(AF_INET, sockaddr_in{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}}, type);
  }

  void StartServerOn(const RawSocket& listening) {
    server_ = NewServer();
    ASSERT_TRUE(Succeeded(server_->BindToSocket(listening.fd())));
    ASSERT_TRUE(Succeeded(server_->Start()));
  }

  const fs::path original_folder_ = fs::current_path();
  const fs::path folder_ = fs::temp_directory_path() / ("krpc-listening-" + std::to_string(getpid()));
};

TEST_F(ListeningTest, AServerLeavesTheSocketOfItsSuccessor) {
  StartServer("unix:api");
  const std::unique_ptr<Server> older = std::move(server_);
  StartServer("unix:next");
  fs::rename("next", "api");
  older->Shutdown();
  StartClient("unix:api");
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

TEST_F(ListeningTest, AfterAChangeOfFolderAServerRemovesItsOwnFileAndNoOther) {
  StartServer("unix:api");
  fs::current_path("elsewhere");
  std::ofstream("api") << "precious";
  server_ = nullptr;
  EXPECT_TRUE(fs::exists("api"));
  EXPECT_FALSE(fs::exists(folder_ / "api"));
}

TEST_F(ListeningTest, AForkedChildKeepsNothingOfAStoppedServerOpen) {
  StartServer();
  const Address address = server_->address();
  const RawSocket negotiating = RawSocket::Connected(address);
  const RawSocket open = RawSocket::Negotiated(address);
  open.Send(CallFrame(0, "Echo"));
  open.ReceiveFrame();
  const pid_t child = fork();
  if (child == 0) {
    alarm(2 * kPatience.count());
    pause();
  }
  server_ = nullptr;
  EXPECT_NO_THROW(negotiating.ReceiveUntilClosed());
  EXPECT_NO_THROW(open.ReceiveUntilClosed());
  EXPECT_TRUE(Succeeded(NewServer()->Start(address)));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_F(ListeningTest, AConnectionToAnInheritedSocketWaitsForTheNextServer) {
  const RawSocket listening = LoopbackSocket();
  ASSERT_EQ(listen(listening.fd(), 8), 0);
  server_options_.io_threads = NewIoThreads(1);  // Its epoll set outlives the first server's descriptor.
  StartServerOn(listening);
  const Address address = server_->address();
  StartClient(address);
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  server_ = nullptr;

  RawSocket waiting = RawSocket::Connected(address);
  server_ = NewServer();
  ASSERT_TRUE(Succeeded(server_->BindToSocket(listening.fd())));
  for (int turn = 0; turn < 3; ++turn) Settle(*server_options_.io_threads);
  EXPECT_EQ(server_->GetStats().connection_count, 0);
  ASSERT_TRUE(Succeeded(server_->Start()));
  waiting.Negotiate();
  waiting.Send(CallFrame(7, "Echo"));
  EXPECT_EQ(waiting.ReceiveFrame().response_id(), 7);
}

TEST_F(ListeningTest, AnInheritedSocketMayBeClosedAtOnceAndItsFileStays) {
  RawSocket listening = BoundSocket(AF_UNIX, sockaddr_un{AF_UNIX, "api"});
  ASSERT_EQ(listen(listening.fd(), 8), 0);
  StartServerOn(listening);
  listening.Close();
  StartClient(server_->address());
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  server_ = nullptr;
  EXPECT_TRUE(fs::exists("api"));
}

TEST_F(ListeningTest, AnInheritedSocketForBothFamiliesKnowsAnIpv4CallerByItsSubnet) {
  const RawSocket listening(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int off = 0;
  ASSERT_EQ(setsockopt(listening.fd(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)), 0);
  sockaddr_in6 loopback{};
  loopback.sin6_family = AF_INET6;
  ASSERT_EQ(inet_pton(AF_INET6, "::ffff:127.0.0.1", &loopback.sin6_addr), 1);
  ASSERT_EQ(bind(listening.fd(), reinterpret_cast<const sockaddr*>(&loopback), sizeof(loopback)), 0);
  ASSERT_EQ(listen(listening.fd(), 8), 0);
  server_options_.security.trusted_subnets = std::vector<std::string>{"127.0.0.0/8"};
  StartServerOn(listening);
  StartClient(Address("127.0.0.1", server_->port()));
  ASSERT_TRUE(Succeeded(proxy_->Echo(Text())));
  EXPECT_EQ(server_->GetStats().connections.at(0).remote_address.host(), "127.0.0.1");
}

TEST_F(ListeningTest, ADescriptorThatCannotAcceptIsRefusedWithTheCause) {
  const std::unique_ptr<Server> server = NewServer();
  const auto is_refused = [&](int descriptor, std::string_view cause) {
    return Failed(server->BindToSocket(descriptor), StatusCode::kInvalidArgument, cause);
  };
  EXPECT_TRUE(is_refused(-1, "not open"));
  EXPECT_TRUE(is_refused(LoopbackSocket().fd(), "not listening"));
  EXPECT_TRUE(is_refused(LoopbackSocket(SOCK_DGRAM).fd(), "not a TCP or Unix stream"));
  const int folder = open(".", O_RDONLY);
  EXPECT_TRUE(is_refused(folder, "not a socket"));
  close(folder);
}

TEST_F(ListeningTest, AnAnswerThatIsNeverAcknowledgedEndsItsConnectionAsSilenceWould) {
  server_options_.stall_timeout = 600s;
  StartServer();
  const RawSocket socket = RawSocket::Negotiated(server_->address());
  const auto limit = [&] { return SocketOption(OtherEndOf(socket), IPPROTO_TCP, TCP_USER_TIMEOUT); };
  EXPECT_EQ(limit(), 90'000);
  socket.Send(CallFrame(0, "Echo", Pattern(kMoreThanSocketsHold)));
  WaitUntil("a slow reader gets its stall_timeout", [&] { return limit() == 600'000; });
  socket.ReceiveFrame();
  WaitUntil("that ends", [&] { return limit() == 90'000; });
}

}  // namespace
}  // namespace krpc::test
