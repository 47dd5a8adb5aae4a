#include <gmock/gmock.h>

#include "security/fixture.h"

namespace krpc::test {
namespace {

constexpr std::array kRequirements = {Requirement::kDisabled, Requirement::kOptional, Requirement::kRequired};

TEST_F(SecurityTest, EveryPairOfEncryptionSettingsGivesTheDocumentedOutcome) {
  for (int bits = 0; bits < 3 * 3 * 2 * 2 * 2; ++bits) {
    server().encryption = kRequirements.at(bits % 3);
    client().encryption = kRequirements.at(bits / 3 % 3);
    server().encrypt_loopback = (bits / 9 & 1) != 0;
    client().encrypt_loopback = (bits / 9 & 2) != 0;
    client().tls.max_version = (bits / 9 & 4) != 0 ? TlsVersion::k1_2 : TlsVersion::k1_3;
    SCOPED_TRACE(bits);
    const auto [weaker, stronger] = std::minmax(server().encryption, client().encryption);
    const Reply reply = Connect();
    if (weaker == Requirement::kDisabled && stronger == Requirement::kRequired) {
      EXPECT_TRUE(Refused(reply, server().encryption == stronger ? "the server requires encryption"
                                                                 : "this client requires encryption"));
      continue;
    }
    const bool wanted = stronger == Requirement::kRequired || *server().encrypt_loopback || *client().encrypt_loopback;
    EXPECT_EQ(TextOf(reply),
              wanted && weaker != Requirement::kDisabled ? "dave by trust, encrypted" : "dave by trust, clear");
  }
}

TEST_F(SecurityTest, EveryPairOfAuthenticationSettingsGivesTheDocumentedOutcome) {
  VerifyTheServer();
  server().tls.ca_file = Files().Path("ca.pem");
  for (int bits = 0; bits < 3 * 3 * 2; ++bits) {
    server().authentication = kRequirements.at(bits % 3);
    client().authentication = kRequirements.at(bits / 3 % 3);
    const bool has_certificate = bits >= 9;
    if (has_certificate) UseCertificate(client().tls, "carol");
    SCOPED_TRACE(bits);
    const auto [weaker, stronger] = std::minmax(server().authentication, client().authentication);
    const Reply reply = Connect();
    if (has_certificate && weaker != Requirement::kDisabled) {
      EXPECT_EQ(TextOf(reply), "carol (carol@KRPC.TEST) by certificate, encrypted");
    } else if (stronger == Requirement::kRequired) {
      EXPECT_TRUE(Refused(reply, server().authentication == stronger ? "the client offers none of: certificate"
                                                                     : "this client requires authentication"));
    } else {
      EXPECT_EQ(TextOf(reply), "dave by trust, encrypted");
    }
  }
}

TEST_F(SecurityTest, EachAddressOfAListIsVerifiedUnderItsOwnName) {
  struct Directory final : Resolver {
    Result<std::vector<Address>> Resolve(const Address& name) override {
      return std::vector{Address("127.0.0.1", name.port())};
    }
  };
  client_options_.resolver = std::make_shared<Directory>();
  VerifyTheServer();
  Start();
  const auto list = [this](const char* first, const char* second) {
    return TestServiceProxy(*client_, Address::List({{first, server_->port()}, {second, server_->port()}}));
  };
  EXPECT_TRUE(Succeeded(list("elsewhere.test", "localhost").Run(Text())));
  EXPECT_TRUE(Refused(list("elsewhere.test", "nowhere.test").Run(Text()), "hostname mismatch"));
}

TEST_F(SecurityTest, SidesWithNoVersionOrCipherInCommonAreToldSo) {
  server().encrypt_loopback = true;
  server().tls.min_version = TlsVersion::k1_3;
  client().tls.max_version = TlsVersion::k1_2;
  EXPECT_TRUE(Refused(Connect(), "unsupported protocol"));
  server().tls.tls13_suites = "TLS_AES_256_GCM_SHA384";
  client().tls = {.tls13_suites = "TLS_AES_128_GCM_SHA256"};
  EXPECT_TRUE(Refused(Connect(), "no shared cipher"));
}

TEST_F(SecurityTest, AClientWithACaChecksTheChainAndTheName) {
  VerifyTheServer();
  EXPECT_EQ(TextOf(Connect()), "dave by trust, encrypted");
  EXPECT_TRUE(Succeeded(Ask({.server_name = "localhost"})));
  EXPECT_TRUE(Succeeded(Ask({.server_name = "localhost."})));
  EXPECT_FALSE(Ask({.server_name = "."}).ok());
  EXPECT_TRUE(Refused(Ask({.server_name = "elsewhere.test"}), "hostname mismatch"));

  UseCertificate(server().tls, "elsewhere");
  EXPECT_TRUE(Refused(Connect(), "IP address mismatch"));
  client().check_server_name = false;
  EXPECT_TRUE(Succeeded(Ask()));

  UseCertificate(server().tls, "rogue-server");
  EXPECT_TRUE(Refused(Connect(), "the server's certificate is not trusted"));
  server().tls = {};
  EXPECT_TRUE(Refused(Connect(), "self-signed"));
  server().encryption = Requirement::kDisabled;
  EXPECT_TRUE(Refused(Connect(), "must verify the server"));
}

TEST_F(SecurityTest, AClientCertificateMustBeTrustedAndNameAUser) {
  VerifyTheServer();
  server().tls.ca_file = Files().Path("ca.pem");
  for (const bool encrypted : {false, true}) {
    for (const TlsVersion version : {TlsVersion::k1_2, TlsVersion::k1_3}) {
      client().encrypt_loopback = server().encrypt_loopback = encrypted;
      client().tls.max_version = version;
      UseCertificate(client().tls, "carol");
      EXPECT_EQ(TextOf(Connect()),
                std::string("carol (carol@KRPC.TEST) by certificate, ") + (encrypted ? "encrypted" : "clear"));
      UseCertificate(client().tls, "nameless");
      EXPECT_TRUE(Refused(Ask(), "no UID"));
      UseCertificate(client().tls, "mallory");
      EXPECT_TRUE(Refused(Ask(), "is not trusted"));
    }
  }
  EXPECT_EQ(service_->runs, 4);
}

TEST_F(SecurityTest, CertificatesAreReloadedForNewConnections) {
  const Workshop live;
  const auto install = [&](const std::string& name) {
    live.Write("it.pem", Files().Read(name + ".pem"));
    live.Write("it.key", Files().Read(name + ".key"));
  };
  install("rogue-server");
  server().tls = {.certificate_file = live.Path("it.pem"), .key_file = live.Path("it.key")};
  server().encryption = Requirement::kRequired;
  live.Write("ca.pem", Files().Read("rogue-ca.pem"));
  client().tls.ca_file = live.Path("ca.pem");
  Start();
  const Address connection = ConnectionOf(*proxy_);

  install("server");
  EXPECT_TRUE(Succeeded(Ask()));
  EXPECT_TRUE(Succeeded(server_->ReloadCertificates()));
  const TestServiceProxy later(*client_, server_->address(), {.plane = "later"});
  EXPECT_TRUE(Refused(later.Run(Text()), "not trusted"));
  live.Write("ca.pem", Files().Read("ca.pem"));
  EXPECT_TRUE(Succeeded(client_->ReloadCertificates()));
  EXPECT_TRUE(Succeeded(later.Run(Text())));
  EXPECT_EQ(ConnectionOf(*proxy_), connection);

  live.Write("it.key", Files().Read("carol.key"));
  EXPECT_TRUE(Failed(server_->ReloadCertificates(), StatusCode::kInvalidArgument, "must match the certificate"));
  EXPECT_TRUE(Succeeded(Ask()));
}

TEST_F(SecurityTest, OutsideTheTrustedSubnetsANameIsNotTakenOnTrust) {
  VerifyTheServer();
  server().tls.ca_file = Files().Path("ca.pem");
  server().trusted_subnets = {{"127.0.0.0/31", "::1/128"}};
  EXPECT_TRUE(Succeeded(Connect()));
  server().trusted_subnets = {{"127.0.0.2/31", "::/0"}};
  EXPECT_TRUE(Refused(Connect(), "outside its trusted_subnets"));
  UseCertificate(client().tls, "carol");
  EXPECT_TRUE(Succeeded(Ask()));
  client() = {.encryption = Requirement::kDisabled};
  EXPECT_TRUE(Refused(Ask(), "must use TLS"));
  StartServer("unix:" + Files().Path("socket"));
  EXPECT_TRUE(Succeeded(Ask()));
}

TEST_F(SecurityTest, MistakenSettingsAreNamed) {
  const auto server_says = [&](ServerSecurity security, std::string_view words) {
    server() = std::move(security);
    return Failed(StartOnly(), StatusCode::kInvalidArgument, words);
  };
  const std::string pem = Files().Path("server.pem");
  const std::string key = Files().Path("server.key");
  Files().Run("openssl pkey -in server.key -aes128 -passout pass:secret -out locked.key");
  EXPECT_TRUE(server_says({.tls = {.certificate_file = pem}}, "go together"));
  EXPECT_TRUE(server_says({.tls = {"/no/such.pem", key}}, "/no/such.pem: No such file"));
  EXPECT_TRUE(server_says({.tls = {pem, Files().Path("locked.key")}}, "no password"));
  EXPECT_TRUE(server_says({.tls = {pem, key, key}}, "cannot load tls.ca_file"));
  const std::string damaged = Files().Read("ca.pem") + Files().Read("rogue-ca.pem").erase(100, 65);
  EXPECT_TRUE(server_says({.tls = {.certificate_file = pem, .key_file = key, .ca_pem = damaged}}, "tls.ca_pem"));
  EXPECT_TRUE(server_says({.tls = {.certificate_file = pem, .key_file = key, .key_pem = "x"}}, "is set beside"));
  EXPECT_TRUE(server_says({.tls = {pem, key}, .user_from_certificate = UserFromCommonName}, "needs tls.ca_file"));
  EXPECT_TRUE(server_says({.tls = {.ca_file = Files().Path("ca.pem")}}, "needs tls.certificate_file"));
  EXPECT_TRUE(server_says({.encryption = Requirement::kDisabled, .tls = {pem, key}}, "encryption is disabled"));
  for (const char* ciphers : {"nonsense", "", "aNULL:@SECLEVEL=0", "eNULL:@SECLEVEL=0"}) {
    EXPECT_TRUE(server_says({.tls = {.tls12_ciphers = ciphers}}, "tls12_ciphers"));
  }
  for (const char* suites : {"nonsense", ""})
    EXPECT_TRUE(server_says({.tls = {.tls13_suites = suites}}, "tls13_suites"));
  for (const std::string subnet : {"10.0.0.0", "10.0.0.0/33", "10.0.0/8", "host/8", "10.0.0.0/8x"}) {
    EXPECT_TRUE(server_says({.trusted_subnets = std::vector{subnet}}, subnet));
  }

  server() = {};
  UseCertificate(client().tls, "carol");
  EXPECT_TRUE(Failed(Connect(), StatusCode::kInvalidArgument, Execution::kNotRun, "needs tls.ca_file"));
}

}  // namespace
}  // namespace krpc::test
