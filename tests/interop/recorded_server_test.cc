// Our client against the server's side of recordings of Kudu. It must send what Kudu's client sent.
#include <filesystem>
#include <fstream>
#include <future>

#include "probe.proxy.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

constexpr CallOptions kAsRecorded{.timeout = 5s};

std::string FromHex(std::string_view hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  return bytes;
}

void ExpectSameMeaning(const RawFrame& sent, const RawFrame& recorded) {
  EXPECT_EQ(sent.header, recorded.header);
  if (recorded.request_id() != kNegotiationId || NumbersIn(recorded.body, 2).at(0) != 1) {
    EXPECT_EQ(sent.body, recorded.body);
    return;
  }
  // In NEGOTIATE each client lists its own features, of which only the first is common to all.
  EXPECT_EQ(NumbersIn(sent.body, 1).at(0), NumbersIn(recorded.body, 1).at(0));
  EXPECT_EQ(NumbersIn(sent.body, 2), NumbersIn(recorded.body, 2));
  EXPECT_EQ(StringsIn(sent.body, 4), StringsIn(recorded.body, 4));
  EXPECT_EQ(StringsIn(sent.body, 7), StringsIn(recorded.body, 7));
}

void PlayServer(const RawServer& server, const std::string& capture) {
  std::ifstream lines(std::filesystem::path(KRPC_CAPTURES) / (capture + ".txt"));
  ASSERT_TRUE(lines) << capture;
  const RawSocket socket = server.Accept();
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#')) continue;
    const std::string bytes = FromHex(line.substr(2));
    if (line.starts_with('S')) {
      socket.Send(bytes);
    } else if (bytes == kHello) {
      EXPECT_EQ(socket.Receive(bytes.size()), bytes);
    } else {
      ExpectSameMeaning(socket.ReceiveFrame(), RawFrame::Parse(bytes.substr(4)));
    }
  }
  EXPECT_EQ(socket.ReceiveUntilClosed(), "") << "the client sent more than was recorded";
}

probe::AddRequest Addends(int x, int y) {
  probe::AddRequest request;
  request.set_x(x);
  request.set_y(y);
  return request;
}

class RecordedServerTest : public RpcTest {
 protected:
  void Play(const std::string& capture) {
    client_options_.user = "alice";
    client_options_.security.encryption = Requirement::kDisabled;  // A TLS handshake cannot be replayed.
    client_ = NewClient();
    probe_.emplace(*client_, peer_.address());
    playing_ = std::async(std::launch::async, PlayServer, std::cref(peer_), capture);
  }

  void TearDown() override {
    RpcTest::TearDown();
    playing_.get();
  }

  void ExpectFive(const CallOptions& options = kAsRecorded) {
    const Result<probe::AddResponse> reply = probe_->Add(Addends(2, 3), options);
    ASSERT_TRUE(Succeeded(reply));
    EXPECT_EQ(reply->sum(), 5);
  }

  Status Add(const CallOptions& options = kAsRecorded) { return probe_->Add(Addends(2, 3), options).status(); }

  // For the mistakes that a generated proxy cannot make.
  Status CallByName(std::string_view service, const char* method, const google::protobuf::MessageLite& request,
                    const CallOptions& options = kAsRecorded) {
    return internal::Channel(*client_, peer_.address(), {}, service)
        .Call<probe::AddResponse>(method, request, options)
        .status();
  }

  // The counter, or 0 if the request is stale.
  uint32_t Once(const std::optional<RequestId>& id) {
    const Result<probe::OnceResponse> reply = probe_->Once({}, {.timeout = 5s, .request_id = id ? &*id : nullptr});
    EXPECT_TRUE(reply.ok() || Failed(reply, RpcErrorCode::kRequestStale, Execution::kMayHaveRun)) << reply.status();
    return reply.ok() ? reply->counter() : 0;
  }

  PendingCall<probe::SleepResponse> Sleep(uint32_t millis) {
    probe::SleepRequest request;
    request.set_millis(millis);
    return probe_->SleepAsync(request, kAsRecorded);
  }

  const RawServer peer_;
  std::optional<probe::ProbeProxy> probe_;
  std::future<void> playing_;
};

TEST_F(RecordedServerTest, PlainAdd) {
  Play("01-plain-add");
  ExpectFive();
  probe::AddResponse response;
  RpcController controller;
  EXPECT_TRUE(Succeeded(probe_->Add(Addends(-7, 1), &response, &controller)));
  EXPECT_EQ(response.sum(), -6);
}

TEST_F(RecordedServerTest, Echo) {
  Play("03-echo");
  for (const std::string& data : {std::string("hello"), std::string(), std::string(200, 'a')}) {
    probe::EchoRequest request;
    request.set_data(data);
    EXPECT_EQ(probe_->Echo(request, kAsRecorded)->data(), data);
  }
}

