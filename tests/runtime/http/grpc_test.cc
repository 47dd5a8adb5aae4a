// Our client and our server, on gRPC's wire.
#include <gmock/gmock.h>
#include <krpc/client.h>
#include <krpc/health.h>
#include <krpc/http.h>
#include <krpc/server.h>
#include <krpc/stats.h>
#include <unistd.h>

#include <thread>

#include "security/workshop.h"
#include "streams.proxy.h"
#include "streams_service.h"
#include "support/checks.h"
#include "support/raw_peer.h"
#include "support/scripted_service.h"
#include "test_service.proxy.h"

namespace krpc::test {
namespace {

using namespace std::chrono_literals;
using probe::Number;

Request Text(std::string text) {
  Request request;
  request.set_text(std::move(text));
  return request;
}

Number Of(int64_t value) {
  Number number;
  number.set_value(value);
  return number;
}

probe::CountRequest UpTo(int64_t last, const std::string& failure = "") {
  probe::CountRequest request;
  request.set_last(last);
  request.set_failure(failure);
  return request;
}

// Reads 1, 2, ... and gives how the stream ended.
Status ReadNumbers(Reader<Number>& numbers, int64_t last) {
  for (int64_t expected = 1;; ++expected) {
    const Result<std::optional<Number>> next = numbers.Next();
    if (next.ok() && *next && (*next)->value() == expected) continue;
    EXPECT_EQ(expected, last + 1);
    return next.status();
  }
}

class Streams final : public probe::StreamsService {
 public:
  // With a negative `last`, it sends a sidecar.
  Task<Status> Count(const probe::CountRequest* request, Writer<Number> out, RpcContext* context) override {
    if (request->last() < 0) {
      const std::vector<Sidecar> sidecars(1, Sidecar::FromString("x"));
      const Number one = Of(1);
      co_return co_await out.WriteAsync(one, sidecars);
    }
    const Status outcome = co_await StreamsService::Count(request, std::move(out), context);
    counted.Push(outcome);
    co_return outcome;
  }

  Mailbox<Status> counted;
};

class NamedByToken final : public Authenticator {
  Result<std::string> Authenticate(std::string_view token) override {
    if (token == "forged") return Status::NotAuthorized("bad signature");
    return std::string(token);
  }
};

class GrpcTest : public testing::Test {
 protected:
  void Start(ServerOptions options = {}) {
    server_.emplace(std::move(options));
    server_->AddService(service_);
    server_->AddService(streams_);
    AddHttp(*server_);
    ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
    AddHttp(client_);
  }

  std::string At(const std::string& scheme = "grpc://") const { return scheme + server_->address().ToString(); }
  TestServiceProxy Proxy() { return {client_, At()}; }
  probe::StreamsProxy StreamsProxy() { return {client_, At()}; }

