// What a server takes when it binds, and what it gives up when it stops.
#include <netinet/in.h>
#include <netinet/tcp.h>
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
