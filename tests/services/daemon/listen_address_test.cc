// Nothing here binds.
#include "krpcd/listen_address.h"

#include "support/checks.h"

namespace krpc::test {
namespace {

using daemon::CheckListenAddresses;
using daemon::Role;

TEST(ListenAddressTest, LoopbackAndUnixSocketsNeedNothing) {
  for (const char* address : {"127.0.0.1:0", "127.8.9.1:70", "[::1]:0", "[0:0::1]:0", "localhost:0", "unix:/a/b"}) {
    EXPECT_TRUE(Succeeded(CheckListenAddresses({.listen = address}))) << address;
  }
}

TEST(ListenAddressTest, AnyOtherNeedsAuthenticationOrLeave) {
  for (const char* address : {"0.0.0.0:0", "0:0", "[::]:0", "192.0.2.1:70", "[2001:db8::1]:0", "[::ffff:0.0.0.0]:0"}) {
    daemon::DaemonOptions options = {.role = Role::kCatalog, .listen = address};
    options.security.set_encryption("required");
    EXPECT_TRUE(Failed(CheckListenAddresses(options), StatusCode::kInvalidArgument, "--allow_unauthenticated"))
        << address;
    options.security.set_authentication("required");
    EXPECT_TRUE(Succeeded(CheckListenAddresses(options)));
    options.security.Clear();
    options.security.set_ca("ca.pem");
    EXPECT_TRUE(Succeeded(CheckListenAddresses(options)));
    options.security.set_authentication("optional");
    EXPECT_FALSE(CheckListenAddresses(options).ok());
    options.security.set_allow_unauthenticated(true);
    EXPECT_TRUE(Succeeded(CheckListenAddresses(options)));
  }
}

TEST(ListenAddressTest, StatusPagesNeedLeaveToGoBeyondLoopbackEvenWithAuthentication) {
  EXPECT_TRUE(Succeeded(CheckListenAddresses({.listen = "unix:/a", .status_listen = "localhost:0"})));
  daemon::DaemonOptions options = {.listen = "unix:/a", .status_listen = "0.0.0.0:0"};
  options.security.set_ca("ca.pem");
  EXPECT_TRUE(Failed(CheckListenAddresses(options), StatusCode::kInvalidArgument, "with it --authentication=required"));
  options.security.set_authentication("required");
  EXPECT_TRUE(Failed(CheckListenAddresses(options), StatusCode::kInvalidArgument, "--allow_unauthenticated"));
  options.security.set_allow_unauthenticated(true);
  EXPECT_TRUE(Succeeded(CheckListenAddresses(options)));
}

TEST(ListenAddressTest, PeersAreNeverToldToCallAWildcard) {
  daemon::DaemonOptions options = {.role = Role::kExecutor, .listen = "0.0.0.0:0"};
  options.security.set_allow_unauthenticated(true);
  EXPECT_TRUE(Failed(CheckListenAddresses(options), StatusCode::kInvalidArgument, "needs --hostname"));
  options.hostname = "db1";
  EXPECT_TRUE(Succeeded(CheckListenAddresses(options)));
}

}  // namespace
}  // namespace krpc::test
