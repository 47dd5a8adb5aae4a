#include <gmock/gmock.h>
#include <krpc/health.h>
#include <krpc/health/health.proxy.h>
#include <krpc/task.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using ExceptionTextTest = RpcTest;

[[noreturn]] void ThrowSecret() { throw std::runtime_error("password\nforged line"); }

Task<Status> ThrowSecretLater() {
  ThrowSecret();
  co_return Status::OK();
}

// One test, since the flood at its end silences the process's log of exceptions.
TEST_F(ExceptionTextTest, ItGoesToTheLogAndToNoCallerAndCannotFillTheLog) {
  server_options_.interceptors = {[](IncomingCall& call) {
    if (call.context.method_name() == "Echo") ThrowSecret();
    return Status::OK();
  }};
  server_ = NewServer();
  AddHealthService(*server_, {.check = [](const std::string& /*service*/) -> Status { ThrowSecret(); }});
  ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
  StartClient(server_->address());
  service_->SetAuthorizer([](const Request&, RpcContext*) -> bool { ThrowSecret(); });
  service_->SetHandler([](const Request* request, Response*, RpcContext* context) {
    request->text() == "coroutine" ? context->TakeHandle().Run(ThrowSecretLater()) : ThrowSecret();
  });

  const std::function<Status()> calls[] = {
      [&] { return proxy_->Run(Text()).status(); }, [&] { return proxy_->Run(Text("coroutine")).status(); },
      [&] { return proxy_->Guarded(Text()).status(); }, [&] { return proxy_->Echo(Text()).status(); },
      [&] { return health::HealthServiceProxy(*client_, server_->address()).Check({}).status(); }};
  for (const auto& call : calls) {
    testing::internal::CaptureStderr();
    const Status status = call();
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr(R"(threw "password\x0aforged line")"));
    EXPECT_TRUE(Failed(status, StatusCode::kRemoteError, "in the server's log"));
    EXPECT_THAT(status.ToString(), testing::Not(testing::HasSubstr("password")));
  }

  testing::internal::CaptureStderr();
  for (int i = 0; i < 1000; ++i) EXPECT_FALSE(calls[0]().ok());
  EXPECT_LT(std::ranges::count(testing::internal::GetCapturedStderr(), '\n'), 500);
}

}  // namespace
}  // namespace krpc::test
