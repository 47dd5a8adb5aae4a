#include "io/tls_resumption.h"
#include "security/fixture.h"
#include "wire/krpc/client_negotiation.h"
#include "wire/krpc/server_negotiation.h"

namespace krpc::test {
namespace {

class ResumptionTest : public SecurityTest {
 protected:
  struct Opened {
    bool resumed;
    std::string user;
    Duration lifetime;
  };

  ResumptionTest() {
    VerifyTheServer();
    server().tls.ca_file = client().tls.ca_file;
    UseCertificate(client().tls, "carol");
    client_policy_ = *internal::ClientPolicy::Load("dave", client());
    server_policy_ = *internal::ServerPolicy::Load(server());
  }

  Opened Open() {
    internal::ClientNegotiation client(client_policy_, "localhost", /*is_local=*/true, 7, resumption_);
    internal::ServerNegotiation server(server_policy_, "127.0.0.1:1", "127.0.0.1:2");
    for (int round_trip = 0; round_trip < 5; ++round_trip) {
      EXPECT_TRUE(Succeeded(server.Feed(std::exchange(client.output(), {}))));
      EXPECT_TRUE(Succeeded(client.Feed(std::exchange(server.output(), {}))));
    }
    EXPECT_TRUE(client.done() && server.done());
    EXPECT_EQ(server.caller_id(), 7);
    return {server.TakeOutcome().tls->was_resumed(), server.user().username(), client.lifetime()};
  }

  std::shared_ptr<const internal::ClientPolicy> client_policy_;
  std::shared_ptr<const internal::ServerPolicy> server_policy_;
  const std::shared_ptr<internal::TlsResumption> resumption_ = std::make_shared<internal::TlsResumption>();
};

TEST_F(ResumptionTest, FurtherLanesResumeAsTheSameUserForNoLonger) {
  const Opened first = Open();
  EXPECT_FALSE(first.resumed);
  for (int i = 0; i < 3; ++i) {
    const Opened further = Open();
    EXPECT_TRUE(further.resumed);
    EXPECT_EQ(further.user, first.user);
    EXPECT_LE(further.lifetime, first.lifetime);
    EXPECT_GT(further.lifetime, first.lifetime - 1min);
  }
}

TEST_F(ResumptionTest, ASessionEndsWhenEitherSideLoadsItsCertificatesAgain) {
  Open();
  server_policy_ = *internal::ServerPolicy::Load(server());
  EXPECT_FALSE(Open().resumed);
  client_policy_ = *internal::ClientPolicy::Load("dave", client());
  EXPECT_FALSE(Open().resumed);
  EXPECT_TRUE(Open().resumed);
}

}  // namespace
}  // namespace krpc::test
