#pragma once

#include <krpc/server.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/loop_group.h"
#include "server/hosted_method.h"
#include "server/loop_batch.h"
#include "server/worker_pool.h"

namespace krpc::internal {

struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
};
template <typename T>
using ByName = std::unordered_map<std::string, T, NameHash, std::equal_to<>>;

// A service that was added to a server: its methods by name, and its workers.
class ServiceHost {
 public:
  // InvalidArgument if the options do not suit the service.
  static Result<std::unique_ptr<ServiceHost>> Create(std::shared_ptr<Service> service, const ServiceOptions& options,
                                                     const LoopGroup& loops);
  ServiceHost(std::shared_ptr<Service> service, const ServiceOptions& options, const LoopGroup& loops);

  const std::string& name() const { return name_; }
  WorkerPool& pool() const { return *pool_; }
  // Null if there are none.
  const QueueHooks* queue_hooks() const { return queue_hooks_.get(); }
  HostedMethod* FindMethod(std::string_view name);
  const ByName<HostedMethod>& methods() const { return methods_; }

  // Until Release.
  Service& service() const { return *service_; }
  // Null once nothing else owns the service.
  std::shared_ptr<Service> ShareService() const { return weak_service_.lock(); }

  // Gives the methods their executors, and starts a worker unless every method is inline.
  Status Start(const void* server, const std::shared_ptr<LoopGroup>& loops);

  // On `loop`. Runs or refuses `call`, sooner or later.
  void Submit(InboundCall* call, EventLoop& loop, bool more_follow) const;

  // Lets go of the service, which may own handles to calls that in turn keep this host alive.
  void Release() { service_ = nullptr; }

 private:
  const std::string name_;
  std::shared_ptr<Service> service_;
  const std::weak_ptr<Service> weak_service_;
  ByName<HostedMethod> methods_;
  const std::shared_ptr<WorkerPool> pool_;
  std::unique_ptr<const QueueHooks> queue_hooks_;
  std::vector<std::shared_ptr<LoopBatch>> batches_;  // By the index of the loop.
};

}  // namespace krpc::internal
