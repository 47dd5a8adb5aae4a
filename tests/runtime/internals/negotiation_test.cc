#include "support/checks.h"
#include "support/raw_frame.h"
#include "wire/krpc/client_negotiation.h"
#include "wire/krpc/server_negotiation.h"

namespace krpc::test {
namespace {

using internal::ClientNegotiation;
using internal::Negotiation;
using internal::ServerNegotiation;
using std::string_view_literals::operator""sv;  // NOLINT(misc-unused-using-decls)

constexpr int kNoErrorFrame = -1;

ClientNegotiation NewClient(const std::string& user,
                            const ClientSecurity& security = {.encryption = Requirement::kDisabled}) {
  return {*internal::ClientPolicy::Load(user, security), "localhost", true};
}

ServerNegotiation NewServer(const ServerSecurity& security = {.encryption = Requirement::kDisabled}) {
  return {*internal::ServerPolicy::Load(security), "127.0.0.1:1", "127.0.0.1:2"};
}

std::string FromClient(std::string_view body) { return Frame(Field(3, kNegotiationId), body); }
std::string FromServer(std::string_view body) { return Frame(Field(1, kNegotiationId), body); }

// The code of the error with which a server refuses `last` after it has accepted `accepted`.
int RefusalOf(std::string_view accepted, std::string_view last) {
  ServerNegotiation server = NewServer();
  EXPECT_TRUE(Succeeded(server.Feed(accepted)));
  server.output().clear();
  EXPECT_FALSE(server.Feed(last).ok());
  EXPECT_FALSE(server.done());
  return server.output().empty() ? kNoErrorFrame : RawFrame::Parse(server.output().substr(4)).error_code();
}

TEST(NegotiationTest, TheTwoSidesAgreeByteByByte) {
  ClientNegotiation client = NewClient("alice");
  ServerNegotiation server = NewServer();
  const auto pass = [](Negotiation& from, Negotiation& to) {
    for (const char byte : std::exchange(from.output(), {})) EXPECT_TRUE(Succeeded(to.Feed({&byte, 1})));
  };
  for (int round_trip = 0; round_trip < 2; ++round_trip) {
    pass(client, server);
    pass(server, client);
  }
  EXPECT_TRUE(client.done());
  EXPECT_FALSE(server.done());
  pass(client, server);
  EXPECT_TRUE(server.done());
  EXPECT_EQ(server.user().username(), "alice");
  EXPECT_TRUE(client.server_features().checks_required_features);
}

TEST(NegotiationTest, TlsIsSkippedOnlyWhereItWouldProveAndEncryptNothing) {
  const auto round_trips = [](const ClientSecurity& clients, const ServerSecurity& servers) {
    ClientNegotiation client = NewClient("alice", clients);
    ServerNegotiation server = NewServer(servers);
    int count = 0;
    for (; !client.done() && count < 9; ++count) {
      EXPECT_TRUE(Succeeded(server.Feed(std::exchange(client.output(), {}))));
      EXPECT_TRUE(Succeeded(client.Feed(std::exchange(server.output(), {}))));
    }
    return count;
  };
  EXPECT_EQ(round_trips({}, {}), 2);
  EXPECT_EQ(round_trips({.encrypt_loopback = true}, {}), 3);
  EXPECT_EQ(round_trips({}, {.encrypt_loopback = true}), 3);
  EXPECT_EQ(round_trips({}, {.encryption = Requirement::kRequired}), 3);
}

TEST(NegotiationTest, EachSideKeepsWhatFollows) {
  ServerNegotiation server = NewServer();
  EXPECT_TRUE(Succeeded(
      server.Feed(std::string(kHello) + OfferFrame() + InitiateFrame("bob\0bob\0secret"sv) + ContextFrame() + "call")));
  EXPECT_EQ(server.TakeOutcome().surplus, "call");
  EXPECT_EQ(server.user().username(), "bob");

  ClientNegotiation client = NewClient("bob");
  EXPECT_TRUE(Succeeded(client.Feed(ChoiceFrame() + SuccessFrame() + "answer")));
  EXPECT_EQ(client.TakeOutcome().surplus, "answer");
}

TEST(NegotiationTest, TlsAgreesHoweverItsBytesAreSplit) {
  for (const TlsVersion version : {TlsVersion::k1_2, TlsVersion::k1_3}) {
    for (const size_t piece : {1, 7, 100'000}) {
      ClientNegotiation client =
          NewClient("hidden-user", {.encryption = Requirement::kRequired, .tls = {.max_version = version}});
      ServerNegotiation server = NewServer({});
      std::string wire;
      const auto pass = [&](Negotiation& from, Negotiation& to) {
        const std::string bytes = std::exchange(from.output(), {});
        for (size_t at = 0; at < bytes.size(); at += piece) EXPECT_TRUE(Succeeded(to.Feed(bytes.substr(at, piece))));
        wire += bytes;
      };
      for (int round_trip = 0; round_trip < 5; ++round_trip) {
        pass(client, server);
        pass(server, client);
      }
      EXPECT_TRUE(client.done() && server.done());
      EXPECT_EQ(server.user().username(), "hidden-user");
      EXPECT_EQ(wire.find("hidden-user"), std::string::npos);
    }
  }
}

TEST(NegotiationTest, AClientSaysNothingToAnotherMachineThatItCannotVerify) {
  const auto first_step = [](const ClientSecurity& security) {
    ClientNegotiation client(*internal::ClientPolicy::Load("alice", security), "far.test", /*is_local=*/false);
    Status status = client.has_blocking_step() ? client.RunBlockingStep() : Status();
    EXPECT_EQ(client.output().empty(), !status.ok());
    return status;
  };
  const Status refused = first_step({.credential_cache = "FILE:/no/such/cache"});
  EXPECT_TRUE(Failed(refused, StatusCode::kNotAuthorized, "tls.ca_file"));
  EXPECT_TRUE(Failed(refused, StatusCode::kNotAuthorized, "allow_unauthenticated"));
  EXPECT_TRUE(Succeeded(first_step({.allow_unauthenticated = true})));
  EXPECT_TRUE(Succeeded(first_step({.authentication = Requirement::kOptional})));
}

TEST(NegotiationTest, AnotherMachineIsTakenOnTrustOnlyIfThatWasAskedFor) {
  const auto gets_in = [](const ServerSecurity& security, const Address& peer) {
    ServerNegotiation server(*internal::ServerPolicy::Load(security), "192.0.2.1:1", peer);
    return server.Feed(std::string(kHello) + OfferFrame() + InitiateFrame("\0bob\0"sv) + ContextFrame()).ok();
  };
  EXPECT_TRUE(gets_in({}, "192.0.2.1:2"));
  EXPECT_FALSE(gets_in({}, "10.0.0.1:2"));
  EXPECT_FALSE(gets_in({.encryption = Requirement::kDisabled}, "10.0.0.1:2"));
  EXPECT_TRUE(gets_in({.allow_unauthenticated = true}, "10.0.0.1:2"));
  EXPECT_TRUE(gets_in({.authentication = Requirement::kOptional}, "10.0.0.1:2"));
  EXPECT_TRUE(gets_in({.trusted_subnets = {{"10.0.0.0/24"}}}, "10.0.0.1:2"));
  EXPECT_FALSE(gets_in({.authentication = Requirement::kRequired, .allow_unauthenticated = true}, "10.0.0.1:2"));
}

TEST(NegotiationTest, ThisMachineIsKnownUnderAnySpelling) {
  for (const char* peer : {"127.1:1", "[0:0::1]:1", "[::ffff:127.0.0.1]:1", "0.0.0.0:1", "[::]:1", "192.0.2.1:1"}) {
    EXPECT_TRUE(internal::IsWithinOneMachine("192.0.2.1:2", peer)) << peer;
  }
  for (const char* peer : {"192.0.2.2:1", "[1::1]:1", "0.0.0.1:1", "127.0.0.1.example.test:1"}) {
    EXPECT_FALSE(internal::IsWithinOneMachine("192.0.2.1:2", peer)) << peer;
  }
}

TEST(NegotiationTest, Tls13ChangesItsKeyAfterSoManyRecords) {
  using internal::Side;
  using internal::TlsSession;
  const auto start = [](Side side) {
    return *TlsSession::Create(*internal::TlsContext::Load(side, {}), {.records_per_key = 10});
  };
  const std::array ends = {start(Side::kClient), start(Side::kServer)};
  std::string flight;
  for (int turn = 0; turn < 4; ++turn) {
    std::string reply;
    ASSERT_TRUE(Succeeded(ends.at(turn % 2)->Handshake(flight, reply)));
    flight = reply;
  }
  int updates = 0;
  for (int turn = 0; turn < 70; ++turn) {
    std::string records;
    ASSERT_TRUE(Succeeded(ends.at(turn % 2)->Encrypt("text", records)));
    updates += records.size() > 5 + 4 + 1 + 16 ? 1 : 0;  // One record's header, text, type and tag.
    std::string_view unread = records;
    std::array<char, 16> text{};
    ASSERT_EQ(std::string_view(text.data(), *ends.at(1 - turn % 2)->Decrypt(unread, text)), "text");
  }
  EXPECT_EQ(updates, 2 * 3);
}

TEST(NegotiationTest, AClearRefusalAfterTheSwitchToTlsIsRecognised) {
  ClientNegotiation client = NewClient("alice", {.encryption = Requirement::kRequired});
  ServerNegotiation server = NewServer({});
  for (int round_trip = 0; round_trip < 2; ++round_trip) {
    ASSERT_TRUE(Succeeded(server.Feed(std::exchange(client.output(), {}))));
    ASSERT_TRUE(Succeeded(client.Feed(std::exchange(server.output(), {}))));
  }
  EXPECT_TRUE(Failed(client.Feed(FromServer("refusal")), StatusCode::kNotAuthorized, "refused the TLS handshake"));
}

TEST(NegotiationTest, AServerRefusesWithKudusCodes) {
  EXPECT_EQ(RefusalOf("", "G"), kNoErrorFrame);
  EXPECT_EQ(RefusalOf("hrpc", "\x08"), kNoErrorFrame);
  EXPECT_EQ(RefusalOf(kHello, LengthPrefix(1 << 20)), kNoErrorFrame);
  EXPECT_EQ(RefusalOf(kHello, CallFrame(0, "Echo")), 12);
  EXPECT_EQ(RefusalOf(kHello, FromClient("")), 13);
  EXPECT_EQ(RefusalOf(kHello, FromClient(Field(2, 55))), 13);
  EXPECT_EQ(RefusalOf(kHello, InitiateFrame("\0a\0"sv)), 15);
  EXPECT_EQ(RefusalOf(kHello, FromClient(Field(2, 1) + Field(7, Field(4, "")))), 15);

  const std::string offered = std::string(kHello) + OfferFrame();
  EXPECT_EQ(RefusalOf(offered, OfferFrame()), 15);
  EXPECT_EQ(RefusalOf(offered, ContextFrame()), 12);
  EXPECT_EQ(RefusalOf(offered, FromClient(Field(2, 2) + Field(3, "\0a\0"sv))), 15);
  EXPECT_EQ(RefusalOf(offered, FromClient(Field(2, 2) + Field(3, "\0a\0"sv) + Field(4, Field(2, "GSSAPI")))), 15);
  for (const std::string_view token : {""sv, "a"sv, "\0a"sv, "\0\0"sv, "\0a\0b\0"sv, "root\0a\0"sv}) {
    EXPECT_EQ(RefusalOf(offered, InitiateFrame(token)), 15);
  }

  const std::string authenticated = offered + InitiateFrame("\0a\0"sv);
  EXPECT_EQ(RefusalOf(authenticated, CallFrame(0, "Echo")), kNoErrorFrame);
  EXPECT_EQ(RefusalOf(authenticated, Frame(Field(3, kContextId), "\xff")), kNoErrorFrame);
}

TEST(NegotiationTest, AClientNamesWhatWentWrong) {
  const auto outcome = [](const std::string& input) {
    ClientNegotiation client = NewClient("alice");
    Status status = client.Feed(input);
    EXPECT_FALSE(client.done());
    return status;
  };
  const auto refusal = [](int code) {
    return Frame(Field(1, kNegotiationId) + Field(2, 1), Field(1, "why") + Field(2, code));
  };
  EXPECT_TRUE(Failed(outcome(refusal(15)), StatusCode::kNotAuthorized, Execution::kNotRun, "why"));
  EXPECT_TRUE(Failed(outcome(ChoiceFrame() + refusal(16)), StatusCode::kNotAuthorized, Execution::kNotRun, "why"));
  EXPECT_TRUE(Failed(outcome(refusal(7)), StatusCode::kServiceUnavailable, Execution::kNotRun, "why"));
  EXPECT_TRUE(Failed(outcome(refusal(12)), StatusCode::kRuntimeError, Execution::kNotRun, "why"));

  EXPECT_TRUE(Failed(outcome(AnswerFrame(0)), StatusCode::kIllegalState, "call id"));
  EXPECT_TRUE(Failed(outcome(LengthPrefix(1 << 20)), StatusCode::kCorruption));
  EXPECT_TRUE(Failed(outcome(FromServer("")), StatusCode::kCorruption));
  EXPECT_TRUE(Failed(outcome(SuccessFrame()), StatusCode::kNotAuthorized, "SASL_SUCCESS"));
  EXPECT_TRUE(Failed(outcome(ChoiceFrame() + FromServer(Field(2, 3))), StatusCode::kNotAuthorized, "SASL_CHALLENGE"));
  EXPECT_TRUE(Failed(outcome(FromServer(Field(2, 1))), StatusCode::kNotAuthorized, "requires authentication"));
  EXPECT_TRUE(
      Failed(outcome(FromServer(Field(2, 1) + Field(7, Field(3, "")))), StatusCode::kNotAuthorized, "not offered"));
}

}  // namespace
}  // namespace krpc::test