TEST_F(RecordedServerTest, AnswersOutOfOrder) {
  Play("04-sleep-out-of-order");
  PendingCall<probe::SleepResponse> sleep = Sleep(200);
  ExpectFive();
  EXPECT_TRUE(Succeeded(sleep.Get()));
}

TEST_F(RecordedServerTest, Sidecars) {
  using Texts = std::vector<std::string>;
  Play("05-sidecars");
  Texts returned;
  const auto call = [&](std::initializer_list<uint32_t> indexes, const Texts& texts) {
    probe::SidecarsRequest request;
    request.mutable_indexes()->Add(indexes.begin(), indexes.end());
    std::vector<Sidecar> sent;
    std::vector<Sidecar> received;
    std::ranges::transform(texts, std::back_inserter(sent), &Sidecar::FromString);
    Status status =
        probe_->Sidecars(request, {.timeout = 5s, .sidecars = sent, .response_sidecars = &received}).status();
    returned.clear();
    for (const Sidecar& sidecar : received) returned.emplace_back(sidecar.view());
    return status;
  };
  EXPECT_TRUE(Succeeded(call({0, 1, 2}, {"first", "", "third!"})));
  EXPECT_EQ(returned, (Texts{"third!", "", "first"}));
  EXPECT_TRUE(Succeeded(call({}, {"unused"})));
  EXPECT_EQ(returned, Texts{});
  EXPECT_TRUE(Failed(call({9, 0}, {"kept"}), RpcErrorCode::kApplication, Execution::kRan));
  EXPECT_EQ(returned, Texts{"kept"});
}

TEST_F(RecordedServerTest, Failure) {
  Play("06-fail");
  probe::FailRequest request;
  request.set_message("boom");
  const Status status = probe_->Fail(request, kAsRecorded).status();
  ASSERT_TRUE(Failed(status, RpcErrorCode::kApplication, Execution::kRan));
  EXPECT_EQ(status.remote_error()->message(), "Runtime error: boom");
  EXPECT_TRUE(Failed(status.remote_error()->cause(), StatusCode::kRuntimeError, "boom"));
  ExpectFive();
}

TEST_F(RecordedServerTest, ApplicationError) {
  Play("07-app-error");
  probe::AppErrorRequest request;
  request.set_message("custom");
  request.set_detail(42);
  const Status status = probe_->AppError(request, kAsRecorded).status();
  ASSERT_TRUE(Failed(status, RpcErrorCode::kNone, Execution::kRan, "custom"));
  EXPECT_EQ(status.remote_error()->GetExtension(probe::ProbeError::probe_error).detail(), 42);
  ExpectFive();
}

TEST_F(RecordedServerTest, WhoAmI) {
  Play("08-whoami");
  EXPECT_EQ(probe_->WhoAmI({}, kAsRecorded)->user(), "alice");
}

TEST_F(RecordedServerTest, Denied) {
  Play("09-denied");
  EXPECT_TRUE(Failed(probe_->Denied({}, kAsRecorded), RpcErrorCode::kUnauthorized, Execution::kNotRun));
  ExpectFive();
}

TEST_F(RecordedServerTest, NoSuchMethod) {
  Play("10-no-such-method");
  EXPECT_TRUE(
      Failed(CallByName("krpc.probe.Probe", "Nope", Addends(2, 3)), RpcErrorCode::kNoSuchMethod, Execution::kNotRun));
  ExpectFive();
}

TEST_F(RecordedServerTest, NoSuchService) {
  Play("11-no-such-service");
  EXPECT_TRUE(
      Failed(CallByName("krpc.probe.Nope", "Add", Addends(2, 3)), RpcErrorCode::kNoSuchService, Execution::kNotRun));
  ExpectFive();
}

TEST_F(RecordedServerTest, StartingUp) {
  Play("12-no-such-service-starting-up");
  EXPECT_TRUE(
      Failed(CallByName("krpc.probe.Nope", "Add", Addends(2, 3)), RpcErrorCode::kUnavailable, Execution::kNotRun));
}

TEST_F(RecordedServerTest, MissingRequiredField) {
  Play("13-missing-required-field");
  Strict only_x;
  only_x.set_value(2);
  EXPECT_TRUE(Failed(CallByName("krpc.probe.Probe", "Add", only_x), RpcErrorCode::kInvalidRequest, Execution::kNotRun));
  ExpectFive();
}

