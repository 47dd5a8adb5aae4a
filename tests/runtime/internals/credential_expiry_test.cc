#include "server/credential_expiry.h"

#include "io/loop_group.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

using std::chrono_literals::operator""us;  // NOLINT(misc-unused-using-decls)

// For Kudu's clients, which are not told when their credentials end.
class CredentialExpiryTest : public testing::Test {
 protected:
  ~CredentialExpiryTest() override {
    loop_->PostAndWait([&] { expiry_.Stop(); });
    pool_->Stop();
  }

  bool IsClosedAfter(Duration time) {
    clock_->Advance(time);
    Settle(io_);
    return closed_;
  }

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  IoThreads io_{{.threads = 1, .clock = clock_}};
  const std::shared_ptr<internal::EventLoop> loop_ = internal::LoopGroup::Of(io_)->NextLoop();
  const std::shared_ptr<internal::BlockingPool> pool_ = std::make_shared<internal::BlockingPool>("test", 1);
  std::atomic<bool> idle_ = true;
  std::atomic<bool> closed_ = false;
  internal::CredentialExpiry expiry_{loop_, *pool_, [this] { return idle_.load(); }, [this] { closed_ = true; }};
};

TEST_F(CredentialExpiryTest, ABusyConnectionIsClosedInItsFirstPause) {
  loop_->PostAndWait([&] { expiry_.Start(1h, nullptr); });
  EXPECT_FALSE(IsClosedAfter(1h - 20ms));
  for (int call = 0; call < 20; ++call) {
    loop_->PostAndWait([&] { EXPECT_TRUE(expiry_.Admits(clock_->Now())); });
    EXPECT_FALSE(IsClosedAfter(50ms));
  }
  idle_ = false;
  EXPECT_FALSE(IsClosedAfter(1s));
  idle_ = true;
  EXPECT_TRUE(IsClosedAfter(100ms));
}

TEST_F(CredentialExpiryTest, AConnectionStaysForAsLongAsItsTokenPassesAgain) {
  std::atomic<int> checks = 0;
  const auto passes_twice = [&]() -> Result<Duration> {
    if (++checks > 2) return Status::NotAuthorized("revoked");
    return Duration(1ms);
  };
  loop_->PostAndWait([&] { expiry_.Start(1min, passes_twice); });
  EXPECT_FALSE(IsClosedAfter(1min - 1ms));
  WaitUntil("it closes", [&] { return IsClosedAfter(100us); });
  EXPECT_EQ(checks, 3);
}

}  // namespace
}  // namespace krpc::test