  const std::shared_ptr<ScriptedService> service_ = std::make_shared<ScriptedService>();
  const std::shared_ptr<Streams> streams_ = std::make_shared<Streams>();
  std::optional<Server> server_;
  Client client_;
};

TEST_F(GrpcTest, OnePortCarriesMessagesOfEverySizeOnEachWire) {
  Start();
  for (const char* scheme : {"", "grpc://", "grpcs://"}) {
    for (const size_t size : {0, 1, 16'379, 70'000, 5'000'000}) {
      const Request request = Text(Pattern(size));
      const Result<Response> response = TestServiceProxy(client_, At(scheme)).Echo(request);
      ASSERT_TRUE(Succeeded(response)) << scheme << size;
      EXPECT_TRUE(response->text() == request.text()) << scheme << size;
    }
  }
}

TEST_F(GrpcTest, CallsBeyondTheServersStreamsWaitTheirTurn) {
  Start();
  const TestServiceProxy proxy = Proxy();
  std::vector<PendingCall<Response>> calls;
  calls.reserve(1500);
  for (int i = 0; i < 1500; ++i) calls.push_back(proxy.EchoAsync(Text(std::to_string(i))));
  for (int i = 0; i < 1500; ++i) EXPECT_EQ(calls[i].Get()->text(), std::to_string(i));
}

TEST_F(GrpcTest, CarriesMetadataDeadlineAndCancel) {
  Start();
  const std::vector<MetadataEntry> sent = {{"trace", "a b"}, {"key-bin", std::string("\0\xff,", 3)}};
  std::vector<MetadataEntry> received;
  service_->SetHandler([&](const Request*, Response*, RpcContext* context) {
    EXPECT_EQ(context->metadata(), sent);
    EXPECT_LE(context->GetClientDeadline() - context->GetTimeReceived(), 101s);
    EXPECT_GE(context->GetClientDeadline() - context->GetTimeReceived(), 70s);
    EXPECT_EQ(context->remote_user().username(), "anonymous");
    for (const auto& [key, value] : sent) EXPECT_TRUE(Succeeded(context->SetResponseMetadata(key, value)));
    context->RespondSuccess();
  });
  EXPECT_TRUE(Succeeded(Proxy().Run({}, {.timeout = 100s, .metadata = sent, .response_metadata = &received})));
  EXPECT_EQ(received, sent);

  PendingCall<Response> call = Proxy().HoldAsync({});
  const CallHandle held = service_->held.Pop();
  call.Cancel();
  const Status cancelled = call.Get().status();
  EXPECT_TRUE(Failed(cancelled, StatusCode::kAborted, Execution::kMayHaveRun));
  EXPECT_EQ(GrpcCodeOf(cancelled), GrpcCode::kCancelled);
  WaitUntil("the cancel arrives", [&] { return held->caller_status().IsAborted(); });
}

TEST_F(GrpcTest, AnyMetadataThatCameCanBeSentBack) {
  Start();
  service_->SetHandler([](const Request*, Response*, RpcContext* context) {
    EXPECT_TRUE(Succeeded(SendResponseHeaders(context, context->metadata())));
    context->RespondSuccess();
  });
  const RawSocket peer = RawSocket::Connected(server_->address());
  peer.Send(
      "POST /krpc.test.TestService/Run HTTP/1.0\r\nConnection: keep-alive\r\nContent-Type: application/proto\r\n"
      "Name: Zoë\r\nA+B: c\r\n\r\n");
  EXPECT_THAT(peer.ReceiveUntilClosed(), testing::HasSubstr("name: Zo%C3%AB\r\n"));
}

TEST_F(GrpcTest, HeadersGoOnceAndAheadOfTheAnswer) {
  Start();
  const std::vector<MetadataEntry> headers = {{"early", "1"}};
  service_->SetHandler([&](const Request*, Response*, RpcContext* context) {
    EXPECT_TRUE(Succeeded(SendResponseHeaders(context, headers)));
    EXPECT_TRUE(Failed(SendResponseHeaders(context, headers), StatusCode::kIllegalState, "once"));
    EXPECT_TRUE(Succeeded(context->SetResponseMetadata("late", "2")));
    context->RespondFailure(Status::NotFound("it"));
  });
  for (const char* scheme : {"", "grpc://"}) {
    std::vector<MetadataEntry> received;
    const Status status = TestServiceProxy(client_, At(scheme)).Run({}, {.response_metadata = &received}).status();
    EXPECT_EQ(GrpcCodeOf(status), GrpcCode::kNotFound);
    EXPECT_EQ(received, (std::vector<MetadataEntry>{{"early", "1"}, {"late", "2"}}));
  }
}

TEST_F(GrpcTest, InterceptorsLimitsAndMetricsApply) {
  const auto guard = [](IncomingCall& call) {
    return call.context.metadata().empty() ? Status() : Status::NotAuthorized("no metadata");
  };
  Start({.max_calls_per_connection = 1, .interceptors = {guard}, .collect_metrics = true});
  const TestServiceProxy proxy(client_, At(), {.single_lane = true});
  const std::vector<MetadataEntry> metadata = {{"a", "b"}};
  EXPECT_TRUE(Failed(proxy.Echo({}, {.metadata = metadata}), RpcErrorCode::kUnauthorized, Execution::kNotRun));
  PendingCall<Response> call = proxy.HoldAsync({});
  const CallHandle held = service_->held.Pop();
  const Status busy = proxy.Echo({}).status();
  EXPECT_TRUE(Failed(busy, RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  EXPECT_EQ(GrpcCodeOf(busy), GrpcCode::kResourceExhausted);
  const ServerStats stats = server_->GetStats();
  ASSERT_EQ(stats.calls_in_flight.size(), 1U);
  EXPECT_EQ(stats.calls_in_flight[0].method, "Hold");
}

TEST_F(GrpcTest, ACallWhoseServerGoesMayHaveRunAndIsNotRetried) {
  Start();
  PendingCall<Response> call = TestServiceProxy(client_, At(), {.retry = RetryPolicy()}).HoldAsync({});
  const CallHandle held = service_->held.Pop();
  server_.reset();
  const Status status = call.Get().status();
  EXPECT_EQ(GrpcCodeOf(status), GrpcCode::kUnavailable);
  EXPECT_EQ(status.execution(), Execution::kMayHaveRun) << status;
}

TEST_F(GrpcTest, AnUploadThatIsRefusedDoesNotSayThatItRan) {
  Server empty;
  AddHttp(empty);
  AddHttp(client_);
  ASSERT_TRUE(Succeeded(empty.Start("127.0.0.1:0")));
  auto sum = probe::StreamsProxy(client_, "grpc://" + empty.address().ToString()).Sum();
  EXPECT_TRUE(Failed(sum.Finish(), RpcErrorCode::kNoSuchService, Execution::kMayHaveRun));
}

TEST_F(GrpcTest, CallsKeepTheirOrderWhileTheirCallerIsBeingNamed) {
  Mailbox<std::string> arrived;
  service_->SetHandler([&](const Request* request, Response*, RpcContext* context) {
    arrived.Push(request->text());
    context->RespondSuccess();
  });
  Server server;
  server.AddService(service_, {.dispatch = Dispatch::kInline});
  AddHttp(server);
  AddHttp(client_);
  const std::string address = "unix:@krpc-order-" + std::to_string(getpid());
  ASSERT_TRUE(Succeeded(server.Start(address)));
  const TestServiceProxy proxy(client_, "grpc://" + address);
  std::vector<PendingCall<Response>> calls;
  calls.reserve(100);
  for (int i = 0; i < 100; ++i) calls.push_back(proxy.RunAsync(Text(std::to_string(i))));
  for (int i = 0; i < 100; ++i) ASSERT_EQ(arrived.Pop(), std::to_string(i));
}

TEST_F(GrpcTest, AWatchOfHealthHearsEachChangeAndTheEnd) {
  std::atomic<bool> is_well = true;
  Server server;
  AddHealthService(server, {.check = [&](const std::string&) { return is_well ? Status() : Status::IOError("disk"); }});
  AddHttp(server);
  AddHttp(client_);
  ASSERT_TRUE(Succeeded(server.Start("127.0.0.1:0")));
  const internal::Channel health(client_, "grpc://" + server.address().ToString(), {}, "grpc.health.v1.Health");
  // On the wire, a Number is a HealthCheckResponse.
  auto watch = health.Open<Reader<Number>>("Watch", internal::Streaming::kResponses, Request(), {.timeout = kPatience});
  EXPECT_EQ(watch.Next()->value().value(), 1);
  is_well = false;
  EXPECT_EQ(watch.Next()->value().value(), 2);
  EXPECT_TRUE(server.Shutdown());
  EXPECT_EQ(GrpcCodeOf(watch.Next().status()), GrpcCode::kUnavailable);
}

TEST_F(GrpcTest, ErrorsKeepTheirCodeTextAndDetails) {
  Start();
  for (int code = 1; code <= 16; ++code) {
    service_->SetHandler([code](const Request*, Response*, RpcContext* context) {
      RespondGrpcError(context, static_cast<GrpcCode>(code), " 100% ☺\n");
    });
    for (const char* scheme : {"", "grpc://"}) {
      const Status status = TestServiceProxy(client_, At(scheme)).Run({}).status();
      EXPECT_EQ(GrpcCodeOf(status), static_cast<GrpcCode>(code));
      EXPECT_EQ(status.execution(), Execution::kRan);
      EXPECT_EQ(status.remote_error()->cause().message(), " 100% ☺\n");
    }
  }
  service_->SetHandler([](const Request*, Response*, RpcContext* context) {
    Details details;
    details.set_value(7);
    context->RespondApplicationError(Details::details.number(), "no", details);
  });
  EXPECT_EQ(Proxy().Run({}).status().remote_error()->GetExtension(Details::details).value(), 7);

  service_->SetAuthorizer([](const Request&, RpcContext*) { return false; });
  const Status denied = Proxy().Guarded({}).status();
  EXPECT_TRUE(Failed(denied, RpcErrorCode::kUnauthorized, Execution::kNotRun));
  EXPECT_EQ(GrpcCodeOf(denied), GrpcCode::kPermissionDenied);
}

TEST_F(GrpcTest, WhatGrpcCannotCarryIsAnError) {
  Start({.max_frame_bytes = 10'000});
  const std::vector sidecars{Sidecar::FromString("x")};
  const std::vector<MetadataEntry> metadata{{"key", "two\nlines"}};
  EXPECT_TRUE(Failed(Proxy().Echo({}, {.sidecars = sidecars}), StatusCode::kNotSupported, Execution::kNotRun));
  EXPECT_TRUE(Failed(Proxy().Echo({}, {.metadata = metadata}), StatusCode::kInvalidArgument, "-bin"));
  EXPECT_TRUE(Failed(TestServiceProxy(client_, At(), {.retry = RetryPolicy()}).Once({}), StatusCode::kNotSupported,
                     Execution::kNotRun, "request id"));
  EXPECT_TRUE(
      Failed(Proxy().Echo(Text(Pattern(3'000'000))), RpcErrorCode::kInvalidRequest, Execution::kNotRun, "10000"));

  service_->SetHandler([&](const Request*, Response*, RpcContext* context) {
    EXPECT_TRUE(Succeeded(context->AddOutboundSidecar(sidecars[0])));
    context->RespondSuccess();
  });
  EXPECT_TRUE(Failed(Proxy().Run({}), RpcErrorCode::kApplication, Execution::kRan, "sidecars"));
  EXPECT_TRUE(Failed(StreamsProxy().Count(UpTo(-1)).Next(), StatusCode::kRemoteError, "sidecars"));
  auto sum = StreamsProxy().Sum();
  std::ignore = sum.Write(Of(1), sidecars);
  EXPECT_TRUE(Failed(sum.Finish(), StatusCode::kNotSupported, "sidecars"));

  Client plain;
  EXPECT_TRUE(Failed(TestServiceProxy(plain, At()).Echo({}), StatusCode::kNotSupported, Execution::kNotRun, "AddHttp"));
  EXPECT_TRUE(Failed(Server().Bind("grpc://127.0.0.1:0"), StatusCode::kInvalidArgument, "AddHttp"));
}

TEST_F(GrpcTest, StreamsEachWay) {
  Start();
  constexpr int64_t kLast = 30'000;
  Reader<Number> numbers = StreamsProxy().Count(UpTo(kLast, "enough"));
  EXPECT_TRUE(Failed(ReadNumbers(numbers, kLast), RpcErrorCode::kApplication, Execution::kRan, "enough"));
  numbers = StreamsProxy().Count(UpTo(0));
  EXPECT_TRUE(Succeeded(ReadNumbers(numbers, 0)));

  auto sum = StreamsProxy().Sum();
  for (int64_t i = 1; i <= kLast; ++i) ASSERT_TRUE(Succeeded(sum.Write(Of(i))));
  EXPECT_EQ(sum.Finish()->value(), kLast * (kLast + 1) / 2);

  auto mirror = StreamsProxy().Mirror();
  for (int64_t i = 1; i <= 3; ++i) {
    ASSERT_TRUE(Succeeded(mirror.writer.Write(Of(i))));
    EXPECT_EQ(mirror.reader.Next()->value().value(), i);
  }
  mirror.writer.Close();
  EXPECT_TRUE(Succeeded(ReadNumbers(mirror.reader, 0)));
}

TEST_F(GrpcTest, AStreamThatIsNotReadHoldsUpOnlyItsWriter) {
  Start();
  Reader<Number> endless = StreamsProxy().Count(UpTo(INT64_MAX));
  ASSERT_TRUE(Succeeded(endless.Next()));
  EXPECT_TRUE(Succeeded(Proxy().Echo({})));
  endless.Cancel();
  EXPECT_FALSE(streams_->counted.Pop().ok());
}

TEST_F(GrpcTest, AStreamThatCameWholeOutlastsItsServer) {
  Start();
  Reader<Number> numbers = StreamsProxy().Count(UpTo(30'000));
  EXPECT_TRUE(Succeeded(streams_->counted.Pop()));
  EXPECT_TRUE(server_->Shutdown());
  EXPECT_TRUE(Succeeded(ReadNumbers(numbers, 30'000)));
}

TEST_F(GrpcTest, ADrainAnswersWhatItTookAndSendsTheRestElsewhere) {
  Start();
  Server other;
  other.AddService(std::make_shared<ScriptedService>());
  AddHttp(other);
  ASSERT_TRUE(Succeeded(other.Start("127.0.0.1:0")));
  PendingCall<Response> call = Proxy().HoldAsync({});
  CallHandle held = service_->held.Pop();
  std::jthread drain([this] { EXPECT_TRUE(server_->Shutdown()); });
  WaitUntil("the drain begins", [this] { return server_->state() == ServerState::kStopping; });
  const TestServiceProxy both(client_, At() + ",grpc://localhost:" + std::to_string(other.port()));
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(Succeeded(both.Echo({})));
  held->RespondSuccess();
  held = {};
  EXPECT_TRUE(Succeeded(call.Get()));
  drain.join();
  EXPECT_TRUE(Failed(Proxy().Echo({}), StatusCode::kNetworkError, Execution::kNotRun));
}

TEST_F(GrpcTest, ACallerIsKnownByItsCertificateOrItsToken) {
  const Workshop files;
  for (const char* arguments : {"ca /CN=ca", "rogue /CN=rogue", "server /CN=s ca subjectAltName=IP:127.0.0.1",
                                "ann /UID=ann ca", "eve /UID=ann rogue"}) {
    files.MakeCertificate(arguments);
  }
  const auto tls = [&](const std::string& name) {
    return TlsOptions{files.Path(name + ".pem"), files.Path(name + ".key"), files.Path("ca.pem")};
  };
  Start({.security = {.tls = tls("server"), .jwts = std::make_shared<NamedByToken>()}});
  service_->SetHandler([](const Request*, Response* response, RpcContext* context) {
    EXPECT_TRUE(context->is_confidential());
    EXPECT_THAT(context->metadata(), testing::IsEmpty());
    response->set_text(context->remote_user().username());
    context->RespondSuccess();
  });
  const auto call = [&](const ClientSecurity& security, const char* scheme = "grpcs://", const char* name = "") {
    Client client({.security = security});
    AddHttp(client);
    return TestServiceProxy(client, At(scheme), {.server_name = name}).Run({});
  };
  const auto is_unproven = [](const Result<Response>& outcome, const char* words) {
    return Failed(outcome, RpcErrorCode::kInvalidAuthenticationToken, Execution::kNotRun, words);
  };
  const TlsOptions verifying{.ca_file = files.Path("ca.pem")};
  EXPECT_EQ(call({.tls = tls("ann")})->text(), "ann");
  EXPECT_EQ(call({.tls = verifying, .jwt = [] { return Result(std::string("bob")); }})->text(), "bob");
  EXPECT_TRUE(is_unproven(call({.tls = tls("eve")}), "not trusted"));
  EXPECT_TRUE(is_unproven(call({.tls = verifying}), "requires authentication"));
  EXPECT_TRUE(is_unproven(call({}, "grpc://"), "requires authentication"));
  EXPECT_TRUE(Failed(call({.tls = verifying}, "grpc://"), StatusCode::kNotAuthorized, "grpcs://"));
  EXPECT_TRUE(Failed(call({.tls = {.ca_file = files.Path("rogue.pem")}}), StatusCode::kNotAuthorized, "not trusted"));
  EXPECT_TRUE(Failed(call({.tls = verifying}, "grpcs://", "other.test"), StatusCode::kNotAuthorized, "not trusted"));

  // As through a proxy: one connection, and a user for each call.
  const auto call_with = [&](const std::string& token, const char* scheme = "grpcs://") {
    const std::vector<MetadataEntry> metadata{{"authorization", "Bearer " + token}};
    return TestServiceProxy(client_, At(scheme), {.single_lane = true}).Run({}, {.metadata = metadata});
  };
  for (const char* user : {"cy", "di", "cy"}) EXPECT_EQ(call_with(user)->text(), user);
  EXPECT_TRUE(is_unproven(call_with("forged"), "bad signature"));
  EXPECT_TRUE(is_unproven(call_with("cy", "grpc://"), "over TLS"));
  EXPECT_EQ(service_->runs, 5);
}

}  // namespace
}  // namespace krpc::test
