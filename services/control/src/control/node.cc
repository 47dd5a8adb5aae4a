#include <krpc/control/node.h>

#include <chrono>
#include <future>
#include <utility>

#include "base/user_code.h"
#include "common/reachable.h"
#include "control/node_core.h"
#include "control/rpc_transport.h"

namespace krpc::control {
namespace {

using internal::Lease;
using internal::NodeCore;

Status CheckOptions(const NodeOptions& options) {
  if (options.address.has_value()) {
    KRPC_RETURN_IF_ERROR(common::CheckReachable(*options.address).Prepend("NodeOptions::address"));
  }
  if (options.lease < Lease::kShortest || options.lease > Lease::kLongest) {
    return Status::InvalidArgument("NodeOptions::lease must be from 10 ms to 24 hours");
  }
  if (options.report_interval < std::chrono::milliseconds(1)) {
    return Status::InvalidArgument("NodeOptions::report_interval must be at least 1 ms");
  }
  if (options.stop_timeout <= Duration::zero()) {
    return Status::InvalidArgument("NodeOptions::stop_timeout must be above 0");
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Node>> Node::Create(Client& client, NodeOptions options) {
  KRPC_RETURN_IF_ERROR(client.io_threads()->status());
  KRPC_RETURN_IF_ERROR(CheckOptions(options));
  return std::unique_ptr<Node>(new Node(client, std::move(options)));
}

Node::Node(Client& client, NodeOptions options)
    : lacks_service_(options.address.has_value()),
      transport_(std::make_shared<internal::RpcTransport>(client)),
      core_(std::make_shared<NodeCore>(common::Environment::On(client.io_threads()), transport_, std::move(options))) {}

Node::~Node() {
  core_->Close();
  core_->AwaitCallbacks();
  transport_->Detach();
}

UniqueId Node::id() const { return core_->id(); }

Result<Query> Node::StartQuery(QueryPlan plan, QueryCallbacks callbacks) {
  if (lacks_service_) return Status::IllegalState("executors could not report to this node: call AddControlService");
  const std::stop_source failed;
  const auto outcome = std::make_shared<std::promise<Status>>();
  std::shared_future<Status> future = outcome->get_future();
  callbacks.on_outcome = [outcome, failed = failed,
                          callback = std::move(callbacks.on_outcome)](const Status& status) mutable {
    if (!status.ok()) failed.request_stop();
    if (callback) krpc::internal::RunLoggingExceptions("QueryCallbacks::on_outcome", [&] { callback(status); });
    outcome->set_value(status);
  };
  Result<NodeCore::QueryPtr> state = core_->StartQuery(std::move(plan), std::move(callbacks));
  KRPC_RETURN_IF_ERROR(state.status());
  return Query(core_, std::move(*state), std::move(future), failed.get_token());
}

Result<std::shared_ptr<void>> Node::AcceptRequest() { return core_->AcceptRequest(); }
void Node::PeerDied(const UniqueId& node_id) { core_->PeerDied(node_id); }
DrainStatus Node::Drain(std::optional<TimeLimit> timeout) { return core_->Drain(timeout); }
NodeStats Node::GetStats() const { return core_->GetStats(); }

Query::Query(std::shared_ptr<NodeCore> core, std::shared_ptr<internal::QueryState> state,
             std::shared_future<Status> outcome, std::stop_token failed)
    : core_(std::move(core)), state_(std::move(state)), outcome_(std::move(outcome)), failed_(std::move(failed)) {}

Query& Query::operator=(Query&& other) noexcept {
  Query replaced(std::move(other));
  core_.swap(replaced.core_);
  state_.swap(replaced.state_);
  std::swap(outcome_, replaced.outcome_);
  failed_.swap(replaced.failed_);
  return *this;
}

Query::~Query() {
  if (core_ != nullptr) Cancel();
}

void Query::Cancel(const Status& reason) const { core_->Cancel(state_, reason); }
void Query::FinishEarly() const { core_->Finish(state_); }
std::vector<HostProgress> Query::Progress() const { return core_->Progress(state_); }

Status Query::Wait() const {
  if (IoThreads::OnIoThread()) return Status::IllegalState("Query::Wait would block an I/O thread");
  return std::shared_future(outcome_).get();
}

}  // namespace krpc::control
