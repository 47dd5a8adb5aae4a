#include <krpc/authorizer.h>
#include <unistd.h>

#include "common/access_check.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

class AuthorizerTest : public RpcTest {
 protected:
  AuthorizerTest() {
    server_options_.security = {};
    client_options_.security = {};
  }

  // An empty `user` is the process's own.
  Status CallAs(const std::string& user, const Address& address, const Authorizer& authorizer = {}) {
    const std::unique_ptr<Server> server = NewServer();
    service_->SetHandler(
        [access = common::AccessCheck(*server, authorizer)](const Request*, Response*, RpcContext* context) {
          if (!access.Refuses(context)) context->RespondSuccess();
        });
    KRPC_RETURN_IF_ERROR(server->Start(address));
    Client client({.user = user});
    return TestServiceProxy(client, server->address()).Run(Text()).status();
  }
};

TEST_F(AuthorizerTest, ByDefaultOnlyTheProcessesOwnUserGetsIn) {
  EXPECT_TRUE(Succeeded(CallAs("", "127.0.0.1:0")));
  EXPECT_TRUE(Failed(CallAs("mallory", "127.0.0.1:0"), StatusCode::kRemoteError, Execution::kNotRun, "mallory"));
  // There the kernel names the user.
  EXPECT_TRUE(Succeeded(CallAs("mallory", "unix:@krpc-authorizer-" + std::to_string(getpid()))));
}

TEST_F(AuthorizerTest, AnAuthorizerReplacesTheDefault) {
  const Authorizer only_bob = [](const RpcContext& call) { return call.remote_user().username() == "bob"; };
  EXPECT_TRUE(Succeeded(CallAs("bob", "127.0.0.1:0", only_bob)));
  EXPECT_TRUE(Failed(CallAs("", "127.0.0.1:0", only_bob), StatusCode::kRemoteError, "Not authorized"));
}

}  // namespace
}  // namespace krpc::test
