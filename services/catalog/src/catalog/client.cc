#include <glog/logging.h>
#include <krpc/catalog/catalog_service.proxy.h>
#include <krpc/catalog/client.h>
#include <krpc/client.h>
#include <krpc/request_id.h>

#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "base/text.h"
#include "base/thread.h"
#include "catalog/attempts.h"
#include "catalog/change_log.h"
#include "common/wire.h"

namespace krpc::catalog {
namespace {

// Even if a reply is lost, a change is heard of within 2 s.
constexpr Duration kWatchTimeout = std::chrono::milliseconds(1500);
static_assert(kWatchTimeout > kWatchHold);

}  // namespace

class CatalogClient::Impl {
 public:
  Impl(Client& client, Address address, CatalogClientOptions options)
      : client_(client),
        options_(std::move(options)),
        environment_(common::Environment::On(client.io_threads())),
        address_(std::move(address)) {}

  ~Impl() {
    stop_.request_stop();
    if (watcher_.joinable()) watcher_.join();
  }

  void SetAddress(const Address& address) {
    const std::lock_guard lock(mutex_);
    address_ = address;
  }

  Status Subscribe(Listener listener) {
    if (!listener) return Status::InvalidArgument("the listener is empty");
    const std::lock_guard lock(mutex_);
    if (listener_) return Status::IllegalState("this client of the catalog already has a listener");
    Result<std::thread> thread = krpc::internal::StartThread("krpc-catalog", [this] { Watch(); });
    KRPC_RETURN_IF_ERROR(thread.status());
    watcher_ = std::move(*thread);
    listener_ = std::make_shared<const Listener>(std::move(listener));
    return Status::OK();
  }

  Result<ChangeOutcome> ExecDdl(ExecDdlRequestPB request) {
    RequestId id = tracker_.NewRequest();
    id.history = nullptr;  // The request names a life of the catalog, which also lets SendDdl learn the new one.
    Result<ChangeResponsePB> response = SendDdl(request, id);
    tracker_.Finish(id);
    return Conclude(response);
  }

  // `call` makes one attempt.
  template <typename Response, typename Call>
  Result<Response> Retry(const Call& call) {
    Attempts attempts(*environment_, options_);
    while (true) {
      Result<Response> response = call(Proxy(), CallOptions{.deadline = attempts.NextDeadline()});
      if (response.ok()) return response;
      if (!attempts.PauseAfter(response.status())) return GiveUp(response.status(), attempts.may_have_run());
    }
  }

  // Tells the listener what a call has changed, or may have.
  Result<ChangeOutcome> Conclude(const Result<ChangeResponsePB>& response) {
    if (!response.ok()) {
      if (response.status().execution() == Execution::kNotRun) return response.status();
      ChangesPB unknown;
      unknown.add_invalidations();
      std::ignore = Notify(unknown);  // The subscription makes up for a failure.
      return response.status().Prepend("the change may or may not have been made");
    }
    const Status notified = Notify(response->changes());
    KRPC_RETURN_IF_ERROR(Verdict(response->status()));
    KRPC_RETURN_IF_ERROR(
        notified.Prepend("the change was made, but may not be seen here yet").WithExecution(Execution::kRan));
    return ChangeOutcome{.summary = response->summary(), .skipped = response->skipped()};
  }

 private:
  // The catalog's own call to a remote metastore can also lose its reply.
  static Status Verdict(const common::StatusPB& message) {
    Status status = common::FromProto(message);
    if (!status.IsNetworkError()) return status;
    return status.Prepend("the change may or may not have been made").WithExecution(Execution::kMayHaveRun);
  }

  Result<ChangeResponsePB> SendDdl(ExecDdlRequestPB& request, RequestId& id) {
    common::ToProto(ServiceId(), request.mutable_service_id());
    Attempts attempts(*environment_, options_);
    bool may_have_run = false;
    for (;; id = tracker_.NextAttempt(id)) {
      Result<ChangeResponsePB> response =
          Proxy().ExecDdl(request, {.deadline = attempts.NextDeadline(), .request_id = &id});
      if (response.ok() && !response->wrong_service_id()) return response;

      Status failure = response.status();
      if (response.ok()) {
        LearnServiceId(response->changes().version());
        if (may_have_run) return Status::Aborted("the catalog restarted before its answer arrived");
        *request.mutable_service_id() = response->changes().version().service_id();
        failure = {StatusCode::kServiceUnavailable, "it keeps restarting", Execution::kNotRun};
      }
      const bool names_a_life = common::FromProto(request.service_id()) != UniqueId();
      may_have_run |= names_a_life && failure.execution() != Execution::kNotRun;
      if (!attempts.PauseAfter(failure)) return GiveUp(failure, may_have_run);
    }
  }

