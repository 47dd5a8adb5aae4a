#include "io/handshake_permit.h"

#include <deque>

#include "io/loop_group.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

TEST(HandshakePermitTest, GoesInOrderToThoseWhoStillWaitWhenOneEndsOrItsPeerIsSilent) {
  const auto clock = std::make_shared<ManualClock>();
  IoThreads io({.threads = 1, .clock = clock});
  const std::shared_ptr<internal::EventLoop> loop = internal::LoopGroup::Of(io)->NextLoop();
  const auto limit = std::make_shared<internal::HandshakeLimit>(1);
  std::array<std::optional<internal::HandshakePermit>, 4> permits;
  Mailbox<size_t> granted;
  loop->PostAndWait([&] {
    for (size_t i = 0; i < permits.size(); ++i) {
      EXPECT_EQ(permits[i].emplace(limit, loop).Acquire([&granted, i] { granted.Push(i); }), i == 0);
    }
    permits[1].reset();
    permits[0].reset();
  });
  EXPECT_EQ(granted.Pop(), 2);
  clock->Advance(500ms);
  EXPECT_EQ(granted.Pop(), 3);
  loop->PostAndWait([&] {
    for (auto& permit : permits) permit.reset();
  });
}

}  // namespace
}  // namespace krpc::test
