// Holds calls until something happens or their callers leave, as docs/rpc/serving.md shows it.

#include <krpc/client.h>
#include <krpc/server.h>

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

// Never has an answer, so each call stays until its caller leaves.
class Waiter final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* /*request*/, demo::AddResponse* /*response*/, krpc::RpcContext* context) override {
    const auto held = std::make_shared<Held>(context->TakeHandle());
    {
      const std::lock_guard lock(mutex_);
      held_[context] = held;
    }
    // Outside the lock, as the callback runs at once if the caller has left already.
    held->on_stop.emplace(context->stop_token(), [this, context] { Forget(context); });
    arrived.set_value();
  }

  std::promise<void> arrived;
  std::promise<void> forgotten;

 private:
  struct Held {
    explicit Held(krpc::CallHandle taken) : handle(std::move(taken)) {}

    krpc::CallHandle handle;
    std::optional<std::stop_callback<std::function<void()>>> on_stop;
  };

  void Forget(krpc::RpcContext* context) {
    std::unique_lock lock(mutex_);
    const auto removed = held_.extract(context);  // Its handle answers when it is destroyed.
    lock.unlock();
    forgotten.set_value();
  }

  std::mutex mutex_;
  std::map<krpc::RpcContext*, std::shared_ptr<Held>> held_;
};

}  // namespace

int main() {
  const auto waiter = std::make_shared<Waiter>();
  std::future<void> arrived = waiter->arrived.get_future();
  std::future<void> forgotten = waiter->forgotten.get_future();
  krpc::Server server;
  server.AddService(waiter);
  if (!server.Start("127.0.0.1:0").ok()) return 1;

  krpc::Client client;
  const auto call = demo::CalculatorServiceProxy(client, server.address()).AddAsync({});
  arrived.wait();
  call.Cancel();
  forgotten.wait();
  return server.Shutdown() ? 0 : 1;
}
