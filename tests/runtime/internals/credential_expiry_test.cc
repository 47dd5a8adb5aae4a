#include "server/credential_expiry.h"

#include "loop/loop_group.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

// For Kudu's clients, which are not told when their credentials end.
TEST(CredentialExpiryTest, ABusyConnectionIsClosedInItsFirstPause) {
  const auto clock = std::make_shared<ManualClock>();
  IoThreads io({.threads = 1, .clock = clock});
  const auto loop = internal::LoopGroup::Of(io)->NextLoop();
  std::atomic<bool> idle = true;
  std::atomic<bool> closed = false;
  internal::CredentialExpiry expiry(
      *loop, [&] { return idle.load(); }, [&] { closed = true; });
  const auto is_closed_after = [&](Duration time) {
    clock->Advance(time);
    Settle(io);
    return closed.load();
  };
  loop->PostAndWait([&] { expiry.Start(1h, /*was_told=*/false); });
  EXPECT_FALSE(is_closed_after(1h - 20ms));
  for (int call = 0; call < 20; ++call) {
    loop->PostAndWait([&] { EXPECT_TRUE(expiry.Admits(clock->Now())); });
    EXPECT_FALSE(is_closed_after(50ms));
  }
  idle = false;
  EXPECT_FALSE(is_closed_after(1s));
  idle = true;
  EXPECT_TRUE(is_closed_after(100ms));
  loop->PostAndWait([&] { expiry.Stop(); });
}

}  // namespace
}  // namespace krpc::test
