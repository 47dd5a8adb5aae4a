// Serves the calculator on loopback and calls it in each of the three ways. `./dev demo` runs this.

#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/task.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <iostream>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

using namespace std::chrono_literals;
using Reply = krpc::Result<demo::AddResponse>;

class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    int64_t sum = 0;
    if (__builtin_add_overflow(request->x(), request->y(), &sum)) {
      context->RespondFailure(krpc::Status::InvalidArgument("the sum does not fit in 64 bits"));
      return;
    }
    response->set_sum(sum);
    context->RespondSuccess();
  }
};

Reply AddBlocking(const demo::CalculatorServiceProxy& proxy, const demo::AddRequest& request) {
  return proxy.Add(request, {.timeout = 10s});
}

Reply AddWithCallback(const demo::CalculatorServiceProxy& proxy, const demo::AddRequest& request) {
  auto promise = std::make_shared<std::promise<Reply>>();
  proxy.AddAsync(request).Then([promise](Reply reply) { promise->set_value(std::move(reply)); });
  return promise->get_future().get();
}

krpc::Task<Reply> AddInCoroutine(const demo::CalculatorServiceProxy& proxy, demo::AddRequest request) {
  co_return co_await proxy.AddAsync(request);
}

demo::AddRequest Request(int64_t x, int64_t y) {
  demo::AddRequest request;
  request.set_x(x);
  request.set_y(y);
  return request;
}

// Prints the outcome of a call, and says whether it succeeded.
bool Show(std::string_view style, const demo::AddRequest& request, const Reply& reply) {
  std::cout << style << "Add(" << request.x() << ", " << request.y() << ") ";
  if (reply.ok()) {
    std::cout << "= " << reply->sum() << '\n';
  } else {
    std::cout << "failed: " << reply.status() << '\n';
  }
  return reply.ok();
}

}  // namespace

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Calculator>());
  if (const krpc::Status started = server.Start("127.0.0.1:0"); !started.ok()) {
    std::cerr << "Cannot start the server: " << started << '\n';
    return 1;
  }
  std::cout << "demo.CalculatorService is listening on " << server.address() << '\n';

  krpc::Client client;
  const demo::CalculatorServiceProxy proxy(client, server.address());

  demo::AddRequest request = Request(2, 3);
  if (!Show("blocking:  ", request, AddBlocking(proxy, request))) return 1;
  request = Request(20, 22);
  if (!Show("callback:  ", request, AddWithCallback(proxy, request))) return 1;
  request = Request(600, 66);
  if (!Show("co_await:  ", request, krpc::SyncWait(AddInCoroutine(proxy, request)))) return 1;
  request = Request(std::numeric_limits<int64_t>::max(), 1);
  if (Show("bad input: ", request, AddBlocking(proxy, request))) return 1;
  return 0;
}
