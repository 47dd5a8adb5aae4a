#include "query/execution.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "schedule/counters.h"
#include "schedule/scheduler.h"
#include "sql/statement.h"

namespace krpc::daemon {

Result<std::unique_ptr<QueryExecution>> QueryExecution::Start(const QueryServices& services, const UniqueId& id,
                                                              catalog::QueryPlanPB plan, admission::Ticket ticket,
                                                              size_t instances_per_host) {
  const std::vector<admission::ScheduledHost>& hosts = ticket.schedule().hosts;
  std::vector<Address> addresses;
  addresses.reserve(hosts.size());
  for (const admission::ScheduledHost& host : hosts) addresses.push_back(host.address);
  exec::QuerySchedule schedule = exec::ScheduleQuery(std::move(plan), addresses, instances_per_host);

  control::QueryPlan start = {.id = id, .context = schedule.context.SerializeAsString()};
  Result<exec::Layout> layout = exec::Layout::Make(id, services.address, std::move(schedule.context));
  KRPC_RETURN_IF_ERROR(layout.status());
  for (size_t host = 0; host < hosts.size(); ++host) {
    start.hosts.push_back({.address = hosts[host].address,
                           .node_id = hosts[host].executor_id,
                           .memory_limit_bytes = hosts[host].memory_bytes});
    for (const exec::InstancePB& instance : schedule.instances[host]) {
      start.hosts.back().instances.push_back(
          {.id = layout->InstanceId(instance.fragment(), instance.position()), .plan = instance.SerializeAsString()});
    }
  }
  std::unique_ptr<QueryExecution> execution(new QueryExecution(*std::move(layout)));
  KRPC_RETURN_IF_ERROR(execution->Launch(services, std::move(start), std::move(ticket)));
  return execution;
}

Status QueryExecution::Launch(const QueryServices& services, control::QueryPlan plan, admission::Ticket ticket) {
  if (!layout_.plan().filters().empty()) {
    const exchange::FilterPlan routes = layout_.Filters();
    Result<exchange::QueryFilters> filters = services.filters.Register(routes, routes.coordinator);
    KRPC_RETURN_IF_ERROR(filters.status());
    filters_ = *std::move(filters);
  }
  if (layout_.fragment(0).has_plan_root()) {
    Result<exchange::Receiver> result = services.streams.CreateReceiver(layout_.ResultReceiver());
    KRPC_RETURN_IF_ERROR(result.status());
    result_ = *std::move(result);
  }
  for (const admission::ScheduledHost& host : ticket.schedule().hosts) executors_.push_back(host.executor_id);

  const auto held = std::make_shared<admission::Ticket>(std::move(ticket));
  const auto released = std::make_shared<std::promise<void>>();
  released_ = released->get_future();
  control::QueryCallbacks callbacks;
  callbacks.on_host_done = [held](size_t host, const Status& /*status*/) {
    held->ReleaseHost(held->schedule().hosts[host].executor_id);
  };
  callbacks.on_released = [held, released] {
    held->Release();
    released->set_value();
  };
  Result<control::Query> query = services.node.StartQuery(std::move(plan), std::move(callbacks));
  KRPC_RETURN_IF_ERROR(query.status());
  query_ = std::make_shared<control::Query>(*std::move(query));
  held->OnLost([weak = std::weak_ptr(query_)](const Status& why) {
    if (const std::shared_ptr<control::Query> running = weak.lock()) running->Cancel(why);
  });
  return Status::OK();
}

Status QueryExecution::Run(const std::stop_token& stop, const RowConsumer& consume) {
  const std::stop_callback on_stop(stop, [this] { query_->Cancel(Cancelled()); });
  if (!result_) return query_->Wait();

  Status received = Receive(consume);
  if (received.ok()) {
    query_->FinishEarly();  // Whatever still runs is below a LIMIT that has been met.
  } else if (received.IsTimedOut()) {
    query_->Cancel(received);
  } else {
    result_->Close();  // The report of the first failure says more than its echo here, and is on its way.
  }
  KRPC_RETURN_IF_ERROR(query_->Wait());
  return received;
}

Status QueryExecution::Receive(const RowConsumer& consume) {
  const std::stop_callback on_failure(query_->stop_token(), [this] { result_->Close(); });
  while (true) {
    const Result<std::optional<exchange::Batch>> batch = result_->Next();
    if (!batch.ok() || !batch->has_value()) return batch.status();
    KRPC_RETURN_IF_ERROR(consume(**batch));
  }
}

Written QueryExecution::TotalWritten() const {
  std::unordered_set<UniqueId> writers;
  for (size_t position = 0; position < layout_.InstanceCount(0); ++position) {
    writers.insert(layout_.InstanceId(0, position));
  }
  Written written;
  for (control::HostProgress& host : query_->Progress()) {
    for (control::InstanceProgress& instance : host.instances) {
      const int64_t rows = instance.counters[exec::counter::kRowsOut];
      if (rows <= 0 || !writers.contains(instance.id)) continue;
      written.rows += rows;
      ++written.files;
    }
  }
  return written;
}

std::vector<UniqueId> QueryExecution::UnreachedExecutors() const {
  std::vector<UniqueId> unreached;
  const std::vector<control::HostProgress> hosts = query_->Progress();
  for (size_t host = 0; host < hosts.size(); ++host) {
    const std::optional<Status>& result = hosts[host].result;
    if (!hosts[host].started && result && result->IsNetworkError()) unreached.push_back(executors_[host]);
  }
  return unreached;
}

}  // namespace krpc::daemon
