#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "support/events.h"
#include "test_service.service.h"

namespace krpc::test {

// Does what the comments in test_service.proto say, and supports feature 1.
class ScriptedService final : public TestServiceIf {
 public:
  using Handler = std::function<void(const Request*, Response*, RpcContext*)>;
  using Authorizer = std::function<bool(const Request&, RpcContext*)>;

  void SetHandler(Handler handler);
  void SetAuthorizer(Authorizer authorizer);

  void Echo(const Request* request, Response* response, RpcContext* context) override;
  void Ping(const Request* request, Response* response, RpcContext* context) override;
  void Hold(const Request* request, Response* response, RpcContext* context) override;
  void Block(const Request* request, Response* response, RpcContext* context) override;
  void Urgent(const Request* request, Response* response, RpcContext* context) override;
  void Run(const Request* request, Response* response, RpcContext* context) override;
  void Idempotent(const Request* request, Response* response, RpcContext* context) override;
  void Once(const Request* request, Response* response, RpcContext* context) override;
  void Guarded(const Request* request, Response* response, RpcContext* context) override;
  void Validate(const Strict* request, Strict* response, RpcContext* context) override;
  bool Authorize(const google::protobuf::Message* request, google::protobuf::Message* response,
                 RpcContext* context) override;
  bool SupportsFeature(uint32_t feature) const override { return feature == 1; }
  void Shutdown() override {
    ++shutdowns;
    if (on_shutdown) on_shutdown();
  }

  Mailbox<CallHandle> held;
  Mailbox<std::string> started;
  Gate gate;
  std::atomic<int> runs = 0;  // Of the test's own handler.
  std::atomic<int> shutdowns = 0;
  std::function<void()> on_shutdown;

 private:
  std::mutex mutex_;
  Handler handler_;
  Authorizer authorizer_;
};

}  // namespace krpc::test
