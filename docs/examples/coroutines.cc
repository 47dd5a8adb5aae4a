// A service that asks three replicas and answers once two have, as docs/rpc/coroutines.md shows it.

#include <krpc/client.h>
#include <krpc/coroutines.h>
#include <krpc/server.h>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

using namespace std::chrono_literals;
using Proxy = demo::CalculatorServiceProxy;

class Replica final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    response->set_sum(request->x() + request->y());
    context->RespondSuccess();
  }
};

class Front final : public demo::CalculatorServiceIf {
 public:
  Front(krpc::Client& client, std::vector<Proxy> replicas)
      : io_(client.io_threads()), replicas_(std::move(replicas)), background_(client.io_threads()) {
    background_.Spawn([this]() -> krpc::Task<krpc::Status> {
      while (true) {
        co_await Probe();
        KRPC_CO_RETURN_IF_ERROR(co_await io_->SleepFor(1s));  // Aborted once the group is stopped.
      }
    });
  }

  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    context->TakeHandle().Run(krpc::WithStopToken(context->stop_token(), AskReplicas(*request, *response)));
  }

 private:
  krpc::Task<krpc::Status> AskReplicas(const demo::AddRequest& request, demo::AddResponse& response) {
    KRPC_CO_RETURN_IF_ERROR(co_await WaitForReplicas(2));
    const krpc::Result<krpc::Semaphore::Permit> permit = co_await rounds_.Acquire();
    KRPC_CO_RETURN_IF_ERROR(permit.status());

    std::vector<krpc::PendingCall<demo::AddResponse>> calls;
    calls.reserve(replicas_.size());
    for (const Proxy& replica : replicas_) calls.push_back(replica.AddAsync(request));
    const auto replies = co_await krpc::WithTimeout(*io_, 20s, krpc::WhenQuorum(2, std::move(calls)));
    KRPC_CO_RETURN_IF_ERROR(replies.status());
    for (const krpc::Result<demo::AddResponse>& reply : *replies) {
      if (reply.ok()) response = *reply;
    }
    co_return krpc::Status::OK();
  }

  krpc::Task<> Probe() {
    const demo::AddRequest nothing;
    const auto [a, b, c] = co_await krpc::WhenAll(replicas_[0].AddAsync(nothing), replicas_[1].AddAsync(nothing),
                                                  replicas_[2].AddAsync(nothing));
    reachable_ = int{a.ok()} + int{b.ok()} + int{c.ok()};
    probed_.NotifyAll();
  }

  krpc::Task<krpc::Status> WaitForReplicas(int count) {
    while (true) {
      krpc::Task<krpc::Status> change = probed_.Wait();  // First, so that a change after the next line is not missed.
      if (reachable_ >= count) co_return krpc::Status::OK();
      KRPC_CO_RETURN_IF_ERROR(co_await change);
    }
  }

  const std::shared_ptr<krpc::IoThreads> io_;
  const std::vector<Proxy> replicas_;
  std::atomic<int> reachable_ = 0;
  krpc::Event probed_;
  krpc::Semaphore rounds_{64};
  krpc::TaskGroup background_;  // Last, so that its task ends before the members that it uses.
};

}  // namespace

int main() {
  krpc::Client client;
  std::array<krpc::Server, 3> servers;
  std::vector<Proxy> replicas;
  for (krpc::Server& server : servers) {
    server.AddService(std::make_shared<Replica>());
    if (!server.Start("127.0.0.1:0").ok()) return 1;
    replicas.emplace_back(client, server.address());
  }
  krpc::Server front;
  front.AddService(std::make_shared<Front>(client, replicas));
  if (!front.Start("127.0.0.1:0").ok()) return 1;

  demo::AddRequest request;
  request.set_x(2);
  request.set_y(3);
  const Proxy proxy(client, front.address());
  servers[0].Shutdown();
  const krpc::Result<demo::AddResponse> reply = proxy.Add(request);
  return reply.ok() && reply->sum() == 5 ? 0 : 1;
}
