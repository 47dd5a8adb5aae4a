#include <krpc/certificate.h>

#include "security/fixture.h"

namespace krpc::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

class CertificateTest : public SecurityTest {
 protected:
  CertificateTest() {
    VerifyTheServer();
    server().tls.ca_file = Files().Path("ca.pem");
  }

  Reply ConnectAs(const std::string& certificate) {
    UseCertificate(client().tls, certificate);
    return Connect();
  }

  static TlsOptions InMemory(const std::string& name, const std::string& authority) {
    return {.certificate_pem = Files().Read(name + ".pem"),
            .key_pem = Files().Read(name + ".key"),
            .ca_pem = Files().Read(authority + ".pem")};
  }
};

TEST_F(CertificateTest, ARuleNamesTheUser) {
  Files().MakeCertificate("workload /O=shop ca subjectAltName=URI:spiffe://shop.test/db,DNS:db");
  Files().MakeCertificate("ambiguous /CN=a/CN=b/UID=a/UID=b ca subjectAltName=URI:spiffe://a/a,URI:spiffe://b/b");
  EXPECT_TRUE(Refused(ConnectAs("ambiguous"), "or has several"));

  server().user_from_certificate = UserFromCommonName;
  EXPECT_EQ(TextOf(ConnectAs("nameless")), "nameless by certificate, encrypted");
  EXPECT_TRUE(Refused(ConnectAs("ambiguous"), "no CN"));

  server().user_from_certificate = UserFromSpiffeUri;
  EXPECT_EQ(TextOf(ConnectAs("workload")), "spiffe://shop.test/db by certificate, encrypted");
  EXPECT_TRUE(Refused(ConnectAs("ambiguous"), "one URI"));

  server().user_from_certificate = [](const Certificate& certificate) -> Result<std::string> {
    return IoThreads::OnIoThread() ? "on an I/O thread" : certificate.dns_names.at(0);
  };
  EXPECT_THAT(TextOf(ConnectAs("workload")), StartsWith("db by"));
  EXPECT_TRUE(Refused(ConnectAs("nameless"), "threw an exception"));
  EXPECT_TRUE(Refused(ConnectAs("rogue-server"), "is not trusted"));
}

TEST_F(CertificateTest, AHandlerSeesTheCertificate) {
  Files().MakeCertificate("full /O=shop/CN=Ann/UID=ann ca subjectAltName=DNS:a.test,DNS:b.test,URI:urn:ann");
  Files().Run("openssl x509 -in full.pem -outform der -out full.der");
  UseCertificate(client().tls, "full");
  Start();
  std::ignore = proxy_->HoldAsync(Text());
  const CallHandle call = service_->held.Pop();
  const Certificate& seen = *call->remote_user().certificate();
  EXPECT_EQ(seen.subject, "UID=ann,CN=Ann,O=shop");
  EXPECT_EQ(seen.common_name + " " + seen.uid, "Ann ann");
  EXPECT_THAT(seen.dns_names, ElementsAre("a.test", "b.test"));
  EXPECT_THAT(seen.uris, ElementsAre("urn:ann"));
  EXPECT_EQ(seen.der, Files().Read("full.der"));
  EXPECT_EQ(std::chrono::round<std::chrono::days>(seen.expires - std::chrono::system_clock::now()).count(), 2);
}

TEST_F(CertificateTest, AnIntermediateAuthorityCanBeTrustedAlone) {
  for (const std::string team : {"ours", "theirs"}) {
    Files().Run(
        "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -CA ca.pem -CAkey ca.key" +
        (" -subj /CN=" + team + " -keyout " + team + ".key -out " + team + ".pem"));
    Files().MakeCertificate(team + "-user /UID=" + team + " " + team);
    Files().Run("cat " + team + ".pem >>" + team + "-user.pem");
  }
  EXPECT_THAT(TextOf(ConnectAs("theirs-user")), StartsWith("theirs by certificate"));
  server().tls.ca_file = Files().Path("ours.pem");
  EXPECT_THAT(TextOf(ConnectAs("ours-user")), StartsWith("ours by certificate"));
  EXPECT_TRUE(Refused(ConnectAs("theirs-user"), "is not trusted"));
  EXPECT_TRUE(Refused(ConnectAs("carol"), "is not trusted"));
}

TEST_F(CertificateTest, CertificatesComeFromMemoryAndAreReplacedWhileRunning) {
  server().tls = InMemory("server", "ca");
  client().tls = InMemory("carol", "ca");
  Start();
  const Address connection = ConnectionOf(*proxy_);

  const TestServiceProxy later(*client_, server_->address(), {.plane = "later"});
  EXPECT_TRUE(Succeeded(server_->ReplaceCertificates(InMemory("rogue-server", "rogue-ca"))));
  EXPECT_TRUE(Succeeded(server_->ReloadCertificates()));
  EXPECT_TRUE(Refused(later.Run(Text()), "not trusted"));
  EXPECT_TRUE(Succeeded(client_->ReplaceCertificates(InMemory("mallory", "rogue-ca"))));

  TlsOptions without_ca = InMemory("server", "ca");
  without_ca.ca_pem = "";
  EXPECT_TRUE(Failed(server_->ReplaceCertificates(without_ca), StatusCode::kInvalidArgument, "not removed"));
  EXPECT_TRUE(Failed(client_->ReplaceCertificates({}), StatusCode::kInvalidArgument, "not removed"));
  Files().Run(
      "openssl req -new -key server.key -subj /CN=old | openssl x509 -req -days -1 -CA ca.pem -CAkey ca.key >old.pem");
  TlsOptions expired = InMemory("server", "ca");
  expired.certificate_pem = Files().Read("old.pem");
  EXPECT_TRUE(Failed(server_->ReplaceCertificates(expired), StatusCode::kInvalidArgument, "has expired"));
  TlsOptions mismatched = InMemory("server", "ca");
  mismatched.key_pem = Files().Read("carol.key");
  EXPECT_TRUE(Failed(server_->ReplaceCertificates(mismatched), StatusCode::kInvalidArgument, "tls.key_pem, which"));

  EXPECT_THAT(TextOf(later.Run(Text())), StartsWith("root by certificate"));
  EXPECT_EQ(ConnectionOf(*proxy_), connection);
}

TEST_F(CertificateTest, PemAsWindowsSavesItIsRead) {
  const auto resave = [](const std::string& pem) {
    std::string saved = "\xEF\xBB\xBF";
    for (const char character : pem) saved += character == '\n' ? std::string("\r\n") : std::string(1, character);
    return saved.substr(0, saved.size() - 2);
  };
  client().tls = InMemory("carol", "ca");
  for (std::string* pem : {&client().tls.certificate_pem, &client().tls.key_pem, &client().tls.ca_pem}) {
    *pem = resave(*pem);
  }
  EXPECT_THAT(TextOf(Connect()), StartsWith("carol"));
}

}  // namespace
}  // namespace krpc::test
