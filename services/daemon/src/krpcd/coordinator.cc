// The role that takes SQL from clients.
#include <krpc/admission/client.h>
#include <krpc/control/node.h>
#include <krpc/exchange/data_stream_service.h>

#include <utility>

#include "catalog/frontend_core.h"
#include "common/wire.h"
#include "krpcd/process.h"
#include "pages/pages.h"
#include "query/dispatcher.h"
#include "shared/security.h"
#include "sql/sql_service.h"

namespace krpc::daemon {
namespace {

class CoordinatorDuties final : public Duties, public StatementRunner {
 public:
  CoordinatorDuties(Process& process, std::unique_ptr<catalog::internal::FrontendCore> frontend,
                    std::unique_ptr<control::Node> node)
      : client_(process.client),
        shows_sql_(process.cluster ||
                   !(process.options.listen.is_unix() || TakesNoNameOnTrust(process.options.security))),
        frontend_(std::move(frontend)),
        admission_(process.AdmissionEndpoint()),
        streams_(process.client),
        filters_(process.client),
        node_(std::move(node)),
        queries_({process.PublicAddress(), *node_, streams_, filters_}, admission_, frontend_->catalog()),
        dispatcher_(*frontend_, queries_, {.instances_per_host = process.options.instances_per_host},
                    process.SecretFiles()) {
    exchange::AddDataStreamService(process.server, streams_, filters_, {}, process.daemons_only);
    control::AddControlService(process.server, *node_, process.daemons_only);
    SqlOptions options;
    options.max_statements = process.options.max_statements.value_or(options.max_statements);
    sql_ = SqlService::AddTo(process.server, *this, options);
  }

  ~CoordinatorDuties() override {
    client_.Shutdown();  // Ends the calls that statements are waiting in.
    sql_->Stop();
  }

  control::Node* node() const override { return node_.get(); }

  void Describe(GetStatusResponsePB* status) const override {
    common::ToProto(admission_.Snapshot().lease.Prepend("it has no lease with admission"), status->mutable_readiness());
  }

  void AddPages(StatusServer& status) const override {
    AddCoordinatorPage(status, {*node_, streams_, filters_}, admission_, queries_, shows_sql_);
  }

  Result<std::shared_ptr<void>> Accept() override { return node_->AcceptRequest(); }

  Result<SessionPB> Run(Statement& statement) override { return dispatcher_.Run(statement); }

 private:
  Client& client_;
  // Unless more users can read the pages than can run statements.
  const bool shows_sql_;
  const std::unique_ptr<catalog::internal::FrontendCore> frontend_;
  admission::AdmissionClient admission_;
  exchange::StreamManager streams_;
  exchange::FilterManager filters_;
  const std::unique_ptr<control::Node> node_;
  QueryRunner queries_;
  Dispatcher dispatcher_;
  std::shared_ptr<SqlService> sql_;
};

}  // namespace

Result<std::shared_ptr<Duties>> StartCoordinator(Process& process) {
  const Peer peer = process.PeerOf(Role::kCatalog);
  Result<std::unique_ptr<catalog::internal::FrontendCore>> frontend = catalog::internal::FrontendCore::Start(
      *process.jvm, process.client, peer.address, {.catalog = {.server_name = peer.server_name}});
  KRPC_RETURN_IF_ERROR(frontend.status());
  // Nothing schedules work on a coordinator, so a drain waits only for its own clients.
  Result<std::unique_ptr<control::Node>> node = control::Node::Create(
      process.client,
      {.address = process.PublicAddress(), .drain = {.grace_period = {}, .on_may_exit = process.may_exit}});
  KRPC_RETURN_IF_ERROR(node.status());
  return {std::make_shared<CoordinatorDuties>(process, *std::move(frontend), *std::move(node))};
}

}  // namespace krpc::daemon
