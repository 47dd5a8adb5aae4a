// The ways to make a call, as docs/rpc/calling.md shows them.

#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/task.h>

#include <chrono>
#include <future>
#include <iostream>
#include <memory>
#include <stop_token>
#include <vector>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

using namespace std::chrono_literals;

// Also sends back the sidecars that it gets.
class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    for (int i = 0; i < context->inbound_sidecar_count(); ++i) {
      const krpc::Status added = context->AddOutboundSidecar(*context->GetInboundSidecar(i));
      if (!added.ok()) return context->RespondFailure(added);
    }
    response->set_sum(request->x() + request->y());
    context->RespondSuccess();
  }
};

bool Blocking(const demo::CalculatorServiceProxy& proxy, const demo::AddRequest& request) {
  krpc::Result<demo::AddResponse> reply = proxy.Add(request, {.timeout = 2s});
  if (!reply.ok()) {
    std::cerr << reply.status() << " (" << reply.status().execution() << ")\n";
    return false;
  }
  return reply->sum() == 5;
}

krpc::Task<bool> InParallel(const demo::CalculatorServiceProxy& proxy, demo::AddRequest request) {
  krpc::PendingCall<demo::AddResponse> first = proxy.AddAsync(request);  // Both are now on their way.
  krpc::PendingCall<demo::AddResponse> second = proxy.AddAsync(request);
  const krpc::Result<demo::AddResponse> one = co_await first;
  const krpc::Result<demo::AddResponse> two = co_await second;
  co_return one.ok() && two.ok() && one->sum() == two->sum();
}

bool WithController(const demo::CalculatorServiceProxy& proxy, const demo::AddRequest& request) {
  std::promise<void> done;
  demo::AddResponse response;
  krpc::RpcController controller;
  controller.set_timeout(2s);
  proxy.AddAsync(request, &response, &controller, [&done] { done.set_value(); });
  done.get_future().wait();
  return controller.status().ok() && response.sum() == 5;
}

bool Cancelled(const demo::CalculatorServiceProxy& proxy, const demo::AddRequest& request) {
  std::stop_source query;
  const std::stop_token token = query.get_token();
  query.request_stop();  // From any thread, before or during the calls that have the token.
  return proxy.Add(request, {.stop_token = &token}).status().IsAborted();
}

bool WithSidecars(const demo::CalculatorServiceProxy& proxy, const demo::AddRequest& request) {
  const auto rows = std::make_shared<std::vector<int64_t>>(100'000, 7);
  const std::vector sent{krpc::Sidecar::Share(rows, rows->data(), rows->size() * sizeof(int64_t))};
  std::vector<krpc::Sidecar> received;
  const auto reply = proxy.Add(request, {.sidecars = sent, .response_sidecars = &received});
  return reply.ok() && received.size() == 1 && received[0].view() == sent[0].view();
}

}  // namespace

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Calculator>());
  if (!server.Start("127.0.0.1:0").ok()) return 1;

  krpc::Client client;
  const demo::CalculatorServiceProxy proxy(client, server.address(), {.plane = "control"});
  const demo::CalculatorServiceProxy patient(client, server.address(), {.retry = krpc::RetryPolicy{.max_attempts = 5}});
  demo::AddRequest request;
  request.set_x(2);
  request.set_y(3);
  const bool passed = Blocking(patient, request) && krpc::SyncWait(InParallel(proxy, request)) &&
                      WithController(proxy, request) && Cancelled(proxy, request) && WithSidecars(proxy, request);
  return passed ? 0 : 1;
}
