#include <glog/logging.h>
#include <krpc/catalog/catalog_service.service.h>
#include <krpc/catalog/internal/hosting.pb.h>
#include <krpc/catalog/service.h>
#include <krpc/server.h>

#include <memory>
#include <utility>

#include "catalog/change_log.h"
#include "common/access_check.h"
#include "common/wire.h"
#include "natives.h"

namespace krpc::catalog {
namespace {

struct JniCatalog {
  jni::Method<ExecDdlRequestPB, ChangeResponsePB> exec_ddl;
  jni::Method<UpdateCatalogRequestPB, ChangeResponsePB> update_catalog;
  jni::Method<ResetMetadataRequestPB, ChangeResponsePB> reset_metadata;
  jni::Method<GetPartialCatalogObjectRequestPB, GetPartialCatalogObjectResponsePB> get_partial_catalog_object;
  jni::Method<NothingPB, NothingPB> close;
};

Result<JniCatalog> OpenJniCatalog(const jni::Jvm& jvm, const CatalogServiceOptions& options) {
  KRPC_RETURN_IF_ERROR(fesupport::RegisterNatives(jvm));  // So that no host ever loads libfesupport.so.
  MetastoreConfigPB config;
  config.set_state_dir(options.state_dir);
  config.set_uri(options.metastore_uri);
  const Result<jni::JavaClass> type = jvm.FindClass("krpc.catalog.JniCatalog");
  KRPC_RETURN_IF_ERROR(type.status());
  const Result<jni::JavaObject> object = type->New(config);
  KRPC_RETURN_IF_ERROR(object.status());
  JniCatalog java;
  KRPC_RETURN_IF_ERROR(object->Bind({{"execDdl", &java.exec_ddl},
                                     {"updateCatalog", &java.update_catalog},
                                     {"resetMetadata", &java.reset_metadata},
                                     {"getPartialCatalogObject", &java.get_partial_catalog_object},
                                     {"close", &java.close}}));
  return java;
}

class CatalogService final : public CatalogServiceIf {
 public:
  CatalogService(const Server& server, const Authorizer& authorizer, JniCatalog java)
      : access_(server, authorizer), java_(std::move(java)), io_threads_(server.io_threads()) {}

  ~CatalogService() override {
    const Status closed = java_.close({}).status();
    LOG_IF(WARNING, !closed.ok()) << "cannot close the metastore: " << closed;
  }

  void ExecDdl(const ExecDdlRequestPB* request, ChangeResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    if (common::FromProto(request->service_id()) != log_->service_id()) {
      response->set_wrong_service_id(true);
      *response->mutable_changes()->mutable_version() = log_->version();
      context->RespondNoCache();
      return;
    }
    Answer(java_.exec_ddl(*request), response, context);
  }

  void UpdateCatalog(const UpdateCatalogRequestPB* request, ChangeResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    Answer(java_.update_catalog(*request), response, context);
  }

  void ResetMetadata(const ResetMetadataRequestPB* request, ChangeResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    Answer(java_.reset_metadata(*request), response, context);
  }

  void GetPartialCatalogObject(const GetPartialCatalogObjectRequestPB* request,
                               GetPartialCatalogObjectResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    VersionPB version = log_->version();  // Before the read, which then has at least this.
    if (Result<GetPartialCatalogObjectResponsePB> read = java_.get_partial_catalog_object(*request); read.ok()) {
      *response = std::move(*read);
    } else {
      common::ToProto(read.status(), response->mutable_status());
    }
    *response->mutable_version() = std::move(version);
    context->RespondSuccess();
  }

  void WatchChanges(const WatchChangesRequestPB* request, ChangesPB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    const auto call = std::make_shared<CallHandle>(context->TakeHandle());
    const std::optional<uint64_t> ticket = log_->Watch(request->known(), [call, response](ChangesPB changes) {
      *response = std::move(changes);
      call->get()->RespondSuccess();
    });
    if (!ticket) {
      context->RespondRpcFailure(RpcErrorCode::kServerTooBusy, Status::ServiceUnavailable("too many are watching"));
      return;
    }
    io_threads_->RunAfter(kWatchHold, [weak_log = std::weak_ptr(log_), ticket = *ticket] {
      if (const std::shared_ptr<ChangeLog> log = weak_log.lock()) log->Release(ticket);
    });
  }

 private:
  // A failure too is sent as a response, because only those are kept for a retry.
  void Answer(Result<ChangeResponsePB> outcome, ChangeResponsePB* response, RpcContext* context) {
    if (outcome.ok()) {
      *response = std::move(*outcome);
    } else {
      common::ToProto(outcome.status(), response->mutable_status());
      response->mutable_changes()->add_invalidations();  // Of everything, as Java may have stopped anywhere.
    }
    log_->Publish(response->mutable_changes());
    context->RespondSuccess();
  }

  const common::AccessCheck access_;
  const JniCatalog java_;
  const std::shared_ptr<IoThreads> io_threads_;
  const std::shared_ptr<ChangeLog> log_ = std::make_shared<ChangeLog>();
};

}  // namespace

Status AddCatalogService(Server& server, const jni::Jvm& jvm, const CatalogServiceOptions& options) {
  if (options.threads < 1) return Status::InvalidArgument("the catalog needs at least one thread");
  Result<JniCatalog> java = OpenJniCatalog(jvm, options);
  KRPC_RETURN_IF_ERROR(java.status().Prepend("cannot start the catalog"));
  ServiceOptions serving{
      .dispatch = Dispatch::kWorkers, .threads = options.threads, .max_queued_calls = options.max_queued_calls};
  serving.methods["WatchChanges"].dispatch = Dispatch::kInline;  // So that it is answered while Java is busy.
  server.AddService(std::make_shared<CatalogService>(server, options.authorizer, std::move(*java)), serving);
  return Status::OK();
}

}  // namespace krpc::catalog
