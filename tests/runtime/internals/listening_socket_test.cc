#include "io/listening_socket.h"

#include "support/checks.h"

namespace krpc::test {
namespace {

using internal::ListeningSocket;

// Two of IPv4's loopback addresses stand for the two families of localhost, as IPv6 may be off.
TEST(ListeningSocketTest, ANameIsBoundAtAllItsAddressesOrAtNone) {
  auto all = ListeningSocket::OpenAll({"203.0.113.77:0", "127.0.0.1:0", "127.0.0.2:0", "127.0.0.1:0"});
  ASSERT_TRUE(Succeeded(all));
  ASSERT_EQ(all->size(), 2);
  const uint16_t port = all->front().address().port();
  EXPECT_EQ(all->back().address(), Address("127.0.0.2", port));

  all->pop_back();
  EXPECT_TRUE(Failed(ListeningSocket::OpenAll({Address("127.0.0.2", port), Address("127.0.0.1", port)}),
                     StatusCode::kNetworkError, "already in use"));
  EXPECT_TRUE(Succeeded(ListeningSocket::OpenAll({Address("127.0.0.2", port)})));
}

}  // namespace
}  // namespace krpc::test
