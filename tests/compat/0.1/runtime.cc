// Calling, serving, errors, threads, interceptors and security. Options are set in the order of their fields.
#include <gtest/gtest.h>
#include <krpc/call_options.h>
#include <krpc/client.h>
#include <krpc/fwd.h>
#include <krpc/jwt.h>
#include <krpc/proxy.h>
#include <krpc/security.h>
#include <krpc/server.h>
#include <krpc/signed_token.h>
#include <krpc/task.h>
#include <krpc/version.h>

#include <chrono>
#include <concepts>
#include <future>
#include <memory>
#include <sstream>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "store.proxy.h"
#include "store.service.h"

#if KRPC_VERSION < 1'000
#error "This program needs release 0.1."
#endif

namespace compat::runtime {

using namespace std::chrono_literals;
using krpc::RpcErrorCode;
using krpc::Sidecar;
using krpc::Status;

Entry Text(const std::string& text) {
  Entry entry;
  entry.set_text(text);
  return entry;
}

struct Store final : StoreIf {
  void Echo(const Entry* request, Entry* response, krpc::RpcContext* context) override {
    EXPECT_TRUE(context->remote_user().username() == "ann" && context->is_confidential());
    EXPECT_TRUE(context->remote_user().authenticated_by() == context->remote_user().UNAUTHENTICATED);
    EXPECT_TRUE(!context->remote_user().principal() && context->remote_address().port() != 0);
    EXPECT_TRUE(context->caller_status().ok() && !context->stop_token().stop_requested());
    EXPECT_TRUE(context->GetClientDeadline() > std::chrono::steady_clock::now());
    context->Trace("echoing");
    for (int i = 0; i < context->inbound_sidecar_count(); ++i) {
      EXPECT_TRUE(context->AddOutboundSidecar(*context->GetInboundSidecar(i)).ok());
    }
    *response = *request;
    context->RespondSuccess();
  }

  // Answers in the way that the request names.
  void delete_(const Entry* request, Entry* /*response*/, krpc::RpcContext* context) override {
    const std::string& way = request->text();
    if (way == "failure") return context->RespondFailure(Status::NotFound("absent"));
    if (way == "details") return context->RespondApplicationError(100, "see details", *request);
    if (way == "refusal") return context->RespondRpcFailure(RpcErrorCode::kUnauthorized, Status::NotAuthorized("no"));
    if (way == "task") return context->TakeHandle().Run([]() -> krpc::Task<Status> { co_return Status::OK(); });
    const krpc::CallHandle handle = context->TakeHandle();
    handle->RespondSuccess();
  }

  bool SupportsFeature(uint32_t feature) const override { return feature == 7; }
  void Shutdown() override { stopped = true; }