  void Watch() {
    const std::stop_token stop = stop_.get_token();
    WatchChangesRequestPB request;
    int failures = 0;
    while (true) {
      const Result<ChangesPB> changes = Proxy().WatchChanges(request, {.timeout = kWatchTimeout, .stop_token = &stop});
      if (stop.stop_requested()) return;
      if (const Status heard = changes.ok() ? Notify(*changes) : changes.status(); !heard.ok()) {
        LOG_IF(WARNING, failures == 0) << "not hearing of the catalog's changes: "
                                       << krpc::internal::Quoted(heard.ToString());
        failures = std::min(failures + 1, 100);
        PauseBeforeRetry(*environment_, failures);
        continue;
      }
      LOG_IF(INFO, failures > 0) << "hearing of the catalog's changes again";
      failures = 0;
      LearnServiceId(changes->version());
      *request.mutable_known() = changes->version();
    }
  }

  Status Notify(const ChangesPB& changes) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const Listener> listener = listener_;
    lock.unlock();
    if (!listener || changes.invalidations().empty()) return Status::OK();
    try {
      return (*listener)(changes);
    } catch (...) {
      return Status::RuntimeError("the listener threw: " + krpc::internal::CurrentExceptionText());
    }
  }

  Status GiveUp(const Status& failure, bool may_have_run) const {
    return failure.Prepend("cannot use the catalog at " + CurrentAddress().ToString())
        .WithExecution(may_have_run ? Execution::kMayHaveRun : Execution::kNotRun);
  }

  CatalogServiceProxy Proxy() const {
    return CatalogServiceProxy(client_, CurrentAddress(), {.server_name = options_.server_name});
  }

  Address CurrentAddress() const {
    const std::lock_guard lock(mutex_);
    return address_;
  }

  UniqueId ServiceId() const {
    const std::lock_guard lock(mutex_);
    return service_id_;
  }

  void LearnServiceId(const VersionPB& version) {
    const std::lock_guard lock(mutex_);
    service_id_ = common::FromProto(version.service_id());
  }

  Client& client_;
  const CatalogClientOptions options_;
  const std::shared_ptr<common::Environment> environment_;
  RequestTracker tracker_;
  std::stop_source stop_;

  mutable std::mutex mutex_;
  Address address_;
  UniqueId service_id_;  // Only a guess, which the catalog corrects.
  std::shared_ptr<const Listener> listener_;
  std::thread watcher_;
};

CatalogClient::CatalogClient(Client& client, const Address& catalog, CatalogClientOptions options)
    : impl_(std::make_unique<Impl>(client, catalog, std::move(options))) {}

CatalogClient::~CatalogClient() = default;

void CatalogClient::SetAddress(const Address& catalog) { impl_->SetAddress(catalog); }

Status CatalogClient::Subscribe(Listener listener) { return impl_->Subscribe(std::move(listener)); }

Result<ChangeOutcome> CatalogClient::ExecDdl(ExecDdlRequestPB request) { return impl_->ExecDdl(std::move(request)); }

Result<ChangeOutcome> CatalogClient::UpdateCatalog(const UpdateCatalogRequestPB& request) {
  return impl_->Conclude(impl_->Retry<ChangeResponsePB>(
      [&](const CatalogServiceProxy& proxy, const CallOptions& call) { return proxy.UpdateCatalog(request, call); }));
}

Result<ChangeOutcome> CatalogClient::ResetMetadata(const ResetMetadataRequestPB& request) {
  return impl_->Conclude(impl_->Retry<ChangeResponsePB>(
      [&](const CatalogServiceProxy& proxy, const CallOptions& call) { return proxy.ResetMetadata(request, call); }));
}

Result<GetPartialCatalogObjectResponsePB> CatalogClient::GetPartialCatalogObject(
    const GetPartialCatalogObjectRequestPB& request) {
  Result<GetPartialCatalogObjectResponsePB> response =
      impl_->Retry<GetPartialCatalogObjectResponsePB>([&](const CatalogServiceProxy& proxy, const CallOptions& call) {
        return proxy.GetPartialCatalogObject(request, call);
      });
  if (response.ok()) KRPC_RETURN_IF_ERROR(common::FromProto(response->status()));
  return response;
}

}  // namespace krpc::catalog
