// What the nonce and the channel bindings stop. The attacker here stands between the two state machines.
#include "security/kerberos.h"
#include "security/workshop.h"
#include "support/checks.h"
#include "support/raw_frame.h"
#include "wire/krpc/client_negotiation.h"
#include "wire/krpc/server_negotiation.h"

namespace krpc::test {
namespace {

class KerberosNegotiationTest : public testing::Test {
 protected:
  using Negotiation = internal::Negotiation;

  static Status Give(Negotiation& to, std::string_view bytes) {
    Status status = to.Feed(bytes);
    while (status.ok() && to.has_blocking_step()) status = to.RunBlockingStep();
    return status;
  }

  static Status Pass(Negotiation& from, Negotiation& to) { return Give(to, std::exchange(from.output(), {})); }

  // Runs NEGOTIATE and the first two flights of TLS 1.3. The client's output then has its last flight and its ticket.
  static void ShakeHands(Negotiation& client, Negotiation& server) {
    for (int i = 0; i < 2; ++i) {
      ASSERT_TRUE(Succeeded(Pass(client, server)));
      ASSERT_TRUE(Succeeded(Pass(server, client)));
    }
  }

  static std::string TakeFirstFrame(std::string& bytes) {
    const size_t size = 4 + (static_cast<uint8_t>(bytes[2]) << 8 | static_cast<uint8_t>(bytes[3]));
    std::string frame = bytes.substr(0, size);
    bytes.erase(0, size);
    return frame;
  }

  internal::ClientNegotiation NewClient() const {
    return {*internal::ClientPolicy::Load(
                "a",
                {.encrypt_loopback = false, .keytab_file = realm_.files().Path("client.keytab"), .principal = "alice"}),
            "localhost", true};
  }

  // Each has a self-signed certificate of its own.
  internal::ServerNegotiation NewServer() const {
    return {
        *internal::ServerPolicy::Load({.encrypt_loopback = false, .keytab_file = realm_.files().Path("server.keytab")}),
        "127.0.0.1:1", "127.0.0.1:2"};
  }

  const Realm realm_;
};

TEST_F(KerberosNegotiationTest, AClientNoticesThatTlsEndsAtSomeoneElse) {
  internal::ClientNegotiation victim = NewClient();
  internal::ServerNegotiation attackers_front = NewServer();
  internal::ClientNegotiation attackers_back = NewClient();
  internal::ServerNegotiation server = NewServer();
  ShakeHands(victim, attackers_front);
  ShakeHands(attackers_back, server);
  TakeFirstFrame(victim.output());
  ASSERT_TRUE(Succeeded(Give(server, TakeFirstFrame(attackers_back.output()))));

  Status status;
  for (int i = 0; i < 3 && status.ok(); ++i) {
    ASSERT_TRUE(Succeeded(Pass(victim, server)));
    status = Pass(server, victim);
  }
  EXPECT_TRUE(Failed(status, StatusCode::kNotAuthorized, "channel bindings do not match"));
}

TEST_F(KerberosNegotiationTest, NeitherSideLetsTlsBeStripped) {
  const ClientSecurity alice{.keytab_file = realm_.files().Path("client.keytab"), .principal = "alice"};
  for (const bool is_local : {false, true}) {
    internal::ClientNegotiation client(*internal::ClientPolicy::Load("a", alice), "localhost", is_local);
    ASSERT_TRUE(Succeeded(Give(client, "")));
    EXPECT_TRUE(Failed(Give(client, ChoiceFrame(/*tls=*/false)), StatusCode::kNotAuthorized, "does not offer TLS"));
  }

  internal::ServerNegotiation server(
      *internal::ServerPolicy::Load({.keytab_file = realm_.files().Path("server.keytab")}), "10.0.0.1:1", "10.0.0.2:1");
  EXPECT_TRUE(Failed(Give(server, std::string(kHello) + OfferFrame(/*tls=*/false)), StatusCode::kNotAuthorized,
                     "must use TLS"));
}

TEST_F(KerberosNegotiationTest, AServerWantsItsNonceBack) {
  for (const std::string& context : {std::string(), Field(3, "not the nonce")}) {
    internal::ClientNegotiation client = NewClient();
    internal::ServerNegotiation server = NewServer();
    while (!client.done()) {
      ASSERT_TRUE(Succeeded(Pass(client, server)));
      ASSERT_TRUE(Succeeded(Pass(server, client)));
    }
    EXPECT_TRUE(Failed(Give(server, Frame(Field(3, kContextId), context)), StatusCode::kNotAuthorized, "nonce"));
    EXPECT_FALSE(server.done());
  }
}

TEST_F(KerberosNegotiationTest, NothingIsWrappedThatPassesThePeersBuffer) {
  const auto client = *internal::KerberosSession::ForClient(
      {.keytab_file = realm_.files().Path("client.keytab"), .principal = "alice"}, "localhost");
  const auto server = *internal::KerberosSession::ForServer({.keytab_file = realm_.files().Path("server.keytab")});
  std::string token;
  for (bool complete = false; !complete;) {
    std::string reply;
    ASSERT_TRUE(Succeeded(client->Step(token, reply)));
    complete = *server->Step(reply, token);
  }
  EXPECT_EQ(*server->Unwrap(*client->Wrap("fits")), "fits");
  EXPECT_TRUE(Failed(client->Wrap(std::string(1025, 'x')), StatusCode::kNotAuthorized, "buffer is too small"));
}

}  // namespace
}  // namespace krpc::test
