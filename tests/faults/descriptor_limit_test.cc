// Kudu e88b989c7 and 2a99bb3e5: a process that has run out of descriptors.
#include <sys/resource.h>
#include <sys/socket.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

// Lets the process open only `spare` more descriptors.
class DescriptorShortage {
 public:
  explicit DescriptorShortage(int spare) {
    std::vector<RawSocket> lowest_free(spare + 1);
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit lowered{static_cast<rlim_t>(lowest_free.back().fd()), before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &lowered), 0);
  }
  ~DescriptorShortage() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

using DescriptorLimitTest = RpcTest;

TEST_F(DescriptorLimitTest, AServerPausesAcceptingServesOnAndResumes) {
  server_options_.io_threads = NewIoThreads(1);
  Start();
  Sync();
  const RawSocket waiting;
  const TimePoint began = std::chrono::steady_clock::now();
  {
    const DescriptorShortage shortage(0);
    waiting.Connect(server_->address());
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(Succeeded(proxy_->Ping(Text())));
  }
  // The clock has not moved. So only a server that retries in a busy loop accepts before its pause ends in real time.
  waiting.Send(std::string(kHello) + OfferFrame());
  for (int i = 0; i < 5; ++i) Sync();
  char byte = 0;
  const bool has_accepted = recv(waiting.fd(), &byte, 1, MSG_DONTWAIT | MSG_PEEK) == 1;
  EXPECT_TRUE(!has_accepted || std::chrono::steady_clock::now() - began >= 50ms);

  clock_->Advance(1s);
  EXPECT_EQ(waiting.ReceiveFrame().response_id(), kNegotiationId);
}

TEST_F(DescriptorLimitTest, AFailedStartNamesTheCause) {
  // Two I/O threads take two descriptors each, and the listener one.
  for (int spare = 0; spare < 5; ++spare) {
    Status started;
    {
      const DescriptorShortage shortage(spare);
      started = NewServer()->Start("127.0.0.1:0");
    }
    EXPECT_TRUE(Failed(started, StatusCode::kNetworkError, "Too many open files")) << "with " << spare;
  }
}

TEST_F(DescriptorLimitTest, AClientNamesTheCauseAndRecovers) {
  Start();
  Status without_socket;
  Status without_threads;
  {
    const DescriptorShortage shortage(0);
    without_socket = proxy_->Echo(Text()).status();
    const std::unique_ptr<Client> stillborn = NewClient();
    without_threads = TestServiceProxy(*stillborn, server_->address()).EchoAsync(Text()).Get().status();
  }
  EXPECT_TRUE(Failed(without_socket, StatusCode::kNetworkError, Execution::kNotRun, "Too many open files"));
  EXPECT_TRUE(Failed(without_threads, StatusCode::kNetworkError, Execution::kNotRun, "Too many open files"));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
}

}  // namespace
}  // namespace krpc::test
