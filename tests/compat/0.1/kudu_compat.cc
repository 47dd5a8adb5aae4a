// A service and its caller as Kudu's users write them, with Kudu's schema options and form of the CMake function.
#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/redact.h>
#include <krpc/server.h>
#include <kudu/rpc/rpc_context.h>

#include <atomic>
#include <memory>
#include <string>

#include "kudu_compat.proxy.h"
#include "kudu_compat.service.h"

namespace compat::kudu_style {

class CounterService final : public CounterServiceIf {
 public:
  bool AuthorizeNobody(const google::protobuf::Message* /*request*/, google::protobuf::Message* /*response*/,
                       kudu::rpc::RpcContext* context) override {
    context->RespondRpcFailure(krpc::RpcErrorCode::kUnauthorized, krpc::Status::NotAuthorized("nobody may"));
    return false;
  }

  void Count(const CountPB* request, CountPB* response, kudu::rpc::RpcContext* context) override {
    if (request->count() > 10) {
      LimitErrorPB error;
      error.set_limit(10);
      return context->RespondApplicationError(LimitErrorPB::limit_error.number(), "too many", error);
    }
    response->set_count(count_ += request->count());
    context->RespondSuccess();
  }

  void Clear(const CountPB* /*request*/, CountPB* /*response*/, kudu::rpc::RpcContext* context) override {
    context->RespondSuccess();
  }

 private:
  std::atomic<int> count_ = 0;
};

TEST(KuduStyle, ServesAndCalls) {
  krpc::Server server;
  server.AddService(std::make_shared<CounterService>());
  EXPECT_TRUE(server.Start("127.0.0.1:0").ok());
  krpc::Client client;
  const CounterServiceProxy proxy(client, server.address());
  CountPB request;
  CountPB response;

  request.set_count(2);
  krpc::RequestTracker tracker;
  const krpc::RequestId first = tracker.NewRequest();
  for (const krpc::RequestId& attempt : {first, tracker.NextAttempt(first)}) {
    krpc::RpcController controller;
    controller.set_request_id(attempt);
    EXPECT_TRUE(proxy.Count(request, &response, &controller).ok() && response.count() == 2);
  }
  tracker.Finish(first);

  request.set_count(11);
  krpc::RpcController controller;
  EXPECT_TRUE(proxy.Count(request, &response, &controller).IsRemoteError());
  EXPECT_TRUE(controller.error_response()->GetExtension(LimitErrorPB::limit_error).limit() == 10);
  EXPECT_TRUE(controller.error_response()->message() == "too many");

  EXPECT_TRUE(proxy.Clear({}).status().remote_error()->code() == krpc::RpcErrorCode::kUnauthorized);
}

TEST(KuduStyle, Redacts) {
  CountPB secret;
  secret.set_count(42);
  secret.set_password("swordfish");
  const std::string text = krpc::RedactedText(secret);
  EXPECT_TRUE(text.find("42") != std::string::npos && text.find("swordfish") == std::string::npos);
}

}  // namespace compat::kudu_style
