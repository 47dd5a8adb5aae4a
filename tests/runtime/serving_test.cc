#include <pwd.h>
#include <unistd.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using ServingTest = RpcTest;

TEST_F(ServingTest, CallsAreUnavailableBetweenBindAndStart) {
  server_ = NewServer();
  ASSERT_TRUE(Succeeded(server_->Bind("127.0.0.1:0")));
  StartClient({"127.0.0.1", server_->port()});
  EXPECT_TRUE(Failed(proxy_->Echo(Text()), RpcErrorCode::kUnavailable, Execution::kNotRun));
  ASSERT_TRUE(Succeeded(server_->Start()));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text())));
  EXPECT_TRUE(Failed(server_->Start(), StatusCode::kIllegalState, "started"));
}

TEST_F(ServingTest, StartReportsEachMistake) {
  EXPECT_TRUE(Failed(NewServer()->Start(), StatusCode::kIllegalState, "no address"));
  server_ = NewServer();
  server_->AddService(service_);
  EXPECT_TRUE(Failed(server_->Start("127.0.0.1:0"), StatusCode::kAlreadyPresent, "krpc.test.TestService"));
  server_ = NewServer();
  server_->AddService(nullptr);
  EXPECT_TRUE(Failed(server_->Start("127.0.0.1:0"), StatusCode::kInvalidArgument, "null"));

  const ServerOptions good = server_options_;
  const auto expect_refused = [&](std::string_view words) {
    EXPECT_TRUE(Failed(NewServer()->Start("127.0.0.1:0"), StatusCode::kInvalidArgument, words));
    server_options_ = good;
    service_options_ = {};
  };
  service_options_.methods["Ecko"].priority = 1;
  expect_refused("Ecko");
  service_options_.threads = -1;
  expect_refused("threads");
  server_options_.max_frame_bytes = size_t{1} << 31;
  expect_refused("max_frame_bytes");
  server_options_.handshake_timeout = 0s;
  expect_refused("handshake_timeout");
  server_options_.max_connections = 0;
  expect_refused("max_connections");
  EXPECT_EQ(service_->shutdowns, 0) << "no server was started";
}

TEST_F(ServingTest, TheContextDescribesTheCall) {
  client_options_.user = "alice";
  Start();
  const RequestId id{"sender", 7, 5, 2};
  Call call = proxy_->HoldAsync(Text(), {.request_id = &id});
  const CallHandle handle = service_->held.Pop();
  EXPECT_EQ(handle->service_name(), "krpc.test.TestService");
  EXPECT_EQ(handle->method_name(), "Hold");
  EXPECT_EQ(handle->remote_user().username(), "alice");
  EXPECT_EQ(handle->remote_user().authenticated_by(), RemoteUser::UNAUTHENTICATED);
  EXPECT_EQ(handle->remote_address().host(), "127.0.0.1");
  const RequestId* const got = handle->request_id();
  ASSERT_NE(got, nullptr);
  EXPECT_EQ(got->client_id, "sender");
  EXPECT_EQ(got->seq_no, 7);
  EXPECT_EQ(got->first_incomplete_seq_no, 5);
  EXPECT_EQ(got->attempt_no, 2);
}

TEST_F(ServingTest, TheUserIsTheProcesssByDefault) {
  Start();
  Call call = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  const passwd* const account = getpwuid(geteuid());
  EXPECT_EQ(handle->remote_user().username(), account != nullptr ? account->pw_name : std::to_string(geteuid()));
  EXPECT_EQ(handle->request_id(), nullptr);
}

TEST_F(ServingTest, ACallThatNeedsMissingFeaturesIsToldWhich) {
  Start();
  const std::vector<uint32_t> features{7, 1, 99};
  const Reply refused = proxy_->Run(Text(), {.required_features = features});
  ASSERT_TRUE(Failed(refused, RpcErrorCode::kInvalidRequest, Execution::kNotRun));
  EXPECT_EQ(refused.status().remote_error()->unsupported_feature_flags(), (std::vector<uint32_t>{7, 99}));
  EXPECT_EQ(service_->runs, 0);
  EXPECT_TRUE(Succeeded(proxy_->Run(Text(), {.required_features = std::span(features).subspan(1, 1)})));
}

TEST_F(ServingTest, AuthorizationSeesTheRequestAndDecides) {
  Start();
  service_->SetAuthorizer([](const Request& request, RpcContext* context) {
    if (request.text() == "throw") throw std::runtime_error("no policy");
    if (request.text().starts_with("answer")) context->RespondFailure(Status::NotAuthorized("its own words"));
    return request.text().ends_with("pass");
  });
  EXPECT_TRUE(Failed(proxy_->Guarded(Text("refuse")), RpcErrorCode::kUnauthorized, Execution::kNotRun, "Guarded"));
  EXPECT_TRUE(Failed(proxy_->Guarded(Text("answer")), StatusCode::kRemoteError, "its own words"));
  EXPECT_TRUE(Failed(proxy_->Guarded(Text("answer and pass")), StatusCode::kRemoteError, "its own words"));
  EXPECT_TRUE(Failed(proxy_->Guarded(Text("throw")), StatusCode::kRemoteError, "threw"));
  EXPECT_EQ(service_->runs, 0);
  EXPECT_EQ(TextOf(proxy_->Guarded(Text("pass"))), "pass");
  EXPECT_EQ(TextOf(proxy_->Run(Text("unguarded"))), "unguarded");
}

TEST_F(ServingTest, AuthorizationMayRefuseLaterThroughAHandle) {
  Start();
  service_->SetAuthorizer([this](const Request&, RpcContext* context) {
    service_->held.Push(context->TakeHandle());
    return false;
  });
  Call call = proxy_->GuardedAsync(Text());
  service_->held.Pop()->RespondRpcFailure(RpcErrorCode::kInvalidAuthorizationToken, Status::NotAuthorized("expired"));
  EXPECT_TRUE(Failed(call.Get(), RpcErrorCode::kInvalidAuthorizationToken, Execution::kNotRun, "expired"));
}

}  // namespace
}  // namespace krpc::test
