// One proxy for three servers, as docs/rpc/several-servers.md shows it.

#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/stats.h>

#include <array>
#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

using std::chrono_literals::operator""ms;  // NOLINT(misc-unused-using-decls)

class Replica final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    if (const std::optional<krpc::Address> other = leader()) return context->RespondRedirect(*other);
    response->set_sum(request->x() + request->y());
    context->RespondSuccess();
  }

  void Follow(const krpc::Address& leader) {
    const std::lock_guard lock(mutex_);
    leader_ = leader;
  }

 private:
  std::optional<krpc::Address> leader() {
    const std::lock_guard lock(mutex_);
    return leader_;
  }

  std::mutex mutex_;
  std::optional<krpc::Address> leader_;
};

class Directory final : public krpc::Resolver {
 public:
  krpc::Result<std::vector<krpc::Address>> Resolve(const krpc::Address& /*name*/) override {
    const std::lock_guard lock(mutex_);
    return members_;
  }

  void Set(std::vector<krpc::Address> members) {
    std::unique_lock lock(mutex_);
    members_ = std::move(members);
    lock.unlock();
    NotifyChanged("calculators:0");
  }

 private:
  std::mutex mutex_;
  std::vector<krpc::Address> members_;
};

bool ChoosesInOtherWays(krpc::Client& client, const krpc::Address& servers, const demo::AddRequest& request) {
  const demo::CalculatorServiceProxy sharded(client, servers, {.balancing = krpc::Balancing::kByKey});
  if (!sharded.Add(request, {.key = "customer 42"}).ok()) return false;

  const auto prefer_local = [](const krpc::AddressChoice& call) -> size_t {
    for (size_t i = 0; i < call.candidates.size(); ++i) {
      if (call.candidates[i]->address().host() == "127.0.0.1") return i;
    }
    return 0;
  };
  const demo::CalculatorServiceProxy near(client, servers, {.address_rule = prefer_local});

  const demo::CalculatorServiceProxy hedged(client, servers, {.hedge = krpc::HedgePolicy{.delay = 20ms}});
  return near.Add(request).ok() && hedged.Add(request).ok();
}

}  // namespace

int main() {
  std::array<krpc::Server, 3> servers;
  std::vector<std::shared_ptr<Replica>> replicas;
  std::vector<krpc::Address> addresses;
  for (krpc::Server& server : servers) {
    server.AddService(replicas.emplace_back(std::make_shared<Replica>()));
    if (!server.Start("127.0.0.1:0").ok()) return 1;
    addresses.push_back(server.address());
  }
  demo::AddRequest request;
  request.set_x(2);

  const auto directory = std::make_shared<Directory>();
  directory->Set(addresses);
  krpc::Client client({.resolver = directory});
  if (!ChoosesInOtherWays(client, "calculators:0", request)) return 1;

  const demo::CalculatorServiceProxy proxy(client, krpc::Address::List(addresses));  // or "a:7000,b:7000,c:7000"
  if (!proxy.Add(request).ok()) return 1;
  servers[0].Shutdown();
  if (!proxy.Add(request).ok()) return 1;  // The second server answers.

  replicas[1]->Follow(addresses[2]);
  if (!proxy.Add(request).ok()) return 1;

  for (const krpc::ClientStats::Destination& it : client.GetStats().destinations) {
    std::cout << it.address << " is " << ToString(it.state) << " " << it.last_error << "\n";
  }
  return 0;
}
