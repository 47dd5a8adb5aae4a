// A server that passes its calls on to another, as docs/rpc/serving.md shows it.

#include <krpc/client.h>
#include <krpc/server.h>

#include <chrono>
#include <memory>
#include <utility>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

using namespace std::chrono_literals;

class DelayedCalculator final : public demo::CalculatorServiceIf {
 public:
  explicit DelayedCalculator(krpc::IoThreads& io) : io_(io) {}

  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    auto call = std::make_shared<krpc::CallHandle>(context->TakeHandle());  // std::function needs a copyable task.
    io_.RunAfter(1ms, [call, request, response] {
      response->set_sum(request->x() + request->y());
      (*call)->RespondSuccess();
    });
  }

 private:
  krpc::IoThreads& io_;
};

class Forwarder final : public demo::CalculatorServiceIf {
 public:
  explicit Forwarder(demo::CalculatorServiceProxy backend) : backend_(std::move(backend)) {}

  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    context->TakeHandle().Run([=, this]() -> krpc::Task<krpc::Status> {
      auto reply = co_await backend_.AddAsync(*request, {.deadline = context->GetClientDeadline()});
      if (reply.ok()) *response = *reply;
      co_return reply.status();
    });
  }

 private:
  const demo::CalculatorServiceProxy backend_;
};

}  // namespace

int main() {
  const auto io = std::make_shared<krpc::IoThreads>(krpc::IoOptions{.threads = 2});
  krpc::Client client({.io_threads = io});
  krpc::Server server({.io_threads = io});

  krpc::Server backend({.io_threads = io});
  backend.AddService(std::make_shared<DelayedCalculator>(*io));
  if (!backend.Start("127.0.0.1:0").ok()) return 1;
  const auto service = std::make_shared<Forwarder>(demo::CalculatorServiceProxy(client, backend.address()));

  krpc::ServiceOptions options{.threads = 8, .max_queued_calls = 500};
  options.methods["Add"] = {.priority = 1, .reserved_calls = 50};
  server.AddService(service, options);
  if (!server.Bind("127.0.0.1:0").ok()) return 1;  // server.port() is now known.
  if (!server.Start().ok()) return 1;

  demo::AddRequest request;
  request.set_x(2);
  request.set_y(3);
  const auto reply = demo::CalculatorServiceProxy(client, server.address()).Add(request);
  return reply.ok() && reply->sum() == 5 && server.Shutdown(10s) ? 0 : 1;
}
