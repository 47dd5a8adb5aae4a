#include "control/node_core.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <chrono>
#include <utility>

#include "common/wire.h"
#include "control/limits.h"

namespace krpc::control::internal {
namespace {

// Counts without parsing, as an instance of two bytes takes many times that in memory.
bool HasTooManyInstances(const Sidecar& host_plan) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(host_plan.data()),
                                               static_cast<int>(host_plan.size()));
  size_t instances = 0;
  for (uint32_t tag = input.ReadTag(); tag != 0 && WireFormatLite::SkipField(&input, tag); tag = input.ReadTag()) {
    if (WireFormatLite::GetTagFieldNumber(tag) != HostPlanPB::kInstancesFieldNumber) continue;
    if (++instances > kMostInstances) return true;
  }
  return false;
}

Result<Assignment> DecodeAssignment(std::span<const Sidecar> sidecars, const UniqueId& node_id) {
  if (sidecars.size() == 2 && HasTooManyInstances(sidecars[1])) {
    return Status::InvalidArgument("the plan has more than " + std::to_string(kMostInstances) + " instances");
  }
  HostPlanPB plan;
  if (sidecars.size() != 2 || !plan.ParseFromArray(sidecars[1].data(), static_cast<int>(sidecars[1].size()))) {
    return Status::InvalidArgument("a start needs two sidecars: the context and a HostPlanPB");
  }
  if (plan.instances().empty()) return Status::InvalidArgument("the plan has no instances");
  if (plan.has_node_id() && common::FromProto(plan.node_id()) != node_id) {
    return Status::NetworkError("it has restarted since the query was scheduled");
  }
  Assignment assignment{.query_id = common::FromProto(plan.query_id()),
                        .context = std::string(sidecars[0].view()),
                        .memory_limit_bytes = plan.memory_limit_bytes(),
                        .host_plan = std::move(*plan.mutable_plan())};
  for (HostPlanPB::Instance& instance : *plan.mutable_instances()) {
    assignment.instances.push_back({common::FromProto(instance.id()), std::move(*instance.mutable_plan())});
  }
  return assignment;
}

}  // namespace

NodeCore::NodeCore(std::shared_ptr<common::Environment> environment, std::shared_ptr<Transport> transport,
                   NodeOptions options)
    : strand_(std::make_shared<NodeStrand>(std::move(environment), std::move(transport))),
      options_(std::move(options)),
      executor_(*strand_, options_, [this] { drain_.Check(); }),
      coordinator_(*strand_, options_, [this] { drain_.Check(); }),
      drain_(
          *strand_, options_.drain, [this] { return Count(); }, [this](const Status& reason) { Refuse(reason); }) {
  if (!options_.id.has_value()) options_.id = strand_->environment().RandomId();
}

void NodeCore::Close() {
  strand_->Enter([this] {
    drain_.Close();
    Refuse(DrainCore::ShuttingDown());
    executor_.Close();
    coordinator_.Close();
    strand_->Close();
    // A server or a Query may keep this object, but must not keep the engine.
    strand_->Defer([runner = std::move(options_.runner), drain = std::exchange(options_.drain, {})] {});
  });
}

ExecQueryFInstancesResponsePB NodeCore::Handle(const ExecQueryFInstancesRequestPB& request,
                                               std::span<const Sidecar> sidecars) {
  ExecQueryFInstancesResponsePB response;
  Status status = Status::InvalidArgument("the request neither opens a session nor starts a query");
  if (request.has_open()) {
    const auto lock = strand_->Lock();
    status = executor_.OpenSession(request.open(), &response);
  } else if (request.has_start()) {
    Result<Assignment> assignment = DecodeAssignment(sidecars, id());
    const auto lock = strand_->Lock();
    status = executor_.Start(request.start(), std::move(assignment), &response);
  }
  if (!status.ok()) common::ToProto(status, response.mutable_status());
  return response;
}

