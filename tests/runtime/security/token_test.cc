#include <krpc/jwt.h>
#include <krpc/signed_token.h>
#include <openssl/err.h>

#include "security/fixture.h"

namespace krpc::test {
namespace {

WallTime FromNow(std::chrono::hours hours) { return std::chrono::system_clock::now() + hours; }

class TokenTest : public SecurityTest {
 protected:
  TokenTest() {
    VerifyTheServer();
    server().authentication = Requirement::kRequired;
    server().signed_tokens = verifier_;
    EXPECT_TRUE(Succeeded(verifier_->AddKey(7, Files().Read("signer.pub"))));
  }

  Reply AskWith(Result<std::string> token) {
    client().signed_token = [token = std::move(token)] { return token; };
    return Connect();
  }

  static testing::AssertionResult RefusedWith(const Reply& reply, RpcErrorCode code, std::string_view words) {
    if (reply.status().remote_error() == nullptr || reply.status().remote_error()->code() != code) {
      return testing::AssertionFailure() << "not code " << code << ": " << reply.status();
    }
    return Failed(reply, reply.status().code(), Execution::kNotRun, words);
  }

  std::shared_ptr<TokenVerifier> verifier_ = std::make_shared<TokenVerifier>();
  const std::string key_ = Files().Read("signer.key");
};

TEST_F(TokenTest, ASignedTokenNamesItsUserAndNeverTravelsInClear) {
  EXPECT_EQ(TextOf(AskWith(SignToken("erin", FromNow(1h), key_, 7))), "erin by token, encrypted");
}

TEST_F(TokenTest, BadTokensGetKudusCodes) {
  constexpr RpcErrorCode kInvalid = RpcErrorCode::kInvalidAuthenticationToken;
  EXPECT_TRUE(RefusedWith(AskWith(SignToken("erin", FromNow(-1h), key_, 7)), kInvalid, "has expired"));
  EXPECT_TRUE(
      RefusedWith(AskWith(SignToken("erin", FromNow(1h), Files().Read("forger.key"), 7)), kInvalid, "signature"));
  EXPECT_TRUE(RefusedWith(AskWith(SignToken("", FromNow(1h), key_, 7)), kInvalid, "blank"));
  EXPECT_TRUE(RefusedWith(AskWith(std::string("\xff")), kInvalid, "cannot be read"));

  const Result<std::string> under_key_8 = SignToken("erin", FromNow(1h), key_, 8);
  EXPECT_TRUE(RefusedWith(AskWith(under_key_8), RpcErrorCode::kUnavailable, "unknown key 8"));
  EXPECT_TRUE(Succeeded(verifier_->AddKey(8, Files().Read("signer.pub"), FromNow(-1h))));
  EXPECT_TRUE(RefusedWith(Ask(), kInvalid, "expired key 8"));
  EXPECT_TRUE(Succeeded(verifier_->AddKey(8, Files().Read("signer.pub"), FromNow(1h))));
  EXPECT_TRUE(Succeeded(Ask()));
  verifier_->RemoveKey(8);
  EXPECT_TRUE(RefusedWith(Ask(), RpcErrorCode::kUnavailable, "unknown key 8"));

  Files().Run("openssl genrsa 1024 | openssl rsa -pubout -out weak.pub");
  EXPECT_TRUE(Failed(verifier_->AddKey(9, Files().Read("weak.pub")), StatusCode::kInvalidArgument, "1024 bits"));
  EXPECT_TRUE(Failed(verifier_->AddKey(9, "junk"), StatusCode::kInvalidArgument, "RSA public key"));
  EXPECT_TRUE(
      Failed(SignToken("erin", FromNow(1h), Files().Read("signer.pub"), 7), StatusCode::kInvalidArgument, "private"));
}

TEST_F(TokenTest, ATokenExpiresWithItselfOrItsKey) {
  const WallTime in_an_hour = std::chrono::floor<std::chrono::seconds>(FromNow(1h));
  EXPECT_EQ(verifier_->ExpiryOf(*SignToken("erin", in_an_hour, key_, 7)), in_an_hour + 1s);
  EXPECT_EQ(verifier_->ExpiryOf(*SignToken("erin", WallTime::max(), key_, 7)), WallTime::max());
  EXPECT_TRUE(Succeeded(verifier_->AddKey(8, Files().Read("signer.pub"), in_an_hour)));
  EXPECT_EQ(verifier_->ExpiryOf(*SignToken("erin", FromNow(2h), key_, 8)), in_an_hour);
}

TEST_F(TokenTest, AnAuthenticatorsExceptionIsNotSentToTheClient) {
  struct Throwing final : Authenticator {
    Result<std::string> Authenticate(std::string_view /*token*/) override { throw std::runtime_error("hunter2"); }
  };
  server().signed_tokens = std::make_shared<Throwing>();
  const Reply reply = AskWith(std::string("token"));
  EXPECT_TRUE(Refused(reply, "threw"));
  EXPECT_THAT(TextOf(reply), testing::Not(testing::HasSubstr("hunter2")));
}

TEST_F(TokenTest, AnErrorThatOtherCodeLeftWithOpenSslIsNotGivenAsTheCause) {
  ERR_raise(ERR_LIB_SYS, EDOM);
  EXPECT_THAT(verifier_->AddKey(9, "").message(), testing::EndsWith("PEM or DER"));
  ERR_raise(ERR_LIB_SYS, EDOM);
  server().tls.ca_file = "/no/such.pem";
  EXPECT_TRUE(Failed(StartOnly(), StatusCode::kInvalidArgument, "/no/such.pem: No such file"));
}

TEST_F(TokenTest, NoTokenIsFetchedForAServerThatIsNotVerified) {
  std::atomic<int> fetched = 0;
  client().signed_token = [&]() -> Result<std::string> { return std::to_string(++fetched); };
  UseCertificate(server().tls, "rogue-server");
  EXPECT_TRUE(Refused(Connect(), "not trusted"));

  // One that asks for the token without TLS.
  const RawServer raw;
  StartClient(raw.address());
  Call call = proxy_->RunAsync(Text());
  const RawSocket socket = raw.Accept();
  socket.Send(Frame(Field(1, kNegotiationId), Field(2, 1) + Field(7, Field(2, ""))));
  EXPECT_TRUE(Refused(call.Get(), "must verify the server"));

  client().tls.ca_file = "";
  EXPECT_TRUE(Failed(Ask(), StatusCode::kInvalidArgument, Execution::kNotRun, "needs tls.ca_file"));
  EXPECT_EQ(fetched, 0);
}

TEST_F(TokenTest, ASourceOrAuthenticatorThatBlocksHoldsUpNothingElse) {
  struct Slow final : Authenticator {
    Result<std::string> Authenticate(std::string_view token) override {
      if (token == "slow") {
        entered.Open();
        release.Wait();
      }
      return std::string(IoThreads::OnIoThread() ? "" : token);
    }
    Gate entered;
    Gate release;
  };
  const auto slow = std::make_shared<Slow>();
  server().signed_tokens = slow;
  server_options_.io_threads = client_options_.io_threads = NewIoThreads(1);
  client().signed_token = [] { return std::string(IoThreads::OnIoThread() ? "" : "slow"); };
  Start();
  Call waiting = proxy_->RunAsync(Text());
  slow->entered.Wait();

  client().signed_token = [] { return std::string("quick"); };
  EXPECT_EQ(TextOf(Ask()), "quick by token, encrypted");
  slow->release.Open();
  EXPECT_EQ(TextOf(waiting.Get()), "slow by token, encrypted");

  client().signed_token = []() -> Result<std::string> { throw std::runtime_error("vault is down"); };
  EXPECT_TRUE(Failed(Ask(), StatusCode::kRuntimeError, Execution::kNotRun, "vault is down"));
}

class JwtTest : public TokenTest {
 protected:
  JwtTest() {
    const std::string on_another_curve =
        R"({"kty": "EC", "crv": "secp256k1", "x": "eb5mfvncu6xVoGKVzocLBwKb_NstzijZWfKBWxb4F5g", "y": "AAAA"})";
    files_.Write("keys.json", R"({"keys": [{"kty": "oct", "k": "AAAA"}, )" + on_another_curve + ", " +
                                  RsaKey(Files().Path("signer.key")) + "]}");
    server().jwts = *JwtVerifier::Create({files_.Path("keys.json"), "issuer", "krpc"});
    StartServer();
  }

