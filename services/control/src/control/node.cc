#include <krpc/control/node.h>

#include <future>
#include <utility>

#include "base/user_code.h"
#include "control/node_core.h"
#include "control/rpc_transport.h"

namespace krpc::control {

Node::Node(Client& client, NodeOptions options)
    : io_threads_(client.io_threads()),
      transport_(std::make_shared<RpcTransport>(client)),
      core_(std::make_shared<NodeCore>(common::Environment::On(io_threads_), transport_, std::move(options))) {}

Node::~Node() {
  const auto closed = std::make_shared<std::promise<void>>();
  const std::future<void> last_callback = closed->get_future();
  core_->Close([closed] { closed->set_value(); });
  if (!IoThreads::OnIoThread() && io_threads_->status().ok()) last_callback.wait();
  transport_->Detach();
}

UniqueId Node::id() const { return core_->id(); }

Result<Query> Node::StartQuery(QueryPlan plan, QueryCallbacks callbacks) {
  KRPC_RETURN_IF_ERROR(io_threads_->status());
  const auto outcome = std::make_shared<std::promise<Status>>();
  std::shared_future<Status> future = outcome->get_future();
  callbacks.on_outcome = [outcome, callback = std::move(callbacks.on_outcome)](const Status& status) {
    if (callback) internal::RunLoggingExceptions("QueryCallbacks::on_outcome", [&] { callback(status); });
    outcome->set_value(status);
  };
  Result<NodeCore::QueryPtr> state = core_->StartQuery(std::move(plan), std::move(callbacks));
  KRPC_RETURN_IF_ERROR(state.status());
  return Query(core_, std::move(*state), std::move(future));
}

Result<std::shared_ptr<void>> Node::AcceptRequest() { return core_->AcceptRequest(); }
void Node::PeerDied(const UniqueId& node_id) { core_->PeerDied(node_id); }
DrainStatus Node::Drain(std::optional<Duration> deadline) { return core_->Drain(deadline); }
NodeCounters Node::counters() const { return core_->counters(); }

Query::Query(std::shared_ptr<NodeCore> core, std::shared_ptr<QueryState> state, std::shared_future<Status> outcome)
    : core_(std::move(core)), state_(std::move(state)), outcome_(std::move(outcome)) {}

Query::~Query() {
  if (core_ != nullptr) Cancel();
}

void Query::Cancel(const Status& reason) const { core_->Cancel(state_, reason); }
void Query::Finish() const { core_->Finish(state_); }
std::vector<HostProgress> Query::Progress() const { return core_->Progress(state_); }

Status Query::Wait() const {
  if (IoThreads::OnIoThread()) return Status::IllegalState("Query::Wait would block an I/O thread");
  return std::shared_future(outcome_).get();
}

}  // namespace krpc::control