ReportExecStatusResponsePB NodeCore::Handle(const ReportExecStatusRequestPB& request,
                                            std::span<const Sidecar> sidecars) {
  // Copied, or each would keep its whole frame, and a share of the server's budget, for as long as the Query lives.
  std::vector<Sidecar> profiles;
  profiles.reserve(sidecars.size());
  for (const Sidecar& sidecar : sidecars) profiles.push_back(Sidecar::FromString(std::string(sidecar.view())));
  ReportExecStatusResponsePB response;
  const auto lock = strand_->Lock();
  coordinator_.HandleReport(request, profiles, &response);
  return response;
}

CancelQueryFInstancesResponsePB NodeCore::Handle(const CancelQueryFInstancesRequestPB& request) {
  CancelQueryFInstancesResponsePB response;
  const auto lock = strand_->Lock();
  executor_.Cancel(request.query(), &response);
  return response;
}

RemoteShutdownResponsePB NodeCore::Handle(const RemoteShutdownRequestPB& request) {
  using std::chrono::milliseconds;
  RemoteShutdownResponsePB response;
  if (request.timeout_ms() < 0) {
    common::ToProto(Status::InvalidArgument("the time-out is negative"), response.mutable_status());
    return response;
  }
  std::optional<Duration> timeout;
  if (request.has_timeout_ms()) timeout = TimeLimit(milliseconds(request.timeout_ms()));
  const DrainStatus status = Drain(timeout);
  response.set_acknowledged(status.acknowledged);
  response.set_may_exit(status.may_exit);
  response.set_deadline_remaining_ms(std::chrono::duration_cast<milliseconds>(status.deadline_remaining).count());
  response.set_executing_queries(status.executing_queries);
  response.set_coordinated_queries(status.coordinated_queries);
  response.set_client_requests(status.client_requests);
  return response;
}

Result<NodeCore::QueryPtr> NodeCore::StartQuery(QueryPlan plan, QueryCallbacks callbacks) {
  Result<QueryPtr> query = QueryState::Create(std::move(plan), std::move(callbacks));
  KRPC_RETURN_IF_ERROR(query.status());
  const auto lock = strand_->Lock();
  KRPC_RETURN_IF_ERROR(coordinator_.Start(*query));
  return query;
}

void NodeCore::Cancel(const QueryPtr& query, const Status& reason) {
  strand_->Enter([&] { coordinator_.Cancel(query, reason); });
}

void NodeCore::Finish(const QueryPtr& query) {
  strand_->Enter([&] { coordinator_.Finish(query); });
}

std::vector<HostProgress> NodeCore::Progress(const QueryPtr& query) const {
  std::vector<HostProgress> progress;
  progress.reserve(query->hosts.size());
  for (const QueryState::Host& host : query->hosts) {
    // For each host anew, so that copying many counters does not hold up leases.
    const auto lock = strand_->Lock();
    progress.push_back(host.progress);
  }
  return progress;
}

Result<std::shared_ptr<void>> NodeCore::AcceptRequest() {
  {
    const auto lock = strand_->Lock();
    if (drain_.has_begun()) return DrainCore::ShuttingDown();
    ++client_requests_;
  }
  return std::shared_ptr<void>(this, [strand = strand_](NodeCore* self) {
    strand->Enter([self] {
      --self->client_requests_;
      self->drain_.Check();
    });
  });
}

void NodeCore::PeerDied(const UniqueId& node_id) {
  strand_->Enter([&] {
    executor_.PeerDied(node_id);
    coordinator_.PeerDied(node_id);
  });
}

DrainStatus NodeCore::Drain(std::optional<Duration> timeout) {
  const auto lock = strand_->Lock();
  return drain_.Begin(timeout);
}

NodeStats NodeCore::GetStats() const {
  const auto lock = strand_->Lock();
  return Count();
}

NodeStats NodeCore::Count() const {
  NodeStats stats{.client_requests = client_requests_};
  executor_.Count(&stats);
  coordinator_.Count(&stats);
  return stats;
}

void NodeCore::Refuse(const Status& reason) {
  executor_.Refuse(reason);
  coordinator_.Refuse(reason);
}

}  // namespace krpc::control::internal