TEST_F(RecordedServerTest, FeatureFlags) {
  using Flags = std::vector<uint32_t>;
  Play("14-feature-flags");
  ExpectFive({.timeout = 5s, .required_features = Flags{1}});
  const Status status = Add({.timeout = 5s, .required_features = Flags{99, 7, 1}});
  ASSERT_TRUE(Failed(status, RpcErrorCode::kInvalidRequest, Execution::kNotRun));
  EXPECT_EQ(status.remote_error()->unsupported_feature_flags(), (Flags{99, 7}));
  EXPECT_TRUE(
      Failed(CallByName("krpc.probe.Probe", "Nope", Addends(2, 3), {.timeout = 5s, .required_features = Flags{7}}),
             RpcErrorCode::kInvalidRequest, Execution::kNotRun));
}

TEST_F(RecordedServerTest, OnceRetried) {
  Play("18-once-retry");
  EXPECT_EQ(Once(RequestId{"c1", 0, 0, 0}), 1);
  EXPECT_EQ(Once(RequestId{"c1", 0, 0, 1}), 1);
  EXPECT_EQ(Once(RequestId{"c1", 1, 0, 0}), 2);
  EXPECT_EQ(Once(std::nullopt), 3);
  EXPECT_EQ(Once(RequestId{"c2", 0, 0, 0}), 4);
}

TEST_F(RecordedServerTest, OnceStale) {
  Play("19-once-stale");
  EXPECT_EQ(Once(RequestId{"c1", 0, 0, 0}), 1);
  EXPECT_EQ(Once(RequestId{"c1", 1, 1, 0}), 2);
  EXPECT_EQ(Once(RequestId{"c1", 0, 0, 1}), 0);
  EXPECT_EQ(Once(RequestId{"c2", 3, 5, 0}), 0);
  EXPECT_EQ(Once(RequestId{"c3", 0, 0, 0}), 3);
  EXPECT_EQ(Once(RequestId{"c3", 5, 5, 0}), 4);
  EXPECT_EQ(Once(RequestId{"c3", 3, 3, 0}), 5);
}

TEST_F(RecordedServerTest, ShuttingDown) {
  Play("24-service-shutting-down");
  PendingCall<probe::SleepResponse> sleep = Sleep(600);
  EXPECT_TRUE(Failed(Add(), RpcErrorCode::kServerShuttingDown, Execution::kNotRun));
  EXPECT_TRUE(Succeeded(sleep.Get()));
}

TEST_F(RecordedServerTest, ServerRequiresEncryption) {
  Play("44-server-requires-encryption");
  const Status status = Add();
  EXPECT_TRUE(Failed(status, StatusCode::kNotAuthorized, Execution::kNotRun, "required TLS encryption"));
  ASSERT_NE(status.remote_error(), nullptr);
  EXPECT_EQ(status.remote_error()->code(), RpcErrorCode::kUnauthorized);
}

TEST_F(RecordedServerTest, ServerHasNoMechanism) {
  Play("47-auth-required-no-mechanism");
  EXPECT_TRUE(Failed(Add(), StatusCode::kNotAuthorized, Execution::kNotRun, "mechanism list is empty"));
}

TEST_F(RecordedServerTest, ServerHasOnlyKerberos) {
  Play("53-auth-required-client-has-only-plain");
  EXPECT_TRUE(Failed(Add(), StatusCode::kNotAuthorized, Execution::kNotRun, "the server requires authentication"));
}

TEST_F(RecordedServerTest, MinimalServer) {
  Play("90-minimal-server");
  ExpectFive();
  EXPECT_TRUE(
      Failed(Add({.required_features = std::vector<uint32_t>{1}}), StatusCode::kNotSupported, Execution::kNotRun));
  ExpectFive();
}

TEST_F(RecordedServerTest, MinimalServerIsNotSentACallThatWaitedForNegotiation) {
  Play("90-minimal-server");
  // Whether negotiation has ended by the second call is a race, and the outcome must not depend on it.
  PendingCall<probe::AddResponse> first = probe_->AddAsync(Addends(2, 3), kAsRecorded);
  EXPECT_TRUE(
      Failed(Add({.required_features = std::vector<uint32_t>{1}}), StatusCode::kNotSupported, Execution::kNotRun));
  EXPECT_TRUE(Succeeded(first.Get()));
  ExpectFive();
}

TEST_F(RecordedServerTest, ResponseMissingField) {
  Play("91-response-missing-field");
  EXPECT_TRUE(Failed(Add(), StatusCode::kIOError, Execution::kRan));
  ExpectFive();
}

// Kudu's client aborts here.
TEST_F(RecordedServerTest, MalformedResponse) {
  Play("92-malformed-response");
  EXPECT_TRUE(Failed(Add(), StatusCode::kNetworkError, Execution::kMayHaveRun, "sidecar offsets"));
}

}  // namespace
}  // namespace krpc::test