  bool stopped = false;
};

Status AddSpan(krpc::OutgoingCall& call) {
  call.metadata.push_back(krpc::MetadataEntry{"span", "1"});
  call.observers.emplace_back([](const Status& outcome) { EXPECT_FALSE(outcome.IsTimedOut()); });
  return Status::OK();
}

Status CheckSpan(krpc::IncomingCall& call) {
  return krpc::FindMetadata(call.context.metadata(), "span") ? Status::OK() : Status::InvalidArgument("no span");
}

krpc::Task<bool> Await(krpc::IoThreads& io, const StoreProxy& proxy, Entry request) {
  const Status slept = co_await io.SleepFor(1ms);
  const krpc::Result<Entry> reply = co_await proxy.EchoAsync(request, {.timeout = krpc::kNoTimeout});
  co_return slept.ok() && reply->text() == request.text();
}

void CallInEachForm(krpc::IoThreads& io, const StoreProxy& proxy) {
  const auto bytes = std::make_shared<std::string>("abc");
  const std::vector sent{Sidecar::FromString("beside"), Sidecar::Share(bytes, bytes->data(), 3),
                         Sidecar::Wrap(bytes->data(), 2, [bytes] {}), Sidecar::Borrow(bytes->data(), 1)};
  std::vector<Sidecar> received;
  const std::vector metadata{krpc::MetadataEntry{"key", "value"}};
  std::stop_source stop;
  const std::stop_token token = stop.get_token();
  const krpc::CallOptions options{.timeout = 60s,
                                  .deadline = krpc::TimePoint::clock::now() + 60s,
                                  .sidecars = sent,
                                  .response_sidecars = &received,
                                  .metadata = metadata,
                                  .stop_token = &token,
                                  .executor = nullptr};
  EXPECT_TRUE(proxy.Echo(Text("a"), options)->text() == "a" && received.at(2).view() == "ab");
  stop.request_stop();
  EXPECT_TRUE(proxy.Echo({}, options).status().IsAborted());

  EXPECT_TRUE(krpc::SyncWait(Await(io, proxy, Text("b"))));
  krpc::PendingCall<Entry> pending = proxy.EchoAsync(Text("c"));
  EXPECT_TRUE(pending.Get()->text() == "c");
  pending.Cancel();
  const auto answered = std::make_shared<std::promise<bool>>();
  proxy.EchoAsync({}).Then([answered](const krpc::Result<Entry>& reply) { answered->set_value(reply.ok()); });
  EXPECT_TRUE(answered->get_future().get());

  Entry response;
  krpc::RpcController controller;
  controller.set_timeout(60s);
  const auto done = std::make_shared<std::promise<void>>();
  proxy.EchoAsync(Text("d"), &response, &controller, [done] { done->set_value(); });
  done->get_future().wait();
  EXPECT_TRUE(controller.status().ok() && response.text() == "d");
  controller.Cancel();
}

void GetEachAnswer(const StoreProxy& proxy) {
  EXPECT_TRUE(proxy.deleteAsync(Text("task")).Get().ok() && proxy.delete_(Text("handle")).ok());
  const Status failure = proxy.delete_(Text("failure")).status();
  EXPECT_TRUE(failure.IsRemoteError() && failure.remote_error()->code() == RpcErrorCode::kApplication);
  EXPECT_TRUE(failure.remote_error()->cause().code() == Status::NotFound("").code());
  EXPECT_TRUE(failure.remote_error()->cause().message() == "absent");
  EXPECT_TRUE(failure.remote_error()->unsupported_feature_flags().empty());
  Entry details;
  EXPECT_TRUE(proxy.delete_(Text("details")).status().remote_error()->GetDetails(100, &details).ok());
  EXPECT_TRUE(details.text() == "details");

  using Execution = decltype(failure.execution());
  using enum Execution;
  EXPECT_TRUE(failure.execution() == kRan && kRan != kMayHaveRun);
  EXPECT_TRUE(proxy.delete_(Text("refusal")).status().execution() == kNotRun);
}

TEST(Runtime, ServesAndCalls) {
  const auto io = std::make_shared<krpc::IoThreads>(krpc::IoOptions{.threads = 1});
  krpc::ServerOptions options{.security = {.encrypt_loopback = true},
                              .io_threads = io,
                              .max_frame_bytes = 1 << 20,
                              .max_memory_bytes = 64 << 20,
                              .max_memory_bytes_per_connection = 16 << 20,
                              .max_unsent_bytes_per_connection = 4 << 20,
                              .max_calls_per_connection = 100,
                              .max_connections = 100,
                              .handshake_timeout = 60s,
                              .stall_timeout = 60s,
                              .tcp_keepalive = 10s,
                              .result_tracker = {.result_lifetime = 1min, .client_lifetime = 2min},
                              .interceptors = {CheckSpan},
                              .slow_calls = {.threshold = 1s, .kept_per_method = 2, .sampling_interval = 1s}};
  krpc::Server server(options);
  krpc::ServiceOptions limits{.dispatch = krpc::Dispatch::kAdaptive, .threads = 2, .max_queued_calls = 10};
  limits.methods["Echo"] = {
      .dispatch = krpc::Dispatch::kWorkers, .priority = 1, .reserved_calls = 2, .reserved_bytes = 4096};
  limits.methods["delete"] = krpc::MethodOptions{.dispatch = krpc::Dispatch::kInline};
  const auto store = std::make_shared<Store>();
  server.AddService(store, limits);
  ASSERT_TRUE(server.Bind("127.0.0.1:0").ok() && server.Start().ok() && server.ReloadCertificates().ok());

  krpc::Client client(krpc::ClientOptions{.user = "ann",
                                          .io_threads = io,
                                          .connect_timeout = 60s,
                                          .max_frame_bytes = 1 << 20,
                                          .tcp_keepalive = 10s,
                                          .interceptors = {AddSpan}});
  EXPECT_TRUE(client.ReloadCertificates().ok() && client.io_threads() == io);
  const krpc::RetryPolicy retry{.max_attempts = 2, .attempt_timeout = 60s};
  const StoreProxy proxy(client, "127.0.0.1:" + std::to_string(server.port()),
                         krpc::ProxyOptions{.plane = "bulk", .server_name = "localhost", .retry = retry});
  CallInEachForm(*io, proxy);
  GetEachAnswer(proxy);
  EXPECT_TRUE(server.Shutdown(60s) && store->stopped);
}

krpc::Task<> Fulfil(std::shared_ptr<std::promise<void>> promise) {
  promise->set_value();
  co_return;
}

TEST(Runtime, RunsTimersAndTasks) {
  krpc::IoThreads io({.busy_poll = krpc::Duration::zero()});
  const auto ran = std::make_shared<std::promise<void>>();
  io.RunAfter(1ms, [ran] { krpc::Spawn(Fulfil(ran)); });
  EXPECT_TRUE(ran->get_future().wait_for(60s) == std::future_status::ready);
}

Status PassOn(const Status& status) {
  KRPC_RETURN_IF_ERROR(status);
  return {};
}

TEST(Runtime, HasEachKindOfStatus) {
  for (const Status& status :
       {Status::Aborted("why"), Status::Corruption("why"), Status::IllegalState("why"), Status::InvalidArgument("why"),
        Status::IOError("why"), Status::NetworkError("why"), Status::NotAuthorized("why"), Status::NotFound("why"),
        Status::NotSupported("why"), Status::RuntimeError("why"), Status::ServiceUnavailable("why"),
        Status::TimedOut("why")}) {
    std::ostringstream text;
    text << PassOn(status) << status.execution();
    EXPECT_TRUE(!status.ok() && text.str().starts_with(status.ToString()));
  }
  using enum RpcErrorCode;
  std::vector<int> numbers;
  for (const RpcErrorCode code : {kNone, kApplication, kNoSuchMethod, kNoSuchService, kServerTooBusy, kInvalidRequest,
                                  kRequestStale, kUnavailable, kServerShuttingDown, kUnauthorized,
                                  kInvalidAuthenticationToken, kInvalidAuthorizationToken, kInvalidJwt}) {
    numbers.push_back(static_cast<int>(code));
  }
  EXPECT_TRUE((numbers == std::vector{0, 1, 2, 3, 4, 5, 6, 7, 11, 15, 16, 17, 18}));
}

struct OwnTokens final : krpc::Authenticator {
  krpc::Result<std::string> Authenticate(std::string_view token) override { return std::string(token); }
};
static_assert(std::derived_from<krpc::JwtVerifier, krpc::Authenticator>);

TEST(Runtime, ReportsMistakesInSecuritySettings) {
  krpc::ServerOptions server;
  server.security = {.encryption = krpc::Requirement::kRequired,
                     .authentication = krpc::Requirement::kRequired,
                     .tls = {.certificate_file = "absent.pem", .key_file = "absent.key", .ca_file = "absent.pem"},
                     .keytab_file = "absent.keytab",
                     .kerberos_service = "kudu",
                     .signed_tokens = std::make_shared<krpc::TokenVerifier>(),
                     .jwts = std::make_shared<OwnTokens>(),
                     .trusted_subnets = std::vector<std::string>{"127.0.0.0/8"}};
  EXPECT_FALSE(krpc::Server(server).Start("127.0.0.1:0").ok());

  const krpc::TokenSource source = []() -> krpc::Result<std::string> { return std::string("token"); };
  krpc::ClientOptions options;
  options.security = {.encryption = krpc::Requirement::kDisabled,
                      .authentication = krpc::Requirement::kOptional,
                      .tls = {.ca_file = "absent.pem",
                              .min_version = server.security.tls.min_version,
                              .tls13_suites = "TLS_AES_256_GCM_SHA384",
                              .tls12_ciphers = "ECDHE+AESGCM"},
                      .check_server_name = true,
                      .keytab_file = "",
                      .kerberos_service = "kudu",
                      .signed_token = source,
                      .jwt = source};
  krpc::Client client(options);
  EXPECT_FALSE(StoreProxy(client, "unix:@krpc-compat-unserved").Echo({}).ok());
  EXPECT_FALSE(krpc::SignToken("erin", std::chrono::system_clock::now(), "not a key", 7).ok());
}

}  // namespace compat::runtime
