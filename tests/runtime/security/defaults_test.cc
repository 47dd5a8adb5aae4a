// Who gets in when nobody has chosen. NegotiationTest has the cases that need another machine.
#include <krpc/signed_token.h>
#include <krpc/testing/network.h>
#include <openssl/ssl.h>
#include <pwd.h>
#include <unistd.h>

#include "security/fixture.h"

namespace krpc::test {
namespace {

using DefaultsTest = SecurityTest;

TEST_F(DefaultsTest, AServerThatCanVerifyClientsTakesNoNameOnTrustUnlessAsked) {
  const auto verifier = std::make_shared<TokenVerifier>();
  for (ServerSecurity security : std::vector<ServerSecurity>{
           {.tls = {.ca_file = Files().Path("ca.pem")}}, {.signed_tokens = verifier}, {.jwts = verifier}}) {
    UseCertificate(security.tls, "server");
    server() = security;
    EXPECT_TRUE(Refused(Connect(), "the server requires authentication"));
    StartServer("unix:" + Files().Path("socket"));
    EXPECT_TRUE(Refused(Ask(), "the server requires authentication"));

    server().allow_unauthenticated = true;
    EXPECT_EQ(TextOf(Connect()), "dave by trust, encrypted");
    server().authentication = Requirement::kRequired;
    EXPECT_TRUE(Refused(Connect(), "the server requires authentication"));
  }
}

TEST_F(DefaultsTest, AClientWithCredentialsNeverFallsBackUnlessAsked) {
  UseCertificate(server().tls, "server");
  StartServer();
  const TokenSource token = [] { return std::string("token"); };
  std::vector<ClientSecurity> clients{{.keytab_file = "keytab"}, {.signed_token = token}, {.jwt = token}, {}};
  UseCertificate(clients.back().tls, "carol");
  for (const ClientSecurity& security : clients) {
    client() = security;
    client().tls.ca_file = Files().Path("ca.pem");
    EXPECT_TRUE(Refused(Ask(), "set security.allow_unauthenticated"));
    client().allow_unauthenticated = true;
    EXPECT_EQ(TextOf(Ask()), "dave by trust, encrypted");
  }
}

TEST_F(DefaultsTest, AServerThatCanVerifyNobodyListensOnlyOnThisMachine) {
  for (const char* address : {"0.0.0.0:0", "0:0", "[::]:0", "192.0.2.1:0", "[::ffff:192.0.2.1]:0"}) {
    const Status refused = NewServer()->Start(address);
    EXPECT_TRUE(Failed(refused, StatusCode::kInvalidArgument, "tls.ca_file")) << address;
    EXPECT_TRUE(Failed(refused, StatusCode::kInvalidArgument, "allow_unauthenticated")) << address;
  }
  UseCertificate(server().tls, "server");
  EXPECT_TRUE(Failed(NewServer()->Bind("0.0.0.0:0"), StatusCode::kInvalidArgument, "nothing to verify"));

  // With each cure it gets as far as the kernel, which does not have this address, so nothing ever listens.
  ServerSecurity with_ca = server();
  with_ca.tls.ca_file = Files().Path("ca.pem");
  for (const ServerSecurity& security : std::vector<ServerSecurity>{with_ca,
                                                                    {.allow_unauthenticated = true},
                                                                    {.authentication = Requirement::kOptional},
                                                                    {.trusted_subnets = {{"192.0.2.0/24"}}}}) {
    server() = security;
    EXPECT_TRUE(Failed(NewServer()->Bind("203.0.113.77:0"), StatusCode::kNetworkError, "cannot listen"));
  }
}

TEST_F(DefaultsTest, OnAUnixSocketTheKernelNamesTheUser) {
  service_->SetHandler([](const Request* /*request*/, Response* response, RpcContext* context) {
    const RemoteUser& user = context->remote_user();
    response->set_text(user.username() + (user.unix_uid() ? " " + std::to_string(*user.unix_uid()) : ""));
    context->RespondSuccess();
  });
  const Address socket = "unix:" + Files().Path("socket");
  StartServer(socket);
  EXPECT_EQ(TextOf(Ask()), getpwuid(geteuid())->pw_name + (" " + std::to_string(geteuid())));
  server_ = nullptr;
  server().allow_unauthenticated = true;
  StartServer(socket);
  EXPECT_EQ(TextOf(Ask()), "dave");
}

TEST_F(DefaultsTest, OnASimulatedNetworkClientsKeepTheirNames) {
  krpc::testing::Network network;
  StartServer(*network.ListenAddress("server:1"));
  client_options_.resolver = network.ResolverFor("client");
  StartClient("server:1");
  EXPECT_EQ(TextOf(proxy_->Run(Text())), "dave by trust, clear");
}

// OpenSSL would have been cleaned up by now, as it was first used after this was registered.
void CallOverTlsAtExit() {
  Server server({.security = {.encryption = Requirement::kRequired}});
  server.AddService(std::make_shared<ScriptedService>());
  Client client;
  const bool works = server.Start("127.0.0.1:0").ok() && TestServiceProxy(client, server.address()).Echo(Text()).ok();
  _exit(works ? 0 : 1);
}

TEST(ExitDeathTest, TlsStillWorksWhileGlobalsAreDestroyed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto use_openssl_and_exit = [] {
    std::atexit(&CallOverTlsAtExit);
    SSL_CTX_free(SSL_CTX_new(TLS_method()));
    std::exit(2);
  };
  EXPECT_EXIT(use_openssl_and_exit(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace krpc::test
