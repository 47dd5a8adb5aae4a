// Runs the tests of a program, and holds each to a time limit and to leaving no thread or descriptor behind.
#include <glog/logging.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <string_view>

#include "support/events.h"
#include "support/raw_tls.h"

namespace krpc::test {
namespace {

std::ptrdiff_t CountDescriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

bool HasRuntimeThread() {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (name.starts_with("krpc-")) return true;
  }
  return false;
}

void OnAlarm(int /*signal*/) {
  constexpr std::string_view kMessage = "the test that is running has hung\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::abort();
}

class Warden : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    descriptors_ = CountDescriptors();
    alarm(3 * kPatience.count());
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    EXPECT_NO_THROW(WaitUntil("the runtime's threads have ended", [] { return !HasRuntimeThread(); }));
    EXPECT_NO_THROW(WaitUntil("all descriptors are closed", [this] { return CountDescriptors() <= descriptors_; }));
    alarm(0);
  }

  std::ptrdiff_t descriptors_ = 0;
};

}  // namespace
}  // namespace krpc::test

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  for (const std::string_view argument : std::span(argv, argc).subspan(1)) {
    if (argument != "--encrypted") {
      std::cerr << "the only argument besides GoogleTest's is --encrypted, not " << argument << '\n';
      return 2;
    }
    krpc::test::encrypt_everything = true;
  }
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  std::signal(SIGALRM, &krpc::test::OnAlarm);
  testing::UnitTest::GetInstance()->listeners().Append(new krpc::test::Warden);
  return RUN_ALL_TESTS();
}
