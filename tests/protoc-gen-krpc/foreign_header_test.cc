// A program with its own kudu/rpc/rpc_header.proto. If the runtime held a file or a message of the same name, this
// would fail to link, or protobuf would abort it before main().
#include <gtest/gtest.h>

#include "kudu/rpc/rpc_header.pb.h"
#include "served.h"
#include "vault.proxy.h"
#include "vault.service.h"

namespace {

class Vault final : public vault::VaultIf {
 public:
  void Read(const vault::Secret* request, vault::Secret* response, krpc::RpcContext* context) override {
    *response = *request;
    context->RespondSuccess();
  }
  void Erase(const vault::Secret*, vault::Secret*, krpc::RpcContext* context) override { context->RespondSuccess(); }
  bool AuthorizeAdmin(const google::protobuf::Message*, google::protobuf::Message*, krpc::RpcContext*) override {
    return false;
  }
};

TEST(ForeignHeader, IsTheOneInTheProgram) {
  EXPECT_NE(kudu::rpc::RequestHeader::descriptor()->FindFieldByName("local_addition"), nullptr);
}

TEST(ForeignHeader, ItsOptionsTakeEffect) {
  Served<Vault> served;
  const vault::VaultProxy proxy(served.client, served.server.address());
  vault::Secret secret;
  secret.set_name("key");
  const krpc::Result<vault::Secret> read = proxy.Read(secret);
  ASSERT_TRUE(read.ok()) << read.status();
  EXPECT_EQ(read->name(), "key");

  const krpc::Status erased = proxy.Erase(secret).status();
  ASSERT_NE(erased.remote_error(), nullptr) << erased;
  EXPECT_EQ(erased.remote_error()->code(), krpc::RpcErrorCode::kUnauthorized);
}

}  // namespace
