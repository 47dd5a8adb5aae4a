// What becomes of a connection whose credentials expire. Their lifetime is read from the real clock when they are
// accepted, and then runs on the manual one.
#include <krpc/signed_token.h>
#include <krpc/stats.h>

#include "security/fixture.h"

namespace krpc::test {
namespace {

class ExpiryTest : public SecurityTest {
 protected:
  ExpiryTest() {
    VerifyTheServer();
    const auto verifier = std::make_shared<TokenVerifier>();
    EXPECT_TRUE(Succeeded(verifier->AddKey(1, Files().Read("signer.pub"))));
    server().signed_tokens = verifier;
    client().signed_token = [this] {
      return SignToken("erin", std::chrono::system_clock::now() + (is_fresh_ ? 1h : -1h), Files().Read("signer.key"),
                       1);
    };
  }

  void AdvanceUntilConnections(size_t count) {
    WaitUntil("connections close", [&] {
      clock_->Advance(10ms);
      return server_->GetStats().connection_count == count;
    });
  }

  std::atomic<bool> is_fresh_ = true;
};

TEST_F(ExpiryTest, ACallerWithAFreshTokenMovesOnAndFinishesWhatItBegan) {
  Start();
  Call held = proxy_->HoldAsync(Text("held"), {.timeout = kNoTimeout});
  const CallHandle handle = service_->held.Pop();
  clock_->Advance(58min);
  EXPECT_EQ(ConnectionOf(*proxy_), handle->remote_address());
  clock_->Advance(30min);
  EXPECT_NE(ConnectionOf(*proxy_), handle->remote_address());
  handle->RespondSuccess();
  EXPECT_EQ(TextOf(held.Get()), "held");
  AdvanceUntilConnections(1);
}

TEST_F(ExpiryTest, ACallerWithOnlyAnExpiredTokenIsRefused) {
  Start();
  EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
  is_fresh_ = false;
  clock_->Advance(1h);
  EXPECT_TRUE(Refused(proxy_->Run(Text()), "has expired"));
}

TEST_F(ExpiryTest, AClientThatDoesNotMoveOnRunsNothingMoreAndIsClosed) {
  client_options_.io_threads = std::make_shared<IoThreads>(IoOptions{.clock = std::make_shared<ManualClock>()});
  Start();
  Call held = proxy_->HoldAsync(Text(), {.timeout = kNoTimeout});
  const CallHandle handle = service_->held.Pop();
  clock_->Advance(1h + 12s);
  EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kUnavailable, Execution::kNotRun, "have expired"));
  EXPECT_EQ(service_->runs, 0);
  AdvanceUntilConnections(0);
  EXPECT_TRUE(Failed(held.Get(), StatusCode::kNetworkError));
  EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
}

TEST_F(ExpiryTest, ATokenOfUnknownLifetimeIsCheckedAgainAfterAMinute) {
  struct Revocable final : Authenticator {
    Result<std::string> Authenticate(std::string_view /*token*/) override {
      if (revoked) return Status::NotAuthorized("revoked");
      return std::string("erin");
    }
    std::atomic<bool> revoked = false;
  };
  const auto authenticator = std::make_shared<Revocable>();
  server().signed_tokens = authenticator;
  Start();
  EXPECT_TRUE(Succeeded(proxy_->Run(Text())));
  authenticator->revoked = true;
  clock_->Advance(1min);
  EXPECT_TRUE(Refused(proxy_->Run(Text()), "revoked"));
}

TEST_F(ExpiryTest, AConnectionEndsWithTheCertificateOfEitherSide) {
  for (const bool client_has_one : {false, true}) {
    server() = {};
    client() = {};
    VerifyTheServer();
    if (client_has_one) {
      Files().Run(
          "openssl req -x509 -days 1 -subj /UID=brief -CA ca.pem -CAkey ca.key -key carol.key -out brief.pem && cp "
          "carol.key brief.key");
      UseCertificate(client().tls, "brief");
      server().tls.ca_file = Files().Path("ca.pem");
    }
    Start();
    const Address first = ConnectionOf(*proxy_);
    clock_->Advance(client_has_one ? 23h : 47h);
    EXPECT_EQ(ConnectionOf(*proxy_), first);
    clock_->Advance(1h);
    EXPECT_NE(ConnectionOf(*proxy_), first);
  }
}

}  // namespace
}  // namespace krpc::test
