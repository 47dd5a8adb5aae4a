#include "server/service_host.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "server/inbound_call.h"
#include "server/method_executor.h"

namespace krpc {

Service::~Service() = default;

bool Service::SupportsFeature(uint32_t /*feature*/) const { return false; }

void Service::Shutdown() {}

namespace internal {

Result<std::unique_ptr<ServiceHost>> ServiceHost::Create(std::shared_ptr<Service> service,
                                                         const ServiceOptions& options, const LoopGroup& loops) {
  if (service == nullptr) return Status::InvalidArgument("AddService was given a null service");
  auto host = std::make_unique<ServiceHost>(std::move(service), options, loops);
  if (options.threads < 0) return Status::InvalidArgument("ServiceOptions::threads is negative for " + host->name());
  for (const auto& [name, method_options] : options.methods) {
    HostedMethod* const method = host->FindMethod(name);
    if (method == nullptr) {
      return Status::InvalidArgument("ServiceOptions::methods names " + Quoted(name) + ", which is not a method of " +
                                     host->name());
    }
    method->options = method_options;
    method->dispatch = method_options.dispatch.value_or(options.dispatch);
  }
  return host;
}

ServiceHost::ServiceHost(std::shared_ptr<Service> service, const ServiceOptions& options, const LoopGroup& loops)
    : name_(service->service_name()),
      service_(std::move(service)),
      weak_service_(service_),
      pool_(std::make_shared<WorkerPool>(options, loops.clock())) {
  if (const QueueHooks& hooks = options.queue_hooks; hooks.on_queued || hooks.on_dropped) {
    queue_hooks_ = std::make_unique<const QueueHooks>(hooks);
  }
  while (batches_.size() < loops.most_loops()) batches_.push_back(std::make_shared<LoopBatch>(pool_));
  for (const MethodSpec& spec : service_->methods_) {
    HostedMethod& method = methods_[std::string(spec.name)];
    method.host = this;
    method.name = spec.name;
    method.spec = spec;
    method.dispatch = options.dispatch;
  }
}

HostedMethod* ServiceHost::FindMethod(std::string_view name) {
  const auto found = methods_.find(name);
  return found == methods_.end() ? nullptr : &found->second;
}

Status ServiceHost::Start(const void* server, const std::shared_ptr<LoopGroup>& loops) {
  for (auto& [name, method] : methods_) {
    method.executor = std::make_shared<MethodExecutor>(method, server, pool_, loops);
  }
  const auto is_inline = [](const auto& entry) { return entry.second.dispatch == Dispatch::kInline; };
  return std::ranges::all_of(methods_, is_inline) ? Status() : pool_->Start();
}

void ServiceHost::Submit(InboundCall* call, EventLoop& loop, bool more_follow) const {
  if (call->method().dispatch == Dispatch::kInline) {
    const ApplicationCode running("the inline handler", call->method().name);
    call->Run(loop.Now(), more_follow);
  } else {
    batches_[loop.index()]->Submit(call, loop);
  }
}

}  // namespace internal
}  // namespace krpc
