#include "negotiation/client_negotiation.h"
#include "negotiation/server_negotiation.h"
#include "support/checks.h"
#include "support/raw_frame.h"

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