  std::string RsaKey(const std::string& file) const {
    files_.Run("openssl rsa -in '" + file +
               "' -noout -modulus | cut -d= -f2 | sed -E 's/^.(..)*$/0&/' | basenc -d --base16 >n");
    return R"({"kty": "RSA", "kid": "one", "e": "AQAB", "n": ")" + Base64(files_.Read("n")) + R"("})";
  }

  std::string Base64(const std::string& bytes) const {
    files_.Write("in", bytes);
    files_.Run("basenc --base64url -w0 in | tr -d = >out");
    return files_.Read("out");
  }

  Reply AskAs(const std::string& header, const std::string& claims, const std::string& how = "") {
    const std::string signed_part = Base64(header) + "." + Base64(claims);
    files_.Write("part", signed_part);
    files_.Run("openssl dgst -sha256 -binary -out signature " +
               (how.empty() ? "-sign " + Files().Path("signer.key") : how) + " part");
    client().jwt = [jwt = signed_part + "." + Base64(files_.Read("signature"))] { return jwt; };
    return Ask();
  }

  const Workshop files_;
  const std::string header_ = R"({"alg": "RS256", "kid": "one"})";
  const std::string claims_ = R"({"sub": "frank", "iss": "issuer", "aud": ["other", "krpc"], "exp": 99999999999})";
};

TEST_F(JwtTest, AJwtNamesItsUser) {
  EXPECT_EQ(TextOf(AskAs(header_, claims_)), "frank by token, encrypted");
  EXPECT_TRUE(Succeeded(AskAs(R"({"alg": "RS256"})", claims_)));
  client().jwt = [jwt = *client().jwt()] { return jwt + "\r\n"; };
  EXPECT_TRUE(Succeeded(Ask()));
}

TEST_F(JwtTest, TheCommandReadsEitherKindOfTokenFromAFile) {
  using testing::HasSubstr;
  const std::string ca = " --ca=" + Files().Path("ca.pem");
  // A signed token is bytes, and this one ends with that of a line feed.
  EXPECT_TRUE(Succeeded(verifier_->AddKey('\n', Files().Read("signer.pub"))));
  files_.Write("token", *SignToken("erin", FromNow(1h), key_, '\n'));
  const std::string token = "--token_file=" + files_.Path("token");
  EXPECT_THAT(AskByCommand(token + ca), HasSubstr("erin by token, encrypted"));
  EXPECT_THAT(AskByCommand(token), HasSubstr("needs tls.ca_file"));
  EXPECT_THAT(AskByCommand("--token_file=absent" + ca), HasSubstr("--token_file: cannot read absent"));

  EXPECT_TRUE(Succeeded(AskAs(header_, claims_)));
  files_.Write("jwt", "\xEF\xBB\xBF " + *client().jwt() + "\r\n");
  EXPECT_THAT(AskByCommand("--jwt_file=" + files_.Path("jwt") + ca), HasSubstr("frank by token, encrypted"));
  EXPECT_THAT(AskByCommand("--jwt_file=" + files_.Path("token") + ca), HasSubstr("the JWT is malformed"));
}

TEST_F(JwtTest, EachClaimIsChecked) {
  for (const auto& [claims, words] : std::vector<std::pair<std::string, std::string>>{
           {R"({"sub": "f", "iss": "issuer", "aud": "krpc", "exp": 1})", "expired"},
           {R"({"sub": "f", "iss": "issuer", "aud": "krpc"})", "no `exp`"},
           {R"({"sub": "f", "iss": "issuer", "aud": "krpc", "exp": 99999999999, "nbf": 99999999990})", "not valid yet"},
           {R"({"sub": "f", "iss": "other", "aud": "krpc", "exp": 99999999999})", "issuer"},
           {R"({"sub": "f", "iss": "issuer", "aud": "other", "exp": 99999999999})", "audience"},
           {R"({"iss": "issuer", "aud": "krpc", "exp": 99999999999})", "no `sub`"},
           {"[]", "not a JSON object"}}) {
    EXPECT_TRUE(RefusedWith(AskAs(header_, claims), RpcErrorCode::kInvalidJwt, words));
  }
}

TEST_F(JwtTest, AVerifierWithNoAudienceTakesOnlyTokensThatNameNone) {
  server().jwts = *JwtVerifier::Create({files_.Path("keys.json")});
  StartServer();
  EXPECT_TRUE(RefusedWith(AskAs(header_, claims_), RpcErrorCode::kInvalidJwt, "JwtOptions::audience"));
  EXPECT_TRUE(Succeeded(AskAs(header_, R"({"sub": "frank", "exp": 4000000000})")));
  EXPECT_EQ(server().jwts->ExpiryOf(*client().jwt()), WallTime(4'000'000'060s));
}

TEST_F(JwtTest, OnlyAKnownKeysSignatureCounts) {
  constexpr RpcErrorCode kInvalid = RpcErrorCode::kInvalidJwt;
  EXPECT_TRUE(RefusedWith(AskAs(header_, claims_, "-sign " + Files().Path("forger.key")), kInvalid, "known key"));
  EXPECT_TRUE(RefusedWith(AskAs(R"({"alg": "RS256", "kid": "two"})", claims_), kInvalid, "known key"));
  EXPECT_TRUE(
      RefusedWith(AskAs(R"({"alg": "HS256"})", claims_, "-mac HMAC -macopt hexkey:000000"), kInvalid, "known key"));
  for (const std::string& jwt : {Base64(R"({"alg": "none"})") + "." + Base64(claims_) + ".", std::string(),
                                 std::string(".."), Base64("[]") + ".e30.AA", Base64(R"({"alg": 5})") + ".e30.AA"}) {
    client().jwt = [jwt] { return jwt; };
    EXPECT_TRUE(RefusedWith(Ask(), kInvalid, "JWT"));
  }
}

TEST_F(JwtTest, AKeyFileThatCannotBeUsedIsNamedAndChangesNothing) {
  auto& verifier = static_cast<JwtVerifier&>(*server().jwts);
  files_.Write("keys.json", "{\n\"keys\": [,]}");
  EXPECT_TRUE(Failed(verifier.Reload(), StatusCode::kInvalidArgument, "line 2"));
  files_.Write("keys.json", R"({"keys": []})");
  EXPECT_TRUE(Failed(verifier.Reload(), StatusCode::kInvalidArgument, "no RSA or EC key"));
  files_.Run("openssl genrsa -out weak.key 2042");
  files_.Write("keys.json", R"({"keys": [)" + RsaKey(files_.Path("weak.key")) + "]}");
  EXPECT_TRUE(Failed(verifier.Reload(), StatusCode::kInvalidArgument, "key 1 has 2042 bits"));
  EXPECT_TRUE(Succeeded(AskAs(header_, claims_)));
  EXPECT_TRUE(Failed(JwtVerifier::Create({"/no/such.json"}), StatusCode::kInvalidArgument, "No such file"));
}

}  // namespace
}  // namespace krpc::test
