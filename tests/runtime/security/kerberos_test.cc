#include "security/fixture.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace krpc::test {
namespace {

class KerberosTest : public SecurityTest {
 protected:
  static void SetUpTestSuite() { realm_ = new Realm; }
  static void TearDownTestSuite() { delete realm_; }

  KerberosTest() {
    server().keytab_file = realm_->files().Path("server.keytab");
    server().authentication = Requirement::kRequired;
  }

  void UseKeytab(const std::string& principal) {
    client().keytab_file = realm_->files().Path("client.keytab");
    client().principal = principal;
  }

  static inline Realm* realm_ = nullptr;
  const ProxyOptions localhost_{.server_name = "localhost"};
};

TEST_F(KerberosTest, ATicketNamesItsUserWithAndWithoutTls) {
  client().credential_cache = realm_->LogIn("alice");
  EXPECT_EQ(TextOf(Connect(localhost_)), "alice (alice@KRPC.TEST) by Kerberos, encrypted");
  client().encrypt_loopback = server().encrypt_loopback = false;
  EXPECT_EQ(TextOf(Connect(localhost_)), "alice (alice@KRPC.TEST) by Kerberos, clear");
  client().encryption = Requirement::kDisabled;
  EXPECT_EQ(TextOf(Ask(localhost_)), "alice (alice@KRPC.TEST) by Kerberos, clear");
}

TEST_F(KerberosTest, AKeytabLogsInOnceForManyConnections) {
  UseKeytab("bob/admin");
  const int at_first = realm_->CountLogins();
  EXPECT_EQ(TextOf(Connect(localhost_)), "bob/admin@KRPC.TEST (bob/admin@KRPC.TEST) by Kerberos, encrypted");
  const int after_one = realm_->CountLogins();
  EXPECT_GT(after_one, at_first);
  EXPECT_TRUE(Succeeded(Ask(localhost_)));
  EXPECT_EQ(realm_->CountLogins(), after_one);
}

TEST_F(KerberosTest, AKeytabRenewsATicketThatHasExpired) {
  client().credential_cache = realm_->LogIn("brief", "-l 1s");
  const auto expired = std::chrono::system_clock::now() + 2s;  // Tickets count whole seconds.
  StartServer();
  // The KDC's clock cannot be replaced. No call may poll: Cyrus SASL leaks a name if a ticket ends in mid-handshake.
  WaitUntil("the ticket expires", [&] { return std::chrono::system_clock::now() > expired; });
  EXPECT_TRUE(Refused(Ask(localhost_), "there is no Kerberos ticket"));
  UseKeytab("alice");
  EXPECT_TRUE(Succeeded(Ask(localhost_)));
}

TEST_F(KerberosTest, WithoutATicketOnlyAnOptionalServerTakesANameOnTrust) {
  EXPECT_TRUE(Refused(Connect(localhost_), "there is no Kerberos ticket"));
  server().authentication.reset();
  EXPECT_TRUE(Refused(Connect(localhost_), "there is no Kerberos ticket"));
  server().authentication = Requirement::kOptional;
  EXPECT_EQ(TextOf(Connect(localhost_)), "dave by trust, encrypted");
  UseKeytab("nobody");
  EXPECT_TRUE(Refused(Ask(localhost_), "there is no Kerberos ticket"));

  UseKeytab("alice");
  client().authentication = Requirement::kDisabled;
  EXPECT_EQ(TextOf(Ask(localhost_)), "dave by trust, encrypted");
  client().authentication = Requirement::kRequired;
  server().authentication = Requirement::kDisabled;
  EXPECT_TRUE(Refused(Connect(localhost_), "the server does not offer Kerberos"));
}

TEST_F(KerberosTest, OnlyKerberosOwnRulesMakeTwoPrincipalsOneUser) {
  StartServer();
  for (const std::string principal : {"alice/guest@KRPC.TEST", "alice@OTHER.TEST"}) {
    UseKeytab(principal);
    EXPECT_THAT(TextOf(Ask(localhost_)), testing::StartsWith(principal + " (" + principal + ")"));
  }
  UseKeytab("alice/batch");  // The realm has a rule for these.
  EXPECT_THAT(TextOf(Ask(localhost_)), testing::StartsWith("alice (alice/batch@KRPC.TEST)"));
}

// Impala gives each host one certificate, for both its server and its client, and names users by Kerberos.
TEST_F(KerberosTest, ACertificateThatNamesNoUserOrIsNotTrustedGivesWayToKerberos) {
  VerifyTheServer();
  server().tls.ca_file = Files().Path("ca.pem");
  Files().MakeCertificate("server-only /UID=host ca extendedKeyUsage=serverAuth");
  StartServer();
  for (const char* certificate : {"nameless", "server-only", "mallory"}) {
    for (const TlsVersion version : {TlsVersion::k1_2, TlsVersion::k1_3}) {
      client() = {.tls = {.ca_file = Files().Path("ca.pem"), .max_version = version}};
      UseCertificate(client().tls, certificate);
      EXPECT_TRUE(Refused(Ask(localhost_), "the server refused the certificate with"));
      UseKeytab("alice");
      EXPECT_EQ(TextOf(Ask(localhost_)), "alice (alice@KRPC.TEST) by Kerberos, encrypted");
    }
  }
}

TEST_F(KerberosTest, AConnectionEndsWithItsTicket) {
  client().credential_cache = realm_->LogIn("hour", "-l 1h");
  Start();
  TestServiceProxy proxy(*client_, server_->address(), localhost_);
  const Address first = ConnectionOf(proxy);
  clock_->Advance(50min);
  EXPECT_EQ(ConnectionOf(proxy), first);
  clock_->Advance(10min);
  EXPECT_NE(ConnectionOf(proxy), first);
}

TEST_F(KerberosTest, TheCommandUsesATicketOrAKeytab) {
  using testing::HasSubstr;
  StartServer();
  const std::string host = "--server_name=localhost ";
  EXPECT_THAT(AskByCommand(host), HasSubstr("there is no Kerberos ticket"));
  EXPECT_THAT(AskByCommand(host + "--credential_cache=" + realm_->LogIn("command")),
              HasSubstr("alice (alice@KRPC.TEST) by Kerberos"));

  server().keytab_file = realm_->files().Path("other.keytab");
  server().kerberos_service = "other";
  StartServer();
  const std::string bob = host + "--principal=bob/admin --keytab=" + realm_->files().Path("client.keytab");
  EXPECT_THAT(AskByCommand(bob), HasSubstr("Not authorized"));
  EXPECT_THAT(AskByCommand(bob + " --kerberos_service=other"), HasSubstr("(bob/admin@KRPC.TEST) by Kerberos"));
}

TEST_F(KerberosTest, ATicketForAnotherServiceOrHostIsRefused) {
  UseKeytab("alice");
  EXPECT_TRUE(Refused(Connect({.server_name = "elsewhere.test"}), "not found in Kerberos database"));
  client().kerberos_service = "other";
  EXPECT_TRUE(Refused(Ask(localhost_), "the server refused"));

  server().keytab_file = realm_->files().Path("other.keytab");
  {
#ifdef __SANITIZE_ADDRESS__
    const __lsan::ScopedDisabler known_leak;  // MIT Kerberos 1.20 leaks a principal when it finds no key.
#endif
    EXPECT_TRUE(Failed(StartOnly(), StatusCode::kNotAuthorized, "no usable key for service kudu"));
  }
  server().kerberos_service = "other";
  EXPECT_TRUE(Succeeded(Connect(localhost_)));
}

}  // namespace
}  // namespace krpc::test
